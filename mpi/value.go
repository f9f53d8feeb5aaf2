package mpi

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/weft-hpc/weft/internal/codec"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// valueBuffer holds one message of Binary's, which neither keeps the bytes that it reads nor needs new ones to write to.
type valueBuffer struct {
	out  bytes.Buffer
	in   []byte
	keep func([]byte) error // sets in
}

var valueBuffers = sync.Pool{New: func() any {
	b := new(valueBuffer)
	b.keep = func(data []byte) error {
		b.in = data
		return nil
	}
	return b
}}

// SendValue sends a Go value, which may hold strings, slices, maps and pointers. It encodes v with c's [Codec], and
// sends the result with [Send], as one message of bytes. The receiver calls [RecvValue].
func SendValue[T any](c *Comm, v T, dest, tag int) (err error) {
	var data []byte
	if with := c.codec(); with == (Binary{}) {
		b := valueBuffers.Get().(*valueBuffer)
		defer valueBuffers.Put(b)
		b.out.Reset()
		err = encodingError[T](codec.MarshalTo(&b.out, &v))
		data = b.out.Bytes()
	} else {
		data, err = encode(with, v)
	}
	m := message(p2p.Standard, data, View{}, dest, tag)
	m.Err = err
	return c.send("SendValue", m)
}

// IsendValue starts a [SendValue] without waiting for it. It has encoded v when it returns, so the program may change v
// at once.
func IsendValue[T any](c *Comm, v T, dest, tag int) (*Request, error) {
	data, err := encode(c.codec(), v)
	m := message(p2p.Standard, data, View{}, dest, tag)
	m.Err = err
	return request(c.core().Start("IsendValue", m))
}

// RecvValue receives a value that was sent with [SendValue], and decodes it with c's [Codec]. It treats ctx as [Recv]
// does. The status counts the bytes of the encoded value.
//
// If the codec cannot decode the message as a T, the message is consumed, and the error is [ErrType]. [Gob] accepts
// many types that differ from the sender's, whereas [Binary] requires the same structure.
func RecvValue[T any](ctx context.Context, c *Comm, source, tag int) (v T, _ Status, _ error) {
	b, with := valueBuffers.Get().(*valueBuffer), c.codec()
	m := message(p2p.Append, b.in[:0], View{}, source, tag)
	m.Grown = b.keep
	s, err := c.core().Transfer(ctx, "RecvValue", m)
	if err != nil || source == ProcNull {
		return v, Status(s), err
	}
	if v, err = decode[T](with, b.in); with != (Binary{}) { // it may have kept them
		b.in = nil
	}
	valueBuffers.Put(b)
	return v, Status(s), fault.Wrap("RecvValue", s.Source, err)
}

// IrecvValue starts a [RecvValue] without waiting for it. If the receive succeeds, it stores the value in *v. Do not
// use *v until the request has completed. The codec runs on whichever goroutine notices that the message has arrived,
// and must not call this package.
func IrecvValue[T any](c *Comm, v *T, source, tag int) (*Request, error) {
	if v == nil {
		return nil, fault.Wrap("IrecvValue", source, errNilPointer)
	}
	m, with := message(p2p.Append, []byte(nil), View{}, source, tag), c.codec()
	m.Grown = func(data []byte) error {
		got, err := decode[T](with, data)
		if err == nil {
			*v = got
		}
		return err
	}
	return request(c.core().Start("IrecvValue", m))
}

// values is a collective of values, as p2p.Comm.Slices is of bytes.
func values[T any](c *Comm, op string, kind libmpi.Kind, src []T, root int) ([]T, error) {
	return valuesUnless(nil, c, op, kind, src, root)
}

