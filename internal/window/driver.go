package window

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/native"
)

// driver carries out calls that the Window has checked. The calls for access epochs come one at a time for
// each target, and those for exposure epochs (Post and test) one at a time beside them.
type driver interface {
	sync(kind native.Sync, target int, group []int, asserts native.Assert) error
	test(tries int) (ended bool, err error)
	// access returns a null request if none was asked for, or if the access is complete.
	access(a native.Access, request bool) (native.Handle, error)
	shared(rank, size int) ([]byte, error)
	attach(mem []byte) error
	detach(mem []byte) error
	setName(name string) error
	free() error
}

// mpiDriver is a window of the MPI library.
type mpiDriver struct {
	win             native.Handle
	everyone        native.Handle // the window's group
	posted, started group
	unified         bool // its memory model
	regions         int  // how many are attached
}

func newMPIDriver(comm native.Handle, s Spec, size, unit int) (*mpiDriver, []byte, error) {
	win, memory, unified, err := native.WinNew(comm, s.Flavor, s.Memory, size, unit, s.Hints)
	if err != nil {
		return nil, nil, err
	}
	if !s.allocates() {
		memory = s.Memory
	}
	everyone, err := native.CommGroup(comm)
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
		return fmt.Errorf("%w: %s gives the window the memory model MPI_WIN_SEPARATE", errors.ErrUnsupported, native.Version())
	}
	return nil
}

// group keeps the MPI group of the last epoch, which is mostly that of the next.
type group struct {
	ranks  []int
	handle native.Handle
}

func (g *group) set(everyone native.Handle, ranks []int) (err error) {
	if g.handle != 0 && slices.Equal(g.ranks, ranks) {
		return nil
	}
	if err := g.free(); err != nil {
		return err
	}
	g.ranks = append(g.ranks[:0], ranks...)
	g.handle, err = native.GroupInclude(everyone, ranks)
	return err
}

func (g *group) free() error {
	h := g.handle
	if g.handle = 0; h == 0 {
		return nil
	}
	return native.GroupFree(h)
}

func (d *mpiDriver) sync(kind native.Sync, target int, ranks []int, asserts native.Assert) error {
	var handle native.Handle
	if kind == native.Post || kind == native.Start {
		g := &d.posted
		if kind == native.Start {
			g = &d.started
		}
		if err := g.set(d.everyone, ranks); err != nil {
			return err
		}
		handle = g.handle
	}
	return native.WinSync(d.win, kind, target, handle, asserts)
}

func (d *mpiDriver) test(tries int) (bool, error) { return native.WinTest(d.win, tries) }

func (d *mpiDriver) access(a native.Access, request bool) (native.Handle, error) {
	return native.WinAccess(d.win, a, request)
}

func (d *mpiDriver) shared(rank, size int) ([]byte, error) {
	return native.WinShared(d.win, rank, size)
}
func (d *mpiDriver) attach(mem []byte) error {
	if d.regions >= native.AttachLimit() {
		return fault.Invalid("%s lets a rank attach %d regions; detach one, or raise osc_rdma_max_attach", native.Version(), d.regions)
	}
	err := native.WinAttach(d.win, mem)
	if err == nil {
		d.regions++
	}
	return err
}

func (d *mpiDriver) detach(mem []byte) error {
	err := native.WinDetach(d.win, mem)
	if err == nil {
		d.regions--
	}
	return err
}

func (d *mpiDriver) setName(name string) error { return native.WinSetName(d.win, name) }

func (d *mpiDriver) free() error {
	if err := native.WinFree(d.win); err != nil {
		return err
	}
	return errors.Join(d.posted.free(), d.started.free(), native.GroupFree(d.everyone))
}
