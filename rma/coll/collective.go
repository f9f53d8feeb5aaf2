package coll

import (
	"context"

	"github.com/weft-hpc/weft/internal/collective"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/mpi"
)

func describe[T any](c *collective.Call, kind collective.Kind, dst, src []T, op mpi.Op[T], root int) *collective.Call {
	c.Kind, c.Root, c.Dst, c.Src = kind, root, layout.Bytes(dst), layout.Bytes(src)
	if c.Layout, c.Err = layout.Of[T](); op != nil {
		r := op()
		c.Reducer = opaque.Cast[p2p.Typed[T]](&r).Reducer()
	}
	return c
}

func run(ctx context.Context, t *Team, name string, c *collective.Call) error {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(t.core()).Next(c.Contributed(t.Rank())))
	}
	return t.core().Run(ctx, name, c)
}

func start(ctx context.Context, t *Team, name string, c *collective.Call) (*mpi.Request, error) {
	if trace.On() {
		defer trace.Enter().LeaveCollective(trace.GroupOf(t.core()).Next(c.Contributed(t.Rank())))
	}
	r, err := t.core().Start(ctx, name, c)
	return opaque.Cast[mpi.Request](r), err
}

// Bcast copies the root's buf into the buf of every other member, like MPI_Bcast. All members pass the same length.
func Bcast[T any](ctx context.Context, t *Team, buf []T, root int) error {
	return run(ctx, t, "Bcast", describe(&collective.Call{}, collective.Bcast, buf, nil, nil, root))
}

// Ibcast starts a [Bcast], and returns a request that owns buf until it has completed.
func Ibcast[T any](ctx context.Context, t *Team, buf []T, root int) (*mpi.Request, error) {
	return start(ctx, t, "Ibcast", describe(&collective.Call{}, collective.Bcast, buf, nil, nil, root))
}

// Allreduce sets dst[i], on every member, to the reduction of all the members' src[i], like MPI_Allreduce. dst and src
// must have the same length. To reduce in place, pass the same slice as both.
func Allreduce[T any](ctx context.Context, t *Team, dst, src []T, op mpi.Op[T]) error {
	return run(ctx, t, "Allreduce", describe(&collective.Call{}, collective.Allreduce, dst, src, op, 0))
}

// Iallreduce starts an [Allreduce], and returns a request that owns the buffers until it has completed.
func Iallreduce[T any](ctx context.Context, t *Team, dst, src []T, op mpi.Op[T]) (*mpi.Request, error) {
	return start(ctx, t, "Iallreduce", describe(&collective.Call{}, collective.Allreduce, dst, src, op, 0))
}

// Reduce is like [Allreduce], but only the root gets the result, as with MPI_Reduce. The other members' dst is ignored.
func Reduce[T any](ctx context.Context, t *Team, dst, src []T, op mpi.Op[T], root int) error {
	return run(ctx, t, "Reduce", describe(&collective.Call{}, collective.Reduce, dst, src, op, root))
}

// Ireduce starts a [Reduce], and returns a request that owns the buffers until it has completed.
func Ireduce[T any](ctx context.Context, t *Team, dst, src []T, op mpi.Op[T], root int) (*mpi.Request, error) {
	return start(ctx, t, "Ireduce", describe(&collective.Call{}, collective.Reduce, dst, src, op, root))
}

// Gather fills the root's dst with every member's src, in the order of the members, like MPI_Gather. The root's dst
// must be [Team.Size] times as long as src, and the other members' dst is ignored. To gather in place, the root passes
// its own block of dst as src.
func Gather[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	return run(ctx, t, "Gather", describe(&collective.Call{}, collective.Gather, dst, src, nil, root))
}

// Igather starts a [Gather], and returns a request that owns the buffers until it has completed.
func Igather[T any](ctx context.Context, t *Team, dst, src []T, root int) (*mpi.Request, error) {
	return start(ctx, t, "Igather", describe(&collective.Call{}, collective.Gather, dst, src, nil, root))
}

// Scatter divides the root's src into one block for each member, and copies block i to member i's dst, like
// MPI_Scatter. The root's src must be [Team.Size] times as long as dst, and the other members' src is ignored. To
// scatter in place, the root passes its own block of src as dst.
func Scatter[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	return run(ctx, t, "Scatter", describe(&collective.Call{}, collective.Scatter, dst, src, nil, root))
}

// Iscatter starts a [Scatter], and returns a request that owns the buffers until it has completed.
func Iscatter[T any](ctx context.Context, t *Team, dst, src []T, root int) (*mpi.Request, error) {
	return start(ctx, t, "Iscatter", describe(&collective.Call{}, collective.Scatter, dst, src, nil, root))
}

// Allgather is like [Gather], but every member gets the result, as with MPI_Allgather.
func Allgather[T any](ctx context.Context, t *Team, dst, src []T) error {
	return run(ctx, t, "Allgather", describe(&collective.Call{}, collective.Allgather, dst, src, nil, 0))
}

// Iallgather starts an [Allgather], and returns a request that owns the buffers until it has completed.
func Iallgather[T any](ctx context.Context, t *Team, dst, src []T) (*mpi.Request, error) {
	return start(ctx, t, "Iallgather", describe(&collective.Call{}, collective.Allgather, dst, src, nil, 0))
}

// Alltoall sends block j of member i's src to block i of member j's dst, like MPI_Alltoall. dst and src must have the
// same length, which is a multiple of [Team.Size]. To exchange in place, pass the same slice as both.
func Alltoall[T any](ctx context.Context, t *Team, dst, src []T) error {
	return run(ctx, t, "Alltoall", describe(&collective.Call{}, collective.Alltoall, dst, src, nil, 0))
}

// Ialltoall starts an [Alltoall], and returns a request that owns the buffers until it has completed.
func Ialltoall[T any](ctx context.Context, t *Team, dst, src []T) (*mpi.Request, error) {
	return start(ctx, t, "Ialltoall", describe(&collective.Call{}, collective.Alltoall, dst, src, nil, 0))
}
