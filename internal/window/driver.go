package window

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// driver carries out calls that the Window has checked. The calls for access epochs come one at a time for
// each target, and those for exposure epochs (Post and test) one at a time beside them.
type driver interface {
	sync(kind libmpi.Sync, target int, group []int, asserts libmpi.Assert) error
	test(tries int) (ended bool, err error)
	// access returns a null request if none was asked for, or if the access is complete.
	access(a libmpi.Access, request bool) (libmpi.Handle, error)
	shared(rank, size int) ([]byte, error)
	attach(mem []byte) error
	detach(mem []byte) error
	setName(name string) error
	free() error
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
	if err == nil {
		err = engine.Serve()
	}
	if err != nil {
		return nil, nil, err
	}
	return &mpiDriver{win: win, everyone: everyone, unified: unified}, memory, nil
}

// checkModel fails if other ranks access another copy of the memory than this rank does. Weft writes to a window's
// memory, and lets the program read it, at times when only the unified model allows that.
func (d *mpiDriver) checkModel() error {
	if d != nil && !d.unified {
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
	g.handle, err = libmpi.GroupInclude(everyone, ranks)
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

func (d *mpiDriver) access(a libmpi.Access, request bool) (libmpi.Handle, error) {
	return libmpi.WinAccess(d.win, a, request)
}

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