// valuesUnless is values on a rank that may have failed already. It takes part all the same, so that the others fail too.
func valuesUnless[T any](cause error, c *Comm, op string, kind libmpi.Kind, src []T, root int) (dst []T, err error) {
	err = cause
	out := make([][]byte, len(src))
	for i := 0; i < len(src) && err == nil; i++ {
		out[i], err = encode(c.codec(), src[i])
	}
	in, err := c.core().Slices(op, kind, nil, out, root, err)
	if err != nil || len(in) == 0 {
		return nil, err
	}
	if kind == libmpi.Bcast && len(src) > 0 {
		return src, nil
	}
	dst = make([]T, len(in))
	for i, data := range in {
		if dst[i], err = decode[T](c.codec(), data); err != nil {
			return nil, fault.Wrap(op, fault.None, err)
		}
	}
	return dst, nil
}

func only[T any](list []T, err error) (v T, _ error) {
	if err == nil {
		v = list[0]
	}
	return v, err
}

// atRoot returns src on the root, and nil elsewhere.
func atRoot[T any](c *Comm, src []T, root int) []T {
	if c.Rank() != root {
		return nil
	}
	return src
}

// BcastValue is like [Bcast], for a Go value that is encoded with c's [Codec]. It returns the root's v on every rank.
// On the other ranks v is ignored. It is collective.
//
// In all the collectives whose names end in Value, every rank of c must run Weft, and c must not be an
// inter-communicator. If a rank cannot encode its value, the call fails on that rank, and on every rank that should
// have got the value.
func BcastValue[T any](c *Comm, v T, root int) (T, error) {
	return only(values(c, "BcastValue", libmpi.Bcast, atRoot(c, []T{v}, root), root))
}

// GatherValue returns the v of every rank on rank root, indexed by rank, and returns nil on the other ranks. It is
// collective, and encodes values as [BcastValue] does.
func GatherValue[T any](c *Comm, v T, root int) ([]T, error) {
	return values(c, "GatherValue", libmpi.Gather, []T{v}, root)
}

// AllgatherValue returns the v of every rank, indexed by rank, on all ranks. It is collective, and encodes values as
// [BcastValue] does.
func AllgatherValue[T any](c *Comm, v T) ([]T, error) {
	return values(c, "AllgatherValue", libmpi.Allgather, []T{v}, 0)
}

// ScatterValue returns, on rank i, the root's src[i]. On the other ranks src is ignored. It is collective, and encodes
// values as [BcastValue] does.
func ScatterValue[T any](c *Comm, src []T, root int) (T, error) {
	return only(values(c, "ScatterValue", libmpi.Scatter, atRoot(c, src, root), root))
}

// AlltoallValue sends src[i] to rank i, and returns the values that the ranks have sent to this one, indexed by rank.
// It is collective, and encodes values as [BcastValue] does.
func AlltoallValue[T any](c *Comm, src []T) ([]T, error) {
	return values(c, "AlltoallValue", libmpi.Alltoall, src, 0)
}

// AllreduceValue combines the v of all ranks, and returns the result on every rank. It is collective, and encodes
// values as [BcastValue] does. The values are combined in rank order, so combine need not be commutative: for three
// ranks, the result is combine(combine(v0, v1), v2).
//
// combine runs only on rank 0, which holds all the values at once. Its arguments are copies, which it may change and
// return. If a rank cannot encode its value, the call fails on all ranks, and the error on rank 0 names that rank.
func AllreduceValue[T any](c *Comm, v T, combine func(a, b T) T) (T, error) {
	const op = "AllreduceValue"
	var cause error
	if combine == nil {
		cause = fault.Invalid("combine is nil")
	}
	all, cause := valuesUnless(cause, c, op, libmpi.Gather, []T{v}, 0)
	for i := 1; i < len(all); i++ {
		all[0] = combine(all[0], all[i])
	}
	if wrapped := (*Error)(nil); errors.As(cause, &wrapped) {
		cause = wrapped.Err
	}
	return only(valuesUnless(cause, c, op, libmpi.Bcast, all[:min(len(all), 1)], 0))
}
