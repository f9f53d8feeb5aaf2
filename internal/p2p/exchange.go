package p2p

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/request"
)

// The exchanges in this file are how windows and meshes agree among their ranks. They hold no thread, and
// the caller sees to it that c is open and has no other collective in progress.

// polled runs a non-blocking collective, whose blocks have size bytes, to its end.
func (c *Comm) polled(op string, kind libmpi.Kind, dst, src []byte, size int) error {
	bytes := libmpi.TypeOf(layout.Opaque)
	return c.poll(op, &libmpi.Collective{
		Kind: kind, Dst: libmpi.Side{Mem: dst, Count: size, Type: bytes}, Src: libmpi.Side{Mem: src, Count: size, Type: bytes},
	})
}

// poll is polled for any collective.
func (c *Comm) poll(op string, k *libmpi.Collective) error {
	mu.Lock()
	r := borrow(op, fault.None)
	r.buf.Size = max(len(k.Dst.Mem), len(k.Src.Mem))
	k.Dst.Pin(&r.pin)
	k.Src.Pin(&r.pin)
	r.started(k.Call(c.handle, true))
	if c.interrupt != nil && r.stage != finished {
		r.latch = request.Latch{} // it may outlive this call, so it is not given back
		r.enlist()
		_, err := hold(r).wait(c.interrupt)
		mu.Unlock()
		return cmp.Or(context.Cause(c.interrupt), errors.Unwrap(err))
	}
	_, err := r.await(context.Background())
	return errors.Unwrap(err) // the caller names the operation
}

// Interrupt makes a private communicator's exchanges fail once ctx ends, as when a rank has been lost.
func (c *Comm) Interrupt(ctx context.Context) { c.interrupt = ctx }

// Allgather returns every rank's value.
func Allgather[T any](c *Comm, mine T) ([]T, error) {
	all, src := make([]T, c.size), layout.One(&mine)
	return all, c.polled("Allgather", libmpi.Allgather, layout.Bytes(all), src, len(src))
}

// Alltoall gives each rank its element of mine, and returns what each gave this one.
func Alltoall[T any](c *Comm, mine []T) ([]T, error) {
	theirs, src := make([]T, c.size), layout.Bytes(mine)
	return theirs, c.polled("Alltoall", libmpi.Alltoall, layout.Bytes(theirs), src, len(src)/c.size)
}

// format is the version of all that ranks exchange in Go: the records of channels, teams and windows, and the layout of
// shared memory. Raise it with any change to those. The first release has 0.
const format = 2

// vote must keep its layout in all versions, and be the first thing that the ranks of a new mesh or window exchange, since
// it is how two builds find out that they differ.
type vote struct {
	failed bool
	build  uint8 // twice the format, plus 1 in a guest
}

func otherFormat(theirs uint8) error {
	return fault.New(fault.ErrMismatch, "a peer's build of Weft has format %d, and this one has %d; run the same version on every rank", theirs, format)
}

// errFirstFormat is not put to another vote, since such a peer has not noticed, and has gone on to other calls.
var errFirstFormat = otherFormat(0)

// Agree returns nil if no rank has a cause. Otherwise each gets its own, or that of the first that has one.
func Agree(c *Comm, cause error) error {
	if errors.Is(cause, errFirstFormat) {
		return cause
	}
	own := vote{cause != nil, 2 * format}
	if job.Guest() {
		own.build++
	}
	votes, err := Allgather(c, own)
	if other := slices.IndexFunc(votes, func(v vote) bool { return v.build/2 != format }); err == nil && other >= 0 {
		if votes[other].build/2 == 0 {
			return errFirstFormat
		}
		return otherFormat(votes[other].build / 2)
	}
	if err == nil && c.size == worldSize && !slices.ContainsFunc(votes, func(v vote) bool { return v.build&1 != 0 }) {
		mu.Lock()
		met = true
		mu.Unlock()
	}
	first := slices.IndexFunc(votes, func(v vote) bool { return v.failed })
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
