package rma

import (
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/trace"
	"github.com/weft-hpc/weft/internal/window"
	"github.com/weft-hpc/weft/mpi"
)

// A Window is memory on each rank of a communicator, which the other ranks read and write without that rank's taking
// part. It corresponds to an MPI_Win. The rank that makes an access is its origin, and the rank that owns the memory is
// its target. Offsets and lengths count elements, not bytes.
//
// An access must lie within an epoch, which is of one of three kinds:
//   - All ranks call [Window.Fence] before and after the accesses.
//   - The origin calls [Window.Start] and [Window.Complete], and the target calls [Window.Post] and [Window.Wait].
//   - The origin alone calls [Window.Lock] and [Window.Unlock], or [Window.LockAll] and [Window.UnlockAll].
//
// An access outside an epoch fails with [ErrEpoch], and one past the end of the target's memory with [ErrBounds].
//
// Goroutines may share a Window. An epoch belongs to the rank and not to the goroutine that opened it, except that
// goroutines contend for a lock as ranks do.
//
// These calls hold an OS thread and spin, as MPI does, while they wait for another rank: making a window, Fence, Start,
// Complete, the locks, the flushes and Close. A [Software] window waits without a thread.
type Window[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner window.Window
}

func (w *Window[T]) core() *window.Window { return opaque.Cast[window.Window](w) }

// A WindowOption is an option of [Allocate], [AllocateShared], [Create] or [CreateDynamic].
type WindowOption func(*windowSettings)

type windowSettings struct {
	foreign  []int
	hints    map[string]string
	software bool
	meshSettings
}

// Hints gives the window an MPI_Info with these keys and values, such as "accumulate_ordering". The MPI library may
// ignore them.
func Hints(hints map[string]string) WindowOption {
	return func(s *windowSettings) { s.hints = hints }
}

// Software asks for a window that Weft implements itself with messages, in place of the MPI library's. The messages go
// over the [Transport] that opts choose. Such a window has the same semantics as MPI's, batches short accesses, and
// holds no OS thread while it waits. All ranks must pass the same option. It cannot be combined with [AllocateShared]
// or [Foreign].
//
// Without this option, the ranks make a software window only if the MPI library refuses to make its own, as Open MPI
// 4.1 does across hosts over TCP.
func Software(opts ...MeshOption) WindowOption {
	return func(s *windowSettings) { s.software, s.meshSettings = true, settingsOf(opts) }
}

// Foreign is for a window that some ranks make from another language, such as C. Weft then makes only the MPI calls
// that those ranks make, with the size of an element as the displacement unit. It cannot ask how many elements each
// rank has, so lengths gives one length for each rank, or a single length for all. Every rank that uses Weft must pass
// this option.
//
// A foreign window has these limits:
//   - The ranks do not check that their arguments agree.
//   - Memory from [Allocate] is aligned only as the MPI library aligns it.
//   - Memory that is given to [Create] must be aligned to 16 bytes.
//   - Before Close, the other ranks must have matched every Fence and Post.
//   - It cannot be dynamic.
func Foreign(lengths ...int) WindowOption {
	return func(s *windowSettings) { s.foreign = append([]int{}, lengths...) }
}

func newWindow[T any](op string, c *mpi.Comm, spec window.Spec, opts []WindowOption) (*Window[T], error) {
	settings := settingsOf(opts)
	spec.Foreign, spec.Hints, spec.Software, spec.Transport = settings.foreign, settings.hints, settings.software, settings.transport
	spec.Layout, spec.Err = layout.Of[T]()
	w, err := window.New(op, opaque.Cast[p2p.Comm](c), spec)
	if trace.On() && err == nil {
		opaque.Cast[p2p.Comm](c).TraceGroup(w, "window")
	}
	return opaque.Cast[Window[T]](w), err
}

// Allocate makes a window with n zeroed elements on this rank, like MPI_Win_allocate. The memory is aligned to a cache
// line, and [Window.Local] returns it. Ranks may pass different lengths. Allocate is collective over c, and fails on
// all ranks or on none.
//
// Prefer it to [Create], because MPI libraries can reach allocated memory directly from the other ranks of a host.
func Allocate[T any](c *mpi.Comm, n int, opts ...WindowOption) (*Window[T], error) {
	return newWindow[T]("Allocate", c, window.Spec{Flavor: libmpi.Allocate, Len: n}, opts)
}

