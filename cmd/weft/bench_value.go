package main

import (
	"errors"

	"github.com/weft-hpc/weft/mpi"
)

// valueCases send a small struct back and forth, as tests/baseline/values.py does a dictionary. Its size is fixed.
var valueCases = []trafficCase{
	{"GobPingPong", bounce, valuePingPong(mpi.Gob{})},
	{"BinaryPingPong", bounce, valuePingPong(mpi.Binary{})},
}

type sample struct {
	ID     int
	Name   string
	Values []float64
}

func valuePingPong(codec mpi.Codec) func(b *bench, _, _ int) (lane, error) {
	return func(b *bench, _, _ int) (lane, error) {
		c, err := b.world.Dup()
		out := sample{7, "seven", []float64{1, 2, 3}}
		return lane{b.bounce(
			func() error { return mpi.SendValue(c, out, b.peer, 0) },
			func() error {
				in, _, err := mpi.RecvValue[sample](b.ctx, c, b.peer, 0)
				if err == nil && in.Name != out.Name {
					return errPayload
				}
				return err
			},
		), []closer{c}}, errors.Join(err, c.SetCodec(codec))
	}
}
