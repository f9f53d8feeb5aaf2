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

// Window is memory on each rank of a communicator, which the others read and write without its help.
// Offsets and lengths count elements. An access past the target's end fails with [ErrBounds], and one
// outside an epoch with [ErrEpoch].
//
// Goroutines may share a Window. Epochs belong to the rank and not to a goroutine, except that goroutines
// contend for a lock as ranks do. Making a window, and Fence, Start, Complete, the locks and flushes, and
// Close, hold an OS thread and spin as MPI does while they wait for another rank; but see [Software].
type Window[T any] struct {
	_     [0]*T // forbids conversion to another element type
	inner window.Window
}

func (w *Window[T]) core() *window.Window { return opaque.Cast[window.Window](w) }

// A WindowOption adjusts the making of a window.
type WindowOption func(*windowSettings)

type windowSettings struct {
	foreign  []int
	hints    map[string]string
	software bool
	meshSettings
}

// Hints passes MPI's info hints, such as "accumulate_ordering", to the library, which may ignore them.
func Hints(hints map[string]string) WindowOption {
	return func(s *windowSettings) { s.hints = hints }
}

// Software asks for a window that Weft implements itself, over a [Transport] that opts may choose. It behaves
// as MPI's do, batches short accesses, and holds no OS thread while it waits. All ranks must ask alike.
//
// Without this option, the ranks make such a window only if MPI refuses its own, as Open MPI 4.1 does across hosts
// over TCP. It can be neither shared nor foreign.
func Software(opts ...MeshOption) WindowOption {
	return func(s *windowSettings) { s.software, s.meshSettings = true, settingsOf(opts) }
}

// Foreign is for a window that some ranks make from another language. Weft then makes only the MPI calls
// that they make, with the element's size as the displacement unit. It cannot learn how many elements each
// rank has, so lengths gives them by rank, or one length for all. Every Weft rank must pass it.
//
// The ranks then share no checks, allocated memory is aligned only as the library aligns it, and Close needs
// every fence and Post to have been answered. [Create] needs memory that is aligned to 16 bytes, and a
// dynamic window cannot be foreign.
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

// Allocate makes a window with n zeroed elements on this rank, aligned to a cache line. Ranks may pass
// different lengths. It is collective over c, and fails on all ranks or on none.
//
// Prefer it to [Create]: on one host, libraries reach such memory directly.
func Allocate[T any](c *mpi.Comm, n int, opts ...WindowOption) (*Window[T], error) {
	return newWindow[T]("Allocate", c, window.Spec{Flavor: libmpi.Allocate, Len: n}, opts)
}

// AllocateShared is [Allocate] for ranks of one host, which can also reach each other's memory through
// [Window.Shared].
func AllocateShared[T any](c *mpi.Comm, n int, opts ...WindowOption) (*Window[T], error) {
	return newWindow[T]("AllocateShared", c, window.Spec{Flavor: libmpi.Shared, Len: n}, opts)
}

// Create makes a window of mem, which stays pinned until Close. It is collective over c.
func Create[T any](c *mpi.Comm, mem []T, opts ...WindowOption) (*Window[T], error) {
	mem = mem[:len(mem):len(mem)]
	return newWindow[T]("Create", c, window.Spec{Flavor: libmpi.Create, Len: len(mem), Memory: layout.Bytes(mem)}, opts)
}

// CreateDynamic makes a window with no memory, to which each rank adds with [Window.Attach]. It is
// collective over c.
func CreateDynamic[T any](c *mpi.Comm, opts ...WindowOption) (*Window[T], error) {
	return newWindow[T]("CreateDynamic", c, window.Spec{Flavor: libmpi.Dynamic}, opts)
}

// Local returns this rank's memory. As with mmap, allocated memory must not be touched after Close, from
// when Local returns nil.
//
// Package sync/atomic works on it, and is atomic against other ranks' use of sync/atomic through
// [Window.Shared]. It is not atomic against Accumulate or [Atomic], which libraries carry out under a lock.
func (w *Window[T]) Local() []T { return layout.Elements[T](w.core().Local()) }

// Shared returns the memory of a rank in a window from [AllocateShared]. It is valid until Close.
func (w *Window[T]) Shared(rank int) ([]T, error) {
	mem, err := w.core().Shared(rank)
	return layout.Elements[T](mem), err
}

// Len returns how many elements a rank has. It is 0 in a dynamic window.
func (w *Window[T]) Len(rank int) int { return w.core().Len(rank) }

// Attach adds mem to this rank's part of a dynamic window, and keeps it pinned until Detach or Close. It
// returns the offset of the first element, which the program sends to the ranks that are to use it.
//
// A rank can have 1,024 regions, or as many as the library allows (64 in a mixed job under Open MPI, by default).
// A refusal leaves the window as it was.
func (w *Window[T]) Attach(mem []T) (offset int, err error) {
	return w.core().Attach(layout.Bytes(mem))
}

// Detach removes the region for which Attach returned offset. Accesses to it must have completed. An origin
// that tries another, after its next synchronisation call, gets [ErrBounds].
func (w *Window[T]) Detach(offset int) error { return w.core().Detach(offset) }

// SetName names the window on this rank, for debuggers and messages.
func (w *Window[T]) SetName(name string) error { return w.core().SetName(name) }

// Name returns the name that SetName gave.
func (w *Window[T]) Name() string { return w.core().Name() }

// Close completes and ends any epochs that are open, and frees the window. It is collective, so do not
// defer it: a rank that is failing would wait for ranks that may never close. If that happens, it says so
// after five seconds. During a panic it leaves the window open. [mpi.Finalize] closes what is left.
func (w *Window[T]) Close() error {
	if trace.On() {
		defer trace.Forget(w.core())
		defer trace.Enter().LeaveCollective(trace.GroupOf(w.core()).Next(0))
	}
	return w.core().Close()
}