// AllocateShared is like [Allocate], and also lets the ranks load and store each other's memory through
// [Window.Shared]. It corresponds to MPI_Win_allocate_shared. All ranks of c must be on one host: see
// [mpi.Comm.SplitShared].
func AllocateShared[T any](c *mpi.Comm, n int, opts ...WindowOption) (*Window[T], error) {
	return newWindow[T]("AllocateShared", c, window.Spec{Flavor: libmpi.Shared, Len: n}, opts)
}

// Create makes a window whose memory on this rank is mem, like MPI_Win_create. It is collective over c. The window
// keeps mem alive and pinned until Close.
func Create[T any](c *mpi.Comm, mem []T, opts ...WindowOption) (*Window[T], error) {
	mem = mem[:len(mem):len(mem)]
	return newWindow[T]("Create", c, window.Spec{Flavor: libmpi.Create, Len: len(mem), Memory: layout.Bytes(mem)}, opts)
}

// CreateDynamic makes a window that has no memory at first, like MPI_Win_create_dynamic. Each rank adds memory to it
// with [Window.Attach]. It is collective over c.
func CreateDynamic[T any](c *mpi.Comm, opts ...WindowOption) (*Window[T], error) {
	return newWindow[T]("CreateDynamic", c, window.Spec{Flavor: libmpi.Dynamic}, opts)
}

// Local returns this rank's memory in the window, or nil after Close. Close frees the memory of [Allocate] and
// [AllocateShared], so a slice of it must not be touched afterwards.
//
// Package sync/atomic works on this memory, and is atomic with respect to other ranks that use sync/atomic through
// [Window.Shared]. It is not atomic with respect to [Window.Accumulate] or [Atomic], which MPI libraries carry out
// under a lock.
func (w *Window[T]) Local() []T { return layout.Elements[T](w.core().Local()) }

// Shared returns the memory of any rank in a window from [AllocateShared], like MPI_Win_shared_query. The slice is
// valid until Close.
func (w *Window[T]) Shared(rank int) ([]T, error) {
	mem, err := w.core().Shared(rank)
	return layout.Elements[T](mem), err
}

// Len returns how many elements a rank has in the window. It returns 0 for a dynamic window, and for a rank that is out
// of range.
func (w *Window[T]) Len(rank int) int { return w.core().Len(rank) }

// Attach adds mem to this rank's part of a dynamic window, like MPI_Win_attach. It is not collective. It returns the
// offset of mem's first element, which the program must send to the ranks that are to access it. The window keeps mem
// alive and pinned until Detach or Close.
//
// A rank can have up to 1,024 regions attached, which must not overlap. The MPI library may allow fewer: by default,
// Open MPI allows 64 in a job that also has ranks in another language. If Attach fails, the window is unchanged.
func (w *Window[T]) Attach(mem []T) (offset int, err error) {
	return w.core().Attach(layout.Bytes(mem))
}

// Detach removes the region for which Attach returned offset, like MPI_Win_detach. All accesses to the region must have
// completed. An origin that accesses it again, after its own next synchronisation call, gets [ErrBounds].
func (w *Window[T]) Detach(offset int) error { return w.core().Detach(offset) }

// SetName names the window on this rank, for debuggers and error messages, like MPI_Win_set_name.
func (w *Window[T]) SetName(name string) error { return w.core().SetName(name) }

// Name returns the name that SetName gave.
func (w *Window[T]) Name() string { return w.core().Name() }

// Close completes and ends any open epochs, and frees the window, like MPI_Win_free. It is collective. [mpi.Finalize]
// closes any window that is still open.
//
// Do not defer Close: a rank that returns early with an error would wait in it for ranks that may never call it. A
// Close that has waited for five seconds prints a warning. During a panic, Close leaves the window open.
func (w *Window[T]) Close() error {
	if trace.On() {
		defer trace.Forget(w.core())
		defer trace.Enter().LeaveCollective(trace.GroupOf(w.core()).Next(0))
	}
	return w.core().Close()
}
