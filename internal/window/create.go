package window

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
	"github.com/weft-hpc/weft/internal/shm"
)

const (
	cacheLine = 64
	maxBytes  = 1 << 46
	// baseAlign is the alignment that MPICH 4.0 over UCX needs of a window's base. It rounds any other down,
	// and accesses then land that many bytes too early. So MPI is given a base that is rounded down already.
	baseAlign = 16
	// overhead is the shared memory that a library may take for each rank of a window, besides its data.
	overhead = 32 << 10
	// lockPatience bounds the wait for the host's lock, whose holder may have been stopped.
	lockPatience = 5 * time.Second
)

// Spec is one rank's part in making a window.
type Spec struct {
	Flavor  native.Flavor
	Layout  *layout.Layout
	Len     int    // in elements
	Memory  []byte // for native.Create
	Foreign []int  // not nil if the other ranks are not Weft's: their lengths, or one for all
	Err     error  // what is wrong with the arguments, for every rank to report
}

func (s *Spec) check(size int) error {
	switch {
	case s.Err != nil:
		return s.Err
	case s.Len < 0:
		return fault.Invalid("the length is %d", s.Len)
	case s.Len > maxBytes/s.Layout.Size:
		return fault.New(fault.ErrNoMemory, "%d elements of %d bytes cannot fit", s.Len, s.Layout.Size)
	case s.Foreign == nil:
		return nil
	case s.Flavor == native.Dynamic:
		return fault.Invalid("a dynamic window cannot have foreign ranks, whose regions Weft could not check")
	case len(s.Foreign) != 1 && len(s.Foreign) != size:
		return fault.Invalid("Foreign has %d lengths, for %d ranks", len(s.Foreign), size)
	case slices.Min(s.Foreign) < 0 || slices.Max(s.Foreign) > maxBytes/s.Layout.Size:
		return fault.Invalid("Foreign has the lengths %v", s.Foreign)
	}
	return nil
}

func (s *Spec) allocates() bool { return s.Flavor == native.Allocate || s.Flavor == native.Shared }

