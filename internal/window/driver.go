package window

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// driver carries out calls that the Window has checked, and is the Window's only way to other ranks' memory. The calls
// for access epochs come one at a time for each target, and those for exposure epochs one at a time beside them.
type driver interface {
	traits() traits
	sync(kind libmpi.Sync, target int, group []int, asserts libmpi.Assert) error

	// access starts an access. Unless wait is set, it returns errWouldWait instead of waiting for another rank.
	access(a libmpi.Access, wait bool) error
	// track starts an access that has a request.
	track(op string, a libmpi.Access) (*p2p.Request, error)
	// putEpoch is Start, a put to the beginning of the target's memory, and Complete, in one call.
	putEpoch(target int, b libmpi.Buffer) error

	// test reports whether the exposure epoch has ended.
	test(tries int) (ended bool, err error)
	// awaitExposure waits until probe, which calls test, returns true or fails.
	awaitExposure(ctx context.Context, op string, probe func(tries int) (bool, error)) error
	// wake makes awaitExposure call its probe again.
	wake()

	shared(rank, size int) ([]byte, error)
	attach(mem []byte) error
	detach(mem []byte) error
	setName(name string) error

	// free frees the window together with the other ranks.
	free() error
	// stop ends the driver's background work. It is the last call, and may come without free.
	stop()
}

// traits is what a Window has to know about its driver.
type traits struct {
	library  bool // MPI makes the accesses, so their buffers must be pinned, and its faults apply
	waits    bool // track may wait for another rank
	hostOnly bool // it takes no memory on a GPU
	separate bool // the memory model is MPI_WIN_SEPARATE
}

var errWouldWait = errors.New("the access would wait")

// trackWith returns the request of an access that start begins, unless the access is empty.
func trackWith(op string, a *libmpi.Access, start func() (libmpi.Handle, error)) (*p2p.Request, error) {
	if a.Len() == 0 {
		start = func() (libmpi.Handle, error) { return 0, nil }
	}
	return p2p.Track(op, a.Target, start, a.Src, a.Dst)
}

// mpiDriver is a window of the MPI library.
type mpiDriver struct {
	win             libmpi.Handle
	everyone        libmpi.Handle // the window's group
	posted, started group
	unified         bool // its memory model
	regions         int  // how many are attached
}

func newMPIDriver(comm libmpi.Handle, s Spec, size, unit int) (*mpiDriver, []byte, error) {
	win, memory, unified, err := libmpi.WinNew(comm, s.Flavor, s.Memory, size, unit, s.Hints)
	if err != nil {
		return nil, nil, err
	}
	if !s.allocates() {
		memory = s.Memory
	}
	everyone, err := libmpi.CommGroup(comm)
	if err != nil {
		return nil, nil, err
	}
	p2p.Serve()
	return &mpiDriver{win: win, everyone: everyone, unified: unified}, memory, nil
}

// checkModel fails if other ranks access another copy of the memory than this rank does. Weft writes to a window's
// memory, and lets the program read it, at times when only the unified model allows that.
func (t traits) checkModel() error {
	if t.separate {
		return fmt.Errorf("%w: %s gives the window the memory model MPI_WIN_SEPARATE", errors.ErrUnsupported, libmpi.Version())
	}
	return nil
}

// group keeps the MPI group of the last epoch, which is mostly that of the next.
type group struct {
	ranks  []int
	handle libmpi.Handle
}

func (g *group) set(everyone libmpi.Handle, ranks []int) (err error) {
	if g.handle != 0 && slices.Equal(g.ranks, ranks) {
		return nil
	}
	if err := g.free(); err != nil {
		return err
	}
	g.ranks = append(g.ranks[:0], ranks...)
	g.handle, err = libmpi.GroupInclude(everyone, g.ranks)
	return err
}

func (g *group) free() error {
	h := g.handle
	if g.handle = 0; h == 0 {
		return nil
	}
	return libmpi.GroupFree(h)
}

func (d *mpiDriver) sync(kind libmpi.Sync, target int, ranks []int, asserts libmpi.Assert) error {
	var handle libmpi.Handle
	if kind == libmpi.Post || kind == libmpi.Start {
		g := &d.posted
		if kind == libmpi.Start {
			g = &d.started
		}
		if err := g.set(d.everyone, ranks); err != nil {
			return err
		}
		handle = g.handle
	}
	return libmpi.WinSync(d.win, kind, target, handle, asserts)
}

func (d *mpiDriver) test(tries int) (bool, error) { return libmpi.WinTest(d.win, tries) }

func (d *mpiDriver) access(a libmpi.Access, _ bool) error {
	_, err := libmpi.WinAccess(d.win, a, false)
	return err
}

func (d *mpiDriver) track(op string, a libmpi.Access) (*p2p.Request, error) {
	return trackWith(op, &a, func() (libmpi.Handle, error) { return libmpi.WinAccess(d.win, a, true) })
}

func (d *mpiDriver) putEpoch(target int, b libmpi.Buffer) error {
	if err := d.started.set(d.everyone, []int{target}); err != nil {
		return err
	}
	return libmpi.WinDeliver(d.win, d.started.handle, b, target)
}

func (d *mpiDriver) awaitExposure(ctx context.Context, op string, probe func(int) (bool, error)) error {
	return p2p.Await(ctx, op, probe)
}

func (d *mpiDriver) traits() traits { return traits{library: true, separate: !d.unified} }
func (d *mpiDriver) wake()          {} // the poller calls the probe in every turn
func (d *mpiDriver) stop()          { p2p.StopServing() }

func (d *mpiDriver) shared(rank, size int) ([]byte, error) {
	return libmpi.WinShared(d.win, rank, size)
}
func (d *mpiDriver) attach(mem []byte) error {
	if d.regions >= libmpi.AttachLimit() {
		return fault.Invalid("%s lets a rank attach %d regions; detach one, or raise osc_rdma_max_attach", libmpi.Version(), d.regions)
	}
	err := libmpi.WinAttach(d.win, mem)
	if err == nil {
		d.regions++
	}
	return err
}

func (d *mpiDriver) detach(mem []byte) error {
	err := libmpi.WinDetach(d.win, mem)
	if err == nil {
		d.regions--
	}
	return err
}

func (d *mpiDriver) setName(name string) error { return libmpi.WinSetName(d.win, name) }

func (d *mpiDriver) free() error {
	if err := libmpi.WinFree(d.win); err != nil {
		return err
	}
	return errors.Join(d.posted.free(), d.started.free(), libmpi.GroupFree(d.everyone))
}
