package empi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/mpi"
)

// Comm is a communicator. Goroutines may share it under the same rules as an [mpi.Comm]. It has eight methods for each
// element type, such as [Comm.SendF32], and they behave alike for all types:
//
//   - Send sends vals to rank toProc. Recv receives a message of at most len(vals) elements from rank fmProc.
//   - Bcast copies vals from rank fmProc to all ranks.
//   - Reduce combines the orig of all ranks into dest on rank toProc. AllReduce does so on every rank, and works in
//     place if orig is nil.
//   - Gather concatenates the orig of all ranks into dest on rank toProc. AllGather does so on every rank.
//   - Scatter divides the orig of rank fmProc into blocks of len(dest) elements, and copies block i to dest on rank i.
//
// All of them block, and all but Send and Recv are collective. A slice that only toProc or fmProc uses may be nil on
// the other ranks. The orig of a reduction or of Scatter, and the dest of Gather or AllGather, may be longer than
// needed.
type Comm struct{ c *mpi.Comm }

// NewComm returns a communicator of the given ranks of MPI_COMM_WORLD. If ranks is empty, it returns MPI_COMM_WORLD
// itself. Otherwise it is collective over all ranks of the job, and a rank that is not in the list gets a Comm whose
// calls fail.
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

// Weft returns the same communicator as an [mpi.Comm], for use with Weft's other packages.
func (cm *Comm) Weft() *mpi.Comm {
	if cm == nil {
		return nil
	}
	return cm.c
}

// Rank returns this process's rank in the communicator.
func (cm *Comm) Rank() int { return cm.Weft().Rank() }

// Size returns the number of ranks in the communicator.
func (cm *Comm) Size() int { return cm.Weft().Size() }

// Barrier returns when every rank has called it, as MPI_Barrier does.
func (cm *Comm) Barrier() error { return logged(cm.Weft().Barrier()) }

// Abort ends every rank of the job with exit status 1, as MPI_Abort does. It does not return.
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
