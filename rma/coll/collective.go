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

// Bcast copies root's buf into that of every other member.
func Bcast[T any](ctx context.Context, t *Team, buf []T, root int) error {
	return run(ctx, t, "Bcast", describe(&collective.Call{}, collective.Bcast, buf, nil, nil, root))
}

// Ibcast starts a [Bcast].
func Ibcast[T any](ctx context.Context, t *Team, buf []T, root int) (*mpi.Request, error) {
	return start(ctx, t, "Ibcast", describe(&collective.Call{}, collective.Bcast, buf, nil, nil, root))
}

// Allreduce sets dst[i], on every member, to the reduction of all members' src[i]. It works in place if dst and src
// are the same slice.
func Allreduce[T any](ctx context.Context, t *Team, dst, src []T, op mpi.Op[T]) error {
	return run(ctx, t, "Allreduce", describe(&collective.Call{}, collective.Allreduce, dst, src, op, 0))
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](ctx context.Context, t *Team, dst, src []T, op mpi.Op[T]) (*mpi.Request, error) {
	return start(ctx, t, "Iallreduce", describe(&collective.Call{}, collective.Allreduce, dst, src, op, 0))
}

// Reduce is [Allreduce] into root's dst alone. Other members' dst is ignored.
func Reduce[T any](ctx context.Context, t *Team, dst, src []T, op mpi.Op[T], root int) error {
	return run(ctx, t, "Reduce", describe(&collective.Call{}, collective.Reduce, dst, src, op, root))
}

// Ireduce starts a [Reduce].
func Ireduce[T any](ctx context.Context, t *Team, dst, src []T, op mpi.Op[T], root int) (*mpi.Request, error) {
	return start(ctx, t, "Ireduce", describe(&collective.Call{}, collective.Reduce, dst, src, op, root))
}

// Gather fills root's dst with every member's src, in order. Other members' dst is ignored. It works in place if
// root's src is its own block of dst.
func Gather[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	return run(ctx, t, "Gather", describe(&collective.Call{}, collective.Gather, dst, src, nil, root))
}

// Igather starts a [Gather].
func Igather[T any](ctx context.Context, t *Team, dst, src []T, root int) (*mpi.Request, error) {
	return start(ctx, t, "Igather", describe(&collective.Call{}, collective.Gather, dst, src, nil, root))
}

// Scatter fills each member's dst from its block of root's src. Other members' src is ignored. It works in place if
// root's dst is its own block of src.
func Scatter[T any](ctx context.Context, t *Team, dst, src []T, root int) error {
	return run(ctx, t, "Scatter", describe(&collective.Call{}, collective.Scatter, dst, src, nil, root))
}

// Iscatter starts a [Scatter].
func Iscatter[T any](ctx context.Context, t *Team, dst, src []T, root int) (*mpi.Request, error) {
	return start(ctx, t, "Iscatter", describe(&collective.Call{}, collective.Scatter, dst, src, nil, root))
}

// Allgather is [Gather] into every member's dst.
func Allgather[T any](ctx context.Context, t *Team, dst, src []T) error {
	return run(ctx, t, "Allgather", describe(&collective.Call{}, collective.Allgather, dst, src, nil, 0))
}

// Iallgather starts an [Allgather].
func Iallgather[T any](ctx context.Context, t *Team, dst, src []T) (*mpi.Request, error) {
	return start(ctx, t, "Iallgather", describe(&collective.Call{}, collective.Allgather, dst, src, nil, 0))
}

// Alltoall sends block j of member i's src to block i of member j's dst. It works in place if dst and src are the
// same slice.
func Alltoall[T any](ctx context.Context, t *Team, dst, src []T) error {
	return run(ctx, t, "Alltoall", describe(&collective.Call{}, collective.Alltoall, dst, src, nil, 0))
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](ctx context.Context, t *Team, dst, src []T) (*mpi.Request, error) {
	return start(ctx, t, "Ialltoall", describe(&collective.Call{}, collective.Alltoall, dst, src, nil, 0))
}