// New makes a window, as one collective on c.
func New(op string, c *engine.Comm, s Spec) (*Window, error) {
	var w *Window
	err := c.Collective(op, func() (err error) {
		if w, err = build(c, s); err == nil {
			register(w)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func build(c *engine.Comm, s Spec) (w *Window, err error) {
	w = &Window{
		layout: s.Layout, flavor: s.Flavor, rank: c.Rank(), size: c.Size(), unit: 1,
		extents: make([]extent, c.Size()), targets: make([]*target, c.Size()), freed: make(chan struct{}),
	}
	w.changed.L = &w.mu
	w.exposure.probe = w.testExposure
	if s.Foreign != nil && w.size > 1 {
		return w, w.joinForeign(c, s)
	}
	if w.comm, err = c.Private(false); err != nil {
		return nil, err
	}
	if err := w.joinWeft(s); err != nil {
		return nil, errors.Join(err, w.comm.Close())
	}
	return w, nil
}

// joinForeign makes the one MPI call that the other ranks' program makes.
func (w *Window) joinForeign(c *engine.Comm, s Spec) error {
	if err := s.check(w.size); err != nil {
		return err
	}
	if len(s.Memory) > 0 && layout.Address(s.Memory)%baseAlign != 0 {
		return fault.Invalid("with foreign ranks the memory must be aligned to %d bytes, or MPICH 4.0 misplaces accesses", baseAlign)
	}
	for rank := range w.extents {
		w.extents[rank].length = s.Foreign[rank%len(s.Foreign)]
	}
	w.extents[w.rank].length, w.unit = s.Len, s.Layout.Size
	// The ranks cannot agree on anything, so of reserve's work only the lock is left, and rank 0 takes it.
	for end := time.Now().Add(lockPatience); w.rank == 0 && time.Now().Before(end); time.Sleep(time.Millisecond) {
		if unlock := shm.TryLock(); unlock != nil {
			defer unlock()
			break
		}
	}
	if err := w.open(c, s, s.Len*s.Layout.Size); err != nil {
		return err
	}
	return w.zero(s)
}

// offer is what each rank brings to a window.
type offer struct {
	length, bytes     int
	flavor            native.Flavor
	hash, host, order uint64
}

// joinWeft makes the window so that it succeeds or fails on all ranks alike.
func (w *Window) joinWeft(s Spec) error {
	if err := engine.Agree(w.comm, s.check(w.size)); err != nil {
		return err
	}
	size := s.Len * s.Layout.Size
	padded := size
	if s.allocates() && size > 0 {
		padded = (size+cacheLine-1)&^(cacheLine-1) + cacheLine // libraries align to less
	} else if size > 0 && w.size > 1 {
		padded += int(layout.Address(s.Memory) % baseAlign)
	}
	offers, err := engine.Allgather(w.comm, offer{s.Len, padded, s.Flavor, s.Layout.Hash, shm.Host(), rand.Uint64() | 1})
	if err != nil {
		return err
	}
	if err := compare(offers); err != nil {
		return err
	}
	w.order = offers[0].order

	// Open MPI then uses its component for shared memory, which is faster and has no fault in compare-and-swap.
	if s.Flavor == native.Allocate && native.IsOpenMPI() && !slices.ContainsFunc(offers, func(o offer) bool { return o.host != offers[0].host }) {
		s.Flavor = native.Shared
	}
	if err := w.checkContexts(); err != nil {
		return err
	}
	unlock, err := w.reserve(s, offers)
	if err != nil {
		return err
	}
	// If only some ranks have the window, they cannot free it.
	if err = engine.Agree(w.comm, w.open(w.comm, s, padded)); err != nil {
		unlock()
		w.forget()
		return err
	}
	start := padded - size
	if s.allocates() && size > 0 {
		start = int(-layout.Address(w.memory) % cacheLine)
		w.memory = w.memory[start : start+size : start+size]
	}
	err = engine.Agree(w.comm, w.zero(s))
	unlock()

	if err == nil {
		w.extents, err = engine.Allgather(w.comm, extent{start, s.Len})
	}
	if err == nil && s.Flavor == native.Dynamic {
		w.regions, err = newRegions(w.comm)
	}
	if err != nil {
		err = errors.Join(err, w.driver.free())
		w.forget()
	}
	return err
}

func compare(offers []offer) error {
	for rank, o := range offers {
		switch first := offers[0]; {
		case o.flavor != first.flavor:
			return fault.Invalid("ranks 0 and %d make different kinds of window", rank)
		case o.hash != first.hash:
			return fault.New(fault.ErrType, "ranks 0 and %d disagree", rank)
		case o.flavor == native.Shared && o.host != first.host:
			return fault.Invalid("a shared window needs one host, and ranks 0 and %d are on two", rank)
		}
	}
	return nil
}

// checkContexts checks that the library can make the communicator that it needs for a window. MPICH has
// about 2,000, and crashes if it runs out while making a window.
func (w *Window) checkContexts() error {
	if w.size == 1 || native.IsOpenMPI() {
		return nil
	}
	spare, err := w.comm.Private(false)
	return errors.Join(err, spare.Close())
}

// reserve checks that the window fits in each host's shared memory, where MPICH would die of SIGBUS and
// Open MPI would hang. It takes each host's lock until unlock is called, which keeps that answer true, and
// keeps Open MPI from giving two windows that are made at once the same backing file.
func (w *Window) reserve(s Spec, offers []offer) (unlock func(), err error) {
	need, neighbours, first := 0, 0, -1
	for rank, o := range offers {
		if o.host != offers[w.rank].host {
			continue
		}
		if neighbours++; first < 0 {
			first = rank
		}
		if need += overhead; s.allocates() {
			need += o.bytes
		}
	}
	guard := first == w.rank && neighbours > 1

	for end := time.Now().Add(lockPatience); w.size > 1; time.Sleep(rand.N(2 * time.Millisecond)) {
		if unlock = nil; guard {
			unlock = shm.TryLock()
		}
		// All hosts or none, since holding one lock while waiting for another could deadlock.
		waiting, err := engine.Allgather(w.comm, guard && unlock == nil && time.Now().Before(end))
		if err == nil && !slices.Contains(waiting, true) {
			break
		}
		if unlock != nil {
			unlock()
		}
		if err != nil {
			return nil, err
		}
	}
	if unlock == nil {
		unlock = func() {}
	}

	var short error
	if _, free, err := shm.Space(); guard && err == nil && need > free {
		short = fault.New(fault.ErrNoMemory, "the window needs %d bytes on this host and %d are free; %s", need, free, shm.Advice)
	}
	if err := engine.Agree(w.comm, short); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// open makes the driver's window, of size bytes here.
func (w *Window) open(c *engine.Comm, s Spec, size int) (err error) {
	native.Pin(&w.pin, s.Memory)
	defer func() {
		if err != nil {
			w.pin.Unpin()
		}
	}()
	if w.size == 1 {
		d, err := newSolo(s.Memory, size)
		if err == nil {
			w.driver, w.memory = d, d.memory
		}
		return err
	}
	if w.library, w.memory, err = newMPIDriver(c.Handle(), s, size, w.unit); err != nil {
		return err
	}
	w.driver = w.library
	if s.Flavor != native.Shared && swapCrashes.MatchString(native.Version()) {
		fix := swapFix{mpiDriver: w.library, rank: w.rank, unit: w.unit, lead: size - len(s.Memory)}
		if !s.allocates() {
			fix.own = &soloDriver{memory: s.Memory}
		}
		w.driver = fix
	}
	return nil
}

func (w *Window) zero(s Spec) error {
	if !s.allocates() || w.size == 1 { // a fresh mapping is zero
		return nil
	}
	if err := shm.Populate(w.memory); err != nil {
		return err
	}
	clear(w.memory)
	return nil
}

// forget undoes open, apart from freeing the driver's window.
func (w *Window) forget() {
	if w.library != nil {
		engine.StopServing()
	}
	w.pin.Unpin()
}
