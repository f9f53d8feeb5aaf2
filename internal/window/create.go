package window

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/internal/transport/shm"
)

const (
	cacheLine = 64
	maxBytes  = 1 << 46
	// baseAlign is the alignment that a library with libmpi.MisplacesUnaligned needs of a window's base.
	// It rounds any other down,
	// and accesses then land that many bytes too early. So MPI is given a base that is rounded down already.
	baseAlign = 16
)

// Spec is one rank's part in making a window.
type Spec struct {
	Flavor    libmpi.Flavor
	Layout    *layout.Layout
	Len       int    // in elements
	Memory    []byte // for libmpi.Create
	Foreign   []int  // not nil if the other ranks are not Weft's: their lengths, or one for all
	Hints     libmpi.Hints
	Software  bool
	Transport transport.Transport // of a software window
	Err       error               // what is wrong with the arguments, for every rank to report
}

func (s *Spec) check(size int) error {
	switch {
	case s.Err != nil:
		return s.Err
	case s.Len < 0:
		return fault.Invalid("the length is %d", s.Len)
	case s.Len > maxBytes/s.Layout.Size:
		return fault.New(fault.ErrNoMemory, "%d elements of %d bytes cannot fit", s.Len, s.Layout.Size)
	case s.Software && (s.Foreign != nil || s.Flavor == libmpi.Shared):
		return fault.Invalid("a software window can be neither foreign nor shared")
	case s.Foreign == nil:
	case s.Flavor == libmpi.Dynamic:
		return fault.Invalid("a dynamic window cannot have foreign ranks, whose regions Weft could not check")
	case len(s.Foreign) != 1 && len(s.Foreign) != size:
		return fault.Invalid("Foreign has %d lengths, for %d ranks", len(s.Foreign), size)
	case slices.Min(s.Foreign) < 0 || slices.Max(s.Foreign) > maxBytes/s.Layout.Size:
		return fault.Invalid("Foreign has the lengths %v", s.Foreign)
	}
	return cmp.Or(traits{}.admitMemory(s.Memory), libmpi.CheckHints(s.Hints))
}

func (s *Spec) allocates() bool { return s.Flavor == libmpi.Allocate || s.Flavor == libmpi.Shared }

