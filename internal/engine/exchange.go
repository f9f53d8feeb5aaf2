package engine

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// The exchanges in this file are how windows and meshes agree among their ranks. They hold no thread, and
// the caller sees to it that c is open and has no other collective in progress.

// polled runs a non-blocking collective to its end.
func polled(op string, dst, src []byte, start func() (native.Handle, error)) error {
	mu.lock()
	r := borrow(op, fault.None)
	native.Pin(&r.pin, dst)
	native.Pin(&r.pin, src)
	r.started(start())
	if _, err := r.await(context.Background()); err != nil {
		return err.(*fault.Error).Err //nolint:errorlint // await made it
	}
	return nil
}

// Allgather returns every rank's value.
func Allgather[T any](c *Comm, mine T) ([]T, error) {
	all := make([]T, c.size)
	dst, src := layout.Bytes(all), layout.One(&mine)
	err := polled("Allgather", dst, src, func() (native.Handle, error) {
		allWeft = allWeft || c.size == worldSize
		return native.Iallgather(c.handle, dst, src)
	})
	return all, err
}

// Alltoall gives each rank its element of mine, and returns what each gave this one.
func Alltoall[T any](c *Comm, mine []T) ([]T, error) {
	theirs := make([]T, c.size)
	dst, src := layout.Bytes(theirs), layout.Bytes(mine)
	return theirs, polled("Alltoall", dst, src, func() (native.Handle, error) {
		return native.Ialltoall(c.handle, dst, src, len(src)/c.size)
	})
}

// Agree returns nil if no rank has a cause. Otherwise each gets its own, or that of the first that has one.
func Agree(c *Comm, cause error) error {
	failed, err := Allgather(c, cause != nil)
	first := slices.Index(failed, true)
	if err != nil || first < 0 {
		return err
	}
	var mine fault.Packed
	if cause != nil {
		mine = fault.Pack(cause)
	}
	causes, err := Allgather(c, mine)
	switch {
	case cause != nil:
		return cause
	case err != nil:
		return err
	}
	return causes[first].Unpack(first)
}
