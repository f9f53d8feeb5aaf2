package empi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/mpi"
)

// Comm is a communicator. Goroutines may share it as they may an [mpi.Comm]. It has eight methods for each
// element type, such as SendF32, which behave alike:
//
//   - Send and Recv move one message, of at most len(vals) elements. Bcast copies the vals of rank fmProc.
//   - Reduce and AllReduce combine the ranks' orig into dest. With a nil orig, AllReduce works in place.
//   - Gather and AllGather lay the ranks' orig end to end in dest, and Scatter deals orig out in pieces of len(dest).
//
// A slice that only toProc or fmProc uses may be nil elsewhere, and one whose length follows from the other's may
// be longer than it needs to be.
type Comm struct{ c *mpi.Comm }

// NewComm returns the communicator of the given world ranks, or the world if there are none. With ranks it is
// collective over the world, and a rank that is left out gets a Comm whose calls fail.
func NewComm(ranks []int) (*Comm, error) {
	all := world()
	if mpi.Self() == nil {
		return &Comm{}, logged(fault.Wrap("NewComm", fault.None, p2p.ErrNotRunning))
	}
	if len(ranks) == 0 {
		return &Comm{all}, nil
	}
	cm := &Comm{}
	group, err := all.Group()
	if err == nil {
		group, err = group.Include(ranks...)
	}
	if err == nil {
		cm.c, err = all.Create(group)
	}
	return cm, logged(err)
}

// Weft returns the communicator for use with Weft's own packages.
func (cm *Comm) Weft() *mpi.Comm {
	if cm == nil {
		return nil
	}
	return cm.c
}

// Rank returns this process's rank.
func (cm *Comm) Rank() int { return cm.Weft().Rank() }

// Size returns the number of ranks.
func (cm *Comm) Size() int { return cm.Weft().Size() }

// Barrier waits for every rank.
func (cm *Comm) Barrier() error { return logged(cm.Weft().Barrier()) }

// Abort ends the job with status 1, and does not return.
func (cm *Comm) Abort() error {
	mpi.Abort(1)
	return nil
}

// front returns the first n elements of s, or all of a shorter one, which package mpi then refuses.
func front[T any](s []T, n int) []T { return s[:min(n, len(s))] }

func send[T any](cm *Comm, to, tag int, vals []T) error {
	return logged(mpi.Send(cm.Weft(), vals, to, tag))
}

func recv[T any](cm *Comm, from, tag int, vals []T) error {
	_, err := mpi.Recv(context.Background(), cm.Weft(), vals, from, tag)
	return logged(err)
}

func bcast[T any](cm *Comm, from int, vals []T) error {
	return logged(mpi.Bcast(cm.Weft(), vals, from))
}

func checkOp[T any](name string, op mpi.Op[T]) error {
	if op != nil {
		return nil
	}
	return logged(fault.Wrap(name, fault.None, fault.Invalid("the operation does not apply to %T", *new(T))))
}

func reduce[T any](cm *Comm, to int, op mpi.Op[T], dest, orig []T) error {
	if err := checkOp("Reduce", op); err != nil {
		return err
	}
	if dest != nil {
		orig = front(orig, len(dest))
	}
	return logged(mpi.Reduce(cm.Weft(), dest, orig, op, to))
}

func allReduce[T any](cm *Comm, op mpi.Op[T], dest, orig []T) error {
	if err := checkOp("Allreduce", op); err != nil {
		return err
	}
	if orig == nil {
		orig = dest
	}
	return logged(mpi.Allreduce(cm.Weft(), dest, front(orig, len(dest)), op))
}

func gather[T any](cm *Comm, to int, dest, orig []T) error {
	return logged(mpi.Gather(cm.Weft(), front(dest, cm.Size()*len(orig)), orig, to))
}

func allGather[T any](cm *Comm, dest, orig []T) error {
	return logged(mpi.Allgather(cm.Weft(), front(dest, cm.Size()*len(orig)), orig))
}

func scatter[T any](cm *Comm, from int, dest, orig []T) error {
	return logged(mpi.Scatter(cm.Weft(), dest, front(orig, cm.Size()*len(dest)), from))
}