// New makes a window, as one collective on c.
func New(op string, c *p2p.Comm, s Spec) (*Window, error) {
	var w *Window
	err := c.Collective(op, func() (err error) {
		if w, err = build(c, s); err == nil {
			w.joinMeeting(c)
			handle.Add(w)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// newWindow returns a window that has no driver yet.
func newWindow(s Spec, rank, size int) *Window {
	w := &Window{
		layout: s.Layout, flavor: s.Flavor, rank: rank, size: size, unit: 1,
		extents: make([]extent, size), targets: make([]*target, size), freed: make(chan struct{}),
	}
	w.changed.L = &w.mu
	w.exposure.probe = w.testExposure
	return w
}

func build(c *p2p.Comm, s Spec) (w *Window, err error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	w = newWindow(s, c.Rank(), c.Size())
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
func (w *Window) joinForeign(c *p2p.Comm, s Spec) error {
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
	defer w.reserveForeign()()
	if err := w.open(c, s, s.Len*s.Layout.Size); err != nil {
		return fmt.Errorf("%w (no software window can stand in for one that other languages may share)", err)
	}
	if err := w.traits.checkModel(); err != nil {
		return w.undo(err)
	}
	return w.zero(s)
}

// offer is what each rank brings to a window.
type offer struct {
	bytes             int
	flavor            libmpi.Flavor
	hash, host, order uint64
	software          bool
}

// joinWeft makes the window so that it succeeds or fails on all ranks alike.
func (w *Window) joinWeft(s Spec) error {
	if err := p2p.Agree(w.comm, s.check(w.size)); err != nil {
		return err
	}
	size := s.Len * s.Layout.Size
	padded := size
	if s.allocates() && size > 0 {
		padded = (size+cacheLine-1)&^(cacheLine-1) + cacheLine // libraries align to less
	} else if size > 0 && w.size > 1 {
		padded += int(layout.Address(s.Memory) % baseAlign)
	}
	offers, err := p2p.Allgather(w.comm, offer{padded, s.Flavor, s.Layout.Hash, shm.HostID(), rand.Uint64() | 1, s.Software})
	if err != nil {
		return err
	}
	if err := compare(offers); err != nil {
		return err
	}
	w.order = offers[0].order
	start := 0
	if !s.Software || w.size == 1 {
		var refused bool
		start, refused, err = w.openLibrary(s, offers)
		s.Software = refused && s.Flavor != libmpi.Shared && w.size > 1
	}
	if s.Software {
		err = w.openSoftware(s, err)
	}
	if err != nil {
		return err
	}
	w.extents, err = p2p.Allgather(w.comm, extent{start, s.Len})
	if err == nil && s.Flavor == libmpi.Dynamic {
		w.regions, err = newRegions(w.comm, s)
	}
	return w.undo(err)
}

// undo frees a window that has been opened, if making it has failed since.
func (w *Window) undo(err error) error {
	if err != nil {
		err = errors.Join(err, w.driver.free())
		w.forget()
	}
	return err
}

// openLibrary has MPI make the window, unless it has one rank. It returns where this rank's elements start in
// it, and whether a failure is MPI's own.
func (w *Window) openLibrary(s Spec, offers []offer) (start int, refused bool, err error) {
	// Open MPI then uses its component for shared memory, which is faster and has no fault in compare-and-swap.
	oneHost := !slices.ContainsFunc(offers, func(o offer) bool { return o.host != offers[0].host })
	if s.Flavor == libmpi.Allocate && libmpi.IsOpenMPI() && oneHost {
		s.Flavor = libmpi.Shared
	}
	if err := w.checkContexts(); err != nil {
		return 0, false, err
	}
	unlock, err := w.reserve(s, offers)
	if err != nil {
		return 0, false, err
	}
	defer unlock()
	size, padded := s.Len*s.Layout.Size, offers[w.rank].bytes
	// If only some ranks have the window, they cannot free it.
	if err := p2p.Agree(w.comm, w.open(w.comm, s, padded)); err != nil {
		w.forget()
		return 0, true, err
	}
	if err := p2p.Agree(w.comm, w.traits.checkModel()); err != nil {
		return 0, true, w.undo(err)
	}
	if start = padded - size; s.allocates() && size > 0 {
		start = int(-layout.Address(w.memory) % cacheLine)
		w.memory = w.memory[start : start+size : start+size]
	}
	return start, false, w.undo(p2p.Agree(w.comm, w.zero(s)))
}

// openSoftware makes a software window. refusal is why MPI has not made one, if it was asked to.
func (w *Window) openSoftware(s Spec, refusal error) error {
	d, err := newSoft(w.comm, s)
	if err != nil {
		if refusal != nil {
			return fmt.Errorf("%w; and for a software window instead: %w", refusal, err)
		}
		return err
	}
	w.use(d, d.memory)
	return nil
}

func compare(offers []offer) error {
	for rank, o := range offers {
		switch first := offers[0]; {
		case o.flavor != first.flavor:
			return fault.Invalid("ranks 0 and %d make different kinds of window", rank)
		case o.software != first.software:
			return fault.Invalid("only one of ranks 0 and %d asks for a software window", rank)
		case o.hash != first.hash:
			return fault.New(fault.ErrType, "ranks 0 and %d disagree", rank)
		case o.flavor == libmpi.Shared && o.host != first.host:
			return fault.Invalid("a shared window needs one host, and ranks 0 and %d are on two", rank)
		}
	}
	return nil
}

// open makes the driver's window, of size bytes here.
func (w *Window) open(c *p2p.Comm, s Spec, size int) (err error) {
	libmpi.Pin(&w.pin, s.Memory)
	defer func() {
		if err != nil {
			w.pin.Unpin()
		}
	}()
	if w.size == 1 {
		d := new(soloDriver)
		err := d.use(s.Memory, size)
		w.use(d, d.memory)
		return err
	}
	d, memory, err := newMPIDriver(c.Handle(), s, size, w.unit)
	if err != nil {
		return err
	}
	w.use(d, memory)
	if s.Flavor != libmpi.Shared && libmpi.Has(libmpi.SwapCrashes) {
		fix := swapFix{mpiDriver: d, rank: w.rank, unit: w.unit, lead: size - len(s.Memory)}
		if !s.allocates() {
			fix.own = &local{memory: s.Memory}
		}
		w.driver = fix
	}
	return nil
}

func (w *Window) use(d driver, memory []byte) { w.driver, w.traits, w.memory = d, d.traits(), memory }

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
	if w.driver != nil {
		w.driver.stop()
	}
	w.pin.Unpin()
	w.meeting.Close()
}
