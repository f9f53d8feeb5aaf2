package rma

import (
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/mpi"
)

// Replace is the accumulate operation that overwrites the target's values, like MPI_REPLACE. Unlike a Put, it is atomic
// for each number. Pass the function itself, as in w.Accumulate(src, target, 0, rma.Replace).
func Replace[T any]() mpi.Reducer[T] { return builtin[T](libmpi.Replace) }

// NoOp is the operation that leaves the target's values unchanged, like MPI_NO_OP. With it, [Window.GetAccumulate] and
// [Window.FetchAndOp] read atomically, and ignore src.
func NoOp[T any]() mpi.Reducer[T] { return builtin[T](libmpi.NoOp) }

func builtin[T any](op libmpi.Op) mpi.Reducer[T] {
	r := p2p.Builtin[T](op)
	return *opaque.Cast[mpi.Reducer[T]](&r)
}

func access[T any](verb libmpi.Verb, dst, src []T, target int, op mpi.Op[T]) libmpi.Access {
	a := libmpi.Access{Verb: verb, Dst: layout.Bytes(dst), Src: layout.Bytes(src), Target: target}
	if op != nil {
		r := op()
		a.Op = opaque.Cast[p2p.Typed[T]](&r).Reducer().Op()
	}
	return a
}

// Put starts to write src at an offset in the target's memory, like MPI_Put.
//
// Like every access, it returns before the transfer has completed. The window owns the access's buffers until the next
// call that completes the accesses to that target: Fence, Complete, a flush or an unlock. Until then, do not change a
// src, and do not read or change a dst. An access to [mpi.ProcNull] does nothing.
func (w *Window[T]) Put(src []T, target, offset int) error {
	return w.access("Window.Put", access(libmpi.Put, nil, src, target, nil), offset)
}

// Get starts to read len(dst) elements from an offset in the target's memory, like MPI_Get. dst holds them after the
// next Fence, Complete, flush or unlock.
func (w *Window[T]) Get(dst []T, target, offset int) error {
	return w.access("Window.Get", access(libmpi.Get, dst, nil, target, nil), offset)
}

// Accumulate starts to combine src into the target's memory at an offset, like MPI_Accumulate. The update of each
// number is atomic. op is one of package mpi's predefined reductions, such as [mpi.Sum], or [Replace]. The window owns
// src as it does for [Window.Put].
func (w *Window[T]) Accumulate(src []T, target, offset int, op mpi.Op[T]) error {
	return w.access("Window.Accumulate", access(libmpi.Accumulate, nil, src, target, op), offset)
}

// PutView is like [Window.Put] with derived datatypes. It writes the elements of src that the view from selects, into
// the elements of the target's memory that the view to selects, counting from offset. The two views must select the
// same number of elements, and may differ in shape. If to is the zero View, the elements are written contiguously.
func (w *Window[T]) PutView(src []T, from mpi.View, target, offset int, to mpi.View) error {
	return w.viewed("Window.PutView", access(libmpi.Put, nil, src, target, nil), from, to, offset)
}

// GetView is like [Window.Get] with derived datatypes. The view from selects elements of the target's memory, counting
// from offset, and the view to selects elements of dst. See [Window.PutView].
func (w *Window[T]) GetView(dst []T, to mpi.View, target, offset int, from mpi.View) error {
	return w.viewed("Window.GetView", access(libmpi.Get, dst, nil, target, nil), to, from, offset)
}

// AccumulateView is like [Window.Accumulate] with derived datatypes. It takes its views as [Window.PutView] does.
func (w *Window[T]) AccumulateView(src []T, from mpi.View, target, offset int, to mpi.View, op mpi.Op[T]) error {
	return w.viewed("Window.AccumulateView", access(libmpi.Accumulate, nil, src, target, op), from, to, offset)
}

func (w *Window[T]) access(op string, a libmpi.Access, offset int) error {
	if trace.On() {
		return w.core().Traced(&a, nil, func() error { return w.core().Access(op, a, offset) })
	}
	return w.core().Access(op, a, offset)
}

