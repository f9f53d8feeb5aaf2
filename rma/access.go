package rma

import (
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/mpi"
)

// Replace is the operation that overwrites the target. Unlike a Put, it is atomic for each number.
func Replace[T any]() mpi.Reducer[T] { return builtin[T](libmpi.Replace) }

// NoOp is the operation that leaves the target as it is, for reading it atomically. src is ignored.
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

// Put writes src at an offset in the target's memory.
//
// As with every access, it only starts the transfer. The window owns src and dst until the next call that
// completes the accesses to that target: Fence, Complete, a flush or an unlock. An access to
// [mpi.ProcNull] does nothing.
func (w *Window[T]) Put(src []T, target, offset int) error {
	return w.access("Window.Put", access(libmpi.Put, nil, src, target, nil), offset)
}

// Get reads dst from an offset in the target's memory.
func (w *Window[T]) Get(dst []T, target, offset int) error {
	return w.access("Window.Get", access(libmpi.Get, dst, nil, target, nil), offset)
}

// Accumulate combines src into the target's memory, atomically for each number. op is one of package mpi's
// predefined reductions, or [Replace].
func (w *Window[T]) Accumulate(src []T, target, offset int, op mpi.Op[T]) error {
	return w.access("Window.Accumulate", access(libmpi.Accumulate, nil, src, target, op), offset)
}

// PutView is Put of the elements that from picks in src, into those that to picks in the target's memory
// from offset on. The views must pick as many, and may differ in shape. A zero to is that many side by side.
func (w *Window[T]) PutView(src []T, from mpi.View, target, offset int, to mpi.View) error {
	return w.viewed("Window.PutView", access(libmpi.Put, nil, src, target, nil), from, to, offset)
}

// GetView is Get with views, as in [Window.PutView].
func (w *Window[T]) GetView(dst []T, to mpi.View, target, offset int, from mpi.View) error {
	return w.viewed("Window.GetView", access(libmpi.Get, dst, nil, target, nil), to, from, offset)
}

// AccumulateView is Accumulate with views, as in [Window.PutView].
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

// GetAccumulate is Accumulate that also reads the old values into dst. op may be [NoOp].
func (w *Window[T]) GetAccumulate(dst, src []T, target, offset int, op mpi.Op[T]) error {
	return w.access("Window.GetAccumulate", access(libmpi.GetAccumulate, dst, src, target, op), offset)
}

// FetchAndOp is GetAccumulate for one number or boolean, and may be faster.
func (w *Window[T]) FetchAndOp(dst, src *T, target, offset int, op mpi.Op[T]) error {
	a := access(libmpi.FetchAndOp, nil, nil, target, op)
	a.Dst, a.Src = layout.One(dst), layout.One(src)
	return w.access("Window.FetchAndOp", a, offset)
}

// CompareAndSwap reads one number or boolean into dst, and replaces it with *src if its bits are those of
// *compare. For a call that is complete on return, see [Atomic].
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

// Rput is Put with a request, which owns src. As with all request forms, it needs a lock. Its completion
// frees src; the target has the data after a flush or an unlock.
func (w *Window[T]) Rput(src []T, target, offset int) (*mpi.Request, error) {
	return w.request("Window.Rput", access(libmpi.Put, nil, src, target, nil), offset)
}

// Rget is Get with a request, on whose completion dst holds the data.
func (w *Window[T]) Rget(dst []T, target, offset int) (*mpi.Request, error) {
	return w.request("Window.Rget", access(libmpi.Get, dst, nil, target, nil), offset)
}

// Raccumulate is Accumulate with a request, as in Rput.
func (w *Window[T]) Raccumulate(src []T, target, offset int, op mpi.Op[T]) (*mpi.Request, error) {
	return w.request("Window.Raccumulate", access(libmpi.Accumulate, nil, src, target, op), offset)
}

// RgetAccumulate is GetAccumulate with a request, as in Rget.
func (w *Window[T]) RgetAccumulate(dst, src []T, target, offset int, op mpi.Op[T]) (*mpi.Request, error) {
	return w.request("Window.RgetAccumulate", access(libmpi.GetAccumulate, dst, src, target, op), offset)
}
