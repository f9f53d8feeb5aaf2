package main

import (
	"errors"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// plainCases are patterns of an ordinary MPI program. The baseline plain.c has these, and SendPingPong, Barrier
// and Alltoall too.
var plainCases = []trafficCase{
	{"SendBurst", burst, (*bench).sendBurst},
	{"Halo", together, (*bench).halo},
	{"DoubleAllreduce", together, (*bench).doubleAllreduce},
	// Bcast's root alternates, so each rank sends what it has just received, and that mostly measures the caches.
	collective("FixedBcast", func(c *mpi.Comm, in, _ []int32, n, _ int) error { return mpi.Bcast(c, in[:n], 0) }),
}

const perBurst = 64

// sendBurst has the first rank make perBurst blocking sends, which the other answers with one int.
func (b *bench) sendBurst(tag, ints int) (lane, error) {
	out, in, sends, receives := payload(ints), payload(1), perBurst, 1
	if !b.first {
		out, in, sends, receives = in, out, receives, sends
	}
	return lane{run: b.bounce(
		func() (err error) {
			for i := 0; i < sends && err == nil; i++ {
				err = mpi.Send(b.world, out, b.peer, tag)
			}
			return err
		},
		func() (err error) {
			for i := 0; i < receives && err == nil; i++ {
				_, err = mpi.Recv(b.ctx, b.world, in, b.peer, tag)
			}
			return err
		},
	)}, nil
}

// halo exchanges a message with each neighbour in a ring of the ranks.
func (b *bench) halo(_, ints int) (lane, error) {
	c, out, in := b.world, payload(2*ints), payload(2*ints)
	left, right := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
	return lane{run: func(rounds int) (err error) {
		for round := 0; round < rounds && err == nil; round++ {
			fromLeft, err1 := mpi.Irecv(c, in[:ints], left, 0)
			fromRight, err2 := mpi.Irecv(c, in[ints:], right, 1)
			toRight, err3 := mpi.Isend(c, out[:ints], right, 0)
			toLeft, err4 := mpi.Isend(c, out[ints:], left, 1)
			if err = errors.Join(err1, err2, err3, err4); err == nil {
				err = mpi.WaitAll(b.ctx, fromLeft, fromRight, toRight, toLeft)
			}
		}
		return err
	}}, nil
}

// doubleAllreduce sums float64s. A size that is not a multiple of 8 is rounded up.
func (b *bench) doubleAllreduce(_, ints int) (lane, error) {
	n := (ints + 1) / 2
	in, out := slices.Repeat([]float64{1}, n), slices.Repeat([]float64{1}, n)
	return lane{run: func(rounds int) (err error) {
		for round := 0; round < rounds && err == nil; round++ {
			err = mpi.Allreduce(b.world, in, out, mpi.Sum)
		}
		if err == nil && in[n-1] != float64(b.world.Size()) {
			return errPayload
		}
		return err
	}}, nil
}