func (w *Window[T]) viewed(op string, a libmpi.Access, local, remote mpi.View, offset int) error {
	if trace.On() {
		return w.core().Traced(&a, view(local), func() error { return w.core().AccessView(op, a, view(local), view(remote), offset) })
	}
	return w.core().AccessView(op, a, view(local), view(remote), offset)
}

func view(v mpi.View) *layout.View { return opaque.Cast[layout.Handle](&v).View() }

// GetAccumulate is like [Window.Accumulate], and also reads the target's old values into dst. It corresponds to
// MPI_Get_accumulate. op may be [NoOp].
func (w *Window[T]) GetAccumulate(dst, src []T, target, offset int, op mpi.Op[T]) error {
	return w.access("Window.GetAccumulate", access(libmpi.GetAccumulate, dst, src, target, op), offset)
}

// FetchAndOp is like [Window.GetAccumulate] for a single number or boolean, and may be faster. It corresponds to
// MPI_Fetch_and_op. *dst is set only once the access has completed. For a call that returns the old value, see
// [Atomic].
func (w *Window[T]) FetchAndOp(dst, src *T, target, offset int, op mpi.Op[T]) error {
	a := access(libmpi.FetchAndOp, nil, nil, target, op)
	a.Dst, a.Src = layout.One(dst), layout.One(src)
	return w.access("Window.FetchAndOp", a, offset)
}

// CompareAndSwap starts an atomic compare-and-swap of one number or boolean, like MPI_Compare_and_swap. It reads the
// target's value into *dst, and replaces that value with *src if it has the same bits as *compare. *dst is set only
// once the access has completed. For a call that returns the old value, see [Atomic].
func (w *Window[T]) CompareAndSwap(dst, compare, src *T, target, offset int) error {
	return w.access("Window.CompareAndSwap", libmpi.Access{
		Verb: libmpi.CompareAndSwap, Dst: layout.One(dst), Compare: layout.One(compare), Src: layout.One(src), Target: target,
	}, offset)
}

func (w *Window[T]) request(op string, a libmpi.Access, offset int) (*mpi.Request, error) {
	var r *p2p.Request
	err := w.core().Traced(&a, nil, func() (err error) {
		r, err = w.core().Request(op, a, offset)
		return err
	})
	return opaque.Cast[mpi.Request](r), err
}

// Rput is like [Window.Put], and returns a request, as MPI_Rput does. src may be reused once the request has completed,
// but the data is known to be at the target only after a flush or an unlock.
//
// Rput and the other accesses that return a request are allowed only while the target is locked.
func (w *Window[T]) Rput(src []T, target, offset int) (*mpi.Request, error) {
	return w.request("Window.Rput", access(libmpi.Put, nil, src, target, nil), offset)
}

// Rget is like [Window.Get], and returns a request, as MPI_Rget does. dst holds the data once the request has
// completed. The target must be locked.
func (w *Window[T]) Rget(dst []T, target, offset int) (*mpi.Request, error) {
	return w.request("Window.Rget", access(libmpi.Get, dst, nil, target, nil), offset)
}

// Raccumulate is like [Window.Accumulate], and returns a request, as MPI_Raccumulate does. The request completes as
// that of [Window.Rput] does. The target must be locked.
func (w *Window[T]) Raccumulate(src []T, target, offset int, op mpi.Op[T]) (*mpi.Request, error) {
	return w.request("Window.Raccumulate", access(libmpi.Accumulate, nil, src, target, op), offset)
}

// RgetAccumulate is like [Window.GetAccumulate], and returns a request, as MPI_Rget_accumulate does. dst holds the old
// values once the request has completed. The target must be locked.
func (w *Window[T]) RgetAccumulate(dst, src []T, target, offset int, op mpi.Op[T]) (*mpi.Request, error) {
	return w.request("Window.RgetAccumulate", access(libmpi.GetAccumulate, dst, src, target, op), offset)
}
