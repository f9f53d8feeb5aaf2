package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

func encoded[T any](c *Comm, v T, dest, tag int) *p2p.Message {
	data, err := encode(c, v)
	m := message(p2p.Standard, data, View{}, dest, tag)
	m.Err = err
	return m
}

// SendValue sends a Go value of any type, as one message of bytes from c's [Codec].
func SendValue[T any](c *Comm, v T, dest, tag int) error {
	return c.send("SendValue", encoded(c, v, dest, tag))
}

// IsendValue starts a [SendValue]. v has been encoded when it returns.
func IsendValue[T any](c *Comm, v T, dest, tag int) (*Request, error) {
	return request(c.core().Start("IsendValue", encoded(c, v, dest, tag)))
}

// RecvValue receives what [SendValue] sent, and treats ctx as [Recv] does. The status counts bytes. A message
// that is not a T is consumed, and gives [ErrType].
func RecvValue[T any](ctx context.Context, c *Comm, source, tag int) (v T, _ Status, _ error) {
	var data []byte
	s, err := c.core().Transfer(ctx, "RecvValue", appending(&data, source, tag))
	if err != nil || source == ProcNull {
		return v, Status(s), err
	}
	v, err = decode[T](c, data)
	return v, Status(s), fault.Wrap("RecvValue", s.Source, err)
}

// values is a collective of values, as p2p.Comm.Slices is of bytes.
func values[T any](c *Comm, op string, kind libmpi.Kind, src []T, root int) (dst []T, err error) {
	out := make([][]byte, len(src))
	for i := 0; i < len(src) && err == nil; i++ {
		out[i], err = encode(c, src[i])
	}
	in, err := c.core().Slices(op, kind, 1, out, root, err)
	if err != nil || len(in) == 0 {
		return nil, err
	}
	if kind == libmpi.Bcast && len(src) > 0 {
		return src, nil
	}
	dst = make([]T, len(in))
	for i, data := range in {
		if dst[i], err = decode[T](c, data); err != nil {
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

// BcastValue returns root's v, a Go value of any type, on every rank. If a rank cannot encode its value, this
// and the collectives like it fail there, and on every rank that was to get the value.
func BcastValue[T any](c *Comm, v T, root int) (T, error) {
	return only(values(c, "BcastValue", libmpi.Bcast, atRoot(c, []T{v}, root), root))
}

// GatherValue returns every rank's v on root, and nil elsewhere.
func GatherValue[T any](c *Comm, v T, root int) ([]T, error) {
	return values(c, "GatherValue", libmpi.Gather, []T{v}, root)
}

// AllgatherValue returns every rank's v.
func AllgatherValue[T any](c *Comm, v T) ([]T, error) {
	return values(c, "AllgatherValue", libmpi.Allgather, []T{v}, 0)
}

// ScatterValue returns, on rank i, element i of root's src.
func ScatterValue[T any](c *Comm, src []T, root int) (T, error) {
	return only(values(c, "ScatterValue", libmpi.Scatter, atRoot(c, src, root), root))
}
