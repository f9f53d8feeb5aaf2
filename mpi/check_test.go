package mpi_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// The other suites show that correct programs get no report. These are the mistakes.

var checked = mpitest.Env("WEFT_CHECK=on")

// here returns the file and line of its call.
func here() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", file, line)
}

func pick[T any](odd bool, ifOdd, otherwise T) T {
	if odd {
		return ifOdd
	}
	return otherwise
}

func addInts(dst, src []int) { dst[0] += src[0] }

func maxInts(dst, src []int) { dst[0] = max(dst[0], src[0]) }

func add[T mpi.Number](dst, src []T) { dst[0] += src[0] }

// addEverywhere returns one operation, for which the compiler makes several functions.
func addEverywhere[T mpi.Number](rank int) mpi.Op[T] {
	switch rank {
	case 0:
		return mpi.NewOp(add[T], true)
	case 1:
		return mpi.NewOp(func(dst, src []T) { add(dst, src) }, true)
	}
	return mpi.NewOp(add[T], true)
}

// disagreements are collectives in which the odd rank, of three, differs from the others.
var disagreements = []struct {
	name    string
	call    func(c *mpi.Comm, odd bool) error
	phrases []string
}{
	{"types", func(c *mpi.Comm, odd bool) error {
		if odd {
			return mpi.Allreduce(c, []float64{0}, []float64{1}, mpi.Sum)
		}
		return mpi.Allreduce(c, []int{0}, []int{1}, mpi.Sum)
	}, []string{"element types differ", "1 × float64, Sum", "1 × int, Sum"}},
	{"bytes in a reduction", func(c *mpi.Comm, odd bool) error {
		if odd {
			return check.Err(mpi.AllreduceOne(c, byte(1), mpi.Max))
		}
		return check.Err(mpi.AllreduceOne(c, int8(1), mpi.Max))
	}, []string{"element types differ", "mpi.AllreduceOne at"}},
	{"operations", func(c *mpi.Comm, odd bool) error {
		return mpi.Allreduce(c, []int{0}, []int{1}, pick[mpi.Op[int]](odd, mpi.Max, mpi.Sum))
	}, []string{"operations differ", "Sum", "Max"}},
	{"functions", func(c *mpi.Comm, odd bool) error {
		return mpi.Scan(c, []int{0}, []int{1}, mpi.NewOp(pick(odd, maxInts, addInts), true))
	}, []string{"operations differ", "mpi_test.addInts", "mpi_test.maxInts"}},
	{"roots", func(c *mpi.Comm, odd bool) error {
		return mpi.Bcast(c, []int{0}, pick(odd, 1, 0))
	}, []string{"roots differ", "root 0", "root 1"}},
	{"lengths", func(c *mpi.Comm, odd bool) error {
		return mpi.Bcast(c, make([]int, pick(odd, 3, 2)), 0)
	}, []string{"lengths differ", "3 × int", "2 × int"}},
	{"an empty slice", func(c *mpi.Comm, odd bool) error {
		return mpi.Gather(c, make([]int, pick(odd, 0, 3)), make([]int, pick(odd, 0, 1)), 0)
	}, []string{"lengths differ", "0 × int"}},
	{"collectives", func(c *mpi.Comm, odd bool) error {
		if odd {
			return c.Barrier()
		}
		return mpi.Bcast(c, []int{0}, 0)
	}, []string{"different collectives", "mpi.Comm.Barrier at", "mpi.Bcast at"}},
	{"blocking and not", func(c *mpi.Comm, odd bool) error {
		if odd {
			return await(c.Ibarrier())
		}
		return c.Barrier()
	}, []string{"different collectives", "mpi.Comm.Ibarrier at"}},
	{"Dup and Split", func(c *mpi.Comm, odd bool) error {
		if odd {
			return check.Err(c.Dup())
		}
		return check.Err(c.Split(0, 0))
	}, []string{"different collectives", "mpi.Comm.Dup at"}},
	{"the dimensions of a grid", func(c *mpi.Comm, odd bool) error {
		return check.Err(c.Cartesian(pick(odd, []int{1, 3}, []int{3, 1}), nil, false))
	}, []string{"arguments differ", "dims [1 3]", "dims [3 1]"}},
	{"its periods", func(c *mpi.Comm, odd bool) error {
		return check.Err(c.Cartesian([]int{3}, pick(odd, []bool{true}, pick(c.Rank() == 0, nil, []bool{false})), false))
	}, []string{"arguments differ", "periodic [true]", "periodic [false]"}},
	{"a subgrid", func(c *mpi.Comm, odd bool) error {
		return check.Err(check.Must(c.Cartesian([]int{3, 1}, nil, false)).CartSub(true, odd))
	}, []string{"arguments differ", "keep [true true]", "keep [true false]"}},
	{"an edge that its destination leaves out", func(c *mpi.Comm, odd bool) error {
		return check.Err(c.DistGraphAdjacent(pick(odd, nil, []int{(c.Rank() + 2) % 3}), []int{(c.Rank() + 1) % 3}, false))
	}, []string{"ends of an edge differ", "as a destination once", "as a source 0 times"}},
	{"an edge that its source lists twice", func(c *mpi.Comm, odd bool) error {
		next := (c.Rank() + 1) % 3
		return check.Err(c.DistGraphAdjacent([]int{(c.Rank() + 2) % 3}, pick(odd, []int{next, next}, []int{next}), false))
	}, []string{"ends of an edge differ", "as a destination 2 times", "as a source once"}},
	{"non-blocking", func(c *mpi.Comm, odd bool) error {
		return await(mpi.Ireduce(c, []int{0}, []int{1}, pick[mpi.Op[int]](odd, mpi.Min, mpi.Sum), 0))
	}, []string{"operations differ", "mpi.Ireduce at"}},
	{"one block", func(c *mpi.Comm, odd bool) error {
		return mpi.Gatherv(c, make([]int, 3), mpi.Blocks{Counts: []int{1, 1, 1}}, make([]int, pick(odd, 2, 1)), 0)
	}, []string{"lengths of a block differ", "sends 2 × int", "expects 1 × int"}},
	{"counts", func(c *mpi.Comm, odd bool) error {
		counts := pick(odd, []int{2, 0, 1}, []int{1, 1, 1})
		return mpi.ReduceScatterv(c, make([]int, counts[c.Rank()]), make([]int, 3), counts, mpi.Sum)
	}, []string{"counts differ"}},
	{"slices", func(c *mpi.Comm, odd bool) error {
		if odd {
			return check.Err(mpi.AllgatherSlices(c, []float64{1}))
		}
		return check.Err(mpi.AllgatherSlices(c, []int{1, 2}))
	}, []string{"element types differ", "mpi.AllgatherSlices at"}},
	{"the root of a value", func(c *mpi.Comm, odd bool) error {
		return check.Err(mpi.BcastValue(c, "text", pick(odd, 1, 0)))
	}, []string{"roots differ"}},
}

func TestCheckFailsEveryRankOfACollectiveOnWhichOneDisagrees(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for _, c := range []*mpi.Comm{world, check.Must(world.Split(0, -world.Rank()))} {
			for _, d := range disagreements {
				for odd := 1; odd < 3; odd++ {
					check.Is(t, d.call(c, c.Rank() == odd), mpi.ErrMismatch, append(d.phrases, "check_test.go:")...)
				}
				check.OK(t, d.call(c, false))
			}
		}

		dst, at := []int{7}, ""
		var err error
		if world.Rank() == 0 {
			at, err = here(), mpi.Allreduce(world, dst, []int{1}, mpi.Max)
		} else {
			at, err = here(), mpi.Allreduce(world, dst, []int{1}, mpi.Sum)
		}
		lines := check.Must(mpi.AllgatherValue(world, at))
		check.Is(t, err, mpi.ErrMismatch, "rank 0: mpi.Allreduce at "+lines[0], lines[1])
		check.Equal(t, "dst after the error", dst[0], 7)

		half := check.Must(world.Split(min(world.Rank(), 1), 0))
		inter := check.Must(half.Intercomm(0, world, 1-min(world.Rank(), 1), 0))
		root := pick(world.Rank() == 0, mpi.Root, 0)
		check.Is(t, mpi.Bcast(inter, make([]int, 1+world.Rank()/2), root), mpi.ErrMismatch, "lengths differ")
		check.Is(t, mpi.Bcast(inter, []int{0}, 0), mpi.ErrMismatch, "roots differ")
		check.OK(t, mpi.Bcast(inter, []int{0}, root), mpi.Bcast(inter, []int{0}, []int{0, mpi.Root, mpi.ProcNull}[world.Rank()]))

		// These all match.
		type celsius float64
		check.OK(t, []func() error{
			func() error { return mpi.Bcast(world, make([]byte, 16), 1) },
			func() error { return mpi.Bcast(world, make([]celsius, 2), 1) },
			func() error { return mpi.Bcast(world, make([]struct{ X, Y float64 }, 1), 1) },
		}[world.Rank()]())
		check.OK(t, mpi.Allreduce(world, []int{0}, []int{1}, addEverywhere[int](world.Rank())))
		// Bytes in between do not hide a difference.
		check.Is(t, []func() error{
			func() error { return mpi.Bcast(world, make([]int, 1), 1) },
			func() error { return mpi.Bcast(world, make([]byte, 8), 1) },
			func() error { return mpi.Bcast(world, make([]float64, 1), 1) },
		}[world.Rank()](), mpi.ErrMismatch, "element types differ")
	}, checked)
}

func TestCheckFindsMistakesInMessages(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		crowded := check.Must(world.Dup())
		crowd(t, crowded)
		for _, c := range []*mpi.Comm{world, crowded} {
			findsWrongTypes(t, c)
			findsBuffersInUse(t, c)
		}
	}, checked)
}

func findsWrongTypes(t *testing.T, c *mpi.Comm) {
	type pair struct {
		A int32
		B float32
	}
	type swapped struct {
		B float32
		A int32
	}
	ctx := t.Context()
	for _, n := range []int{1, rendezvous} {
		at := ""
		for tag := 0; tag < 5 && c.Rank() == 0; tag++ {
			var err error
			at, err = here(), mpi.Send(c, make([]float64, n), 1, tag)
			check.OK(t, err)
		}
		if c.Rank() == 0 {
			check.OK(t, mpi.Send(c, make([]byte, 8*n), 1, 0), mpi.Send(c, make([]pair, n), 1, 0), mpi.SendValue(c, at, 1, 0))
			continue
		}
		ints := make([]int, n)
		own, first := here(), check.Err(mpi.Recv(ctx, c, ints, 0, 0))
		check.Is(t, await(mpi.Irecv(c, ints, mpi.AnySource, mpi.AnyTag)), mpi.ErrType, "tag 1", "mpi.Irecv at")
		_, _, err := mpi.RecvAppend(ctx, c, []float32{}, 0, 2)
		check.Is(t, err, mpi.ErrType, "into float32")
		check.OK(t, check.Err(mpi.Recv(ctx, c, make([]byte, 8*n), 0, 3)), check.Err(mpi.Recv(ctx, c, make([][1]float64, n), 0, 4)))
		check.OK(t, check.Err(mpi.Recv(ctx, c, ints, 0, 0)))
		check.Is(t, check.Err(mpi.Recv(ctx, c, make([]swapped, n), 0, 0)), mpi.ErrType, "pair", "swapped")
		at, _, err = mpi.RecvValue[string](ctx, c, 0, 0)
		check.OK(t, err)
		check.Is(t, first, mpi.ErrType, fmt.Sprintf("rank 0: mpi.Send at %s, with %d × float64", at, n), "rank 1: mpi.Recv at "+own+", into int")
	}

	// A short message overtakes a long one with the same tag, and a receive between them is withdrawn.
	if c.Rank() == 0 {
		check.OK(t, c.Barrier())
		long := check.Must(mpi.Isend(c, make([]float64, rendezvous), 1, 0))
		check.OK(t, mpi.Send(c, []int{1}, 1, 0), mpi.Send(c, []int{1}, 1, 0), check.Err(long.Wait(ctx)))
		return
	}
	long, withdrawn := check.Must(mpi.Irecv(c, make([]float64, rendezvous), 0, 0)), check.Must(mpi.Irecv(c, []int32{0}, 0, 0))
	right, wrong := check.Must(mpi.Irecv(c, []int{0}, 0, 0)), check.Must(mpi.Irecv(c, []uint64{0}, 0, 0))
	check.OK(t, withdrawn.Cancel())
	check.Is(t, check.Err(withdrawn.Wait(ctx)), context.Canceled)
	check.OK(t, c.Barrier())
	check.Is(t, check.Err(wrong.Wait(ctx)), mpi.ErrType, "into uint64")
	check.OK(t, mpi.WaitAll(ctx, right, long))
}

func findsBuffersInUse(t *testing.T, c *mpi.Comm) {
	ctx, peer := t.Context(), 1-c.Rank()
	buf := make([]int, 8)
	at, pending := here(), check.Must(mpi.Irecv(c, buf[:4], peer, 0))
	for _, err := range []error{
		check.Err(mpi.Irecv(c, buf[3:], peer, 1)), check.Err(mpi.IrecvView(c, buf, mpi.Strided(1, 2, 1, 4), peer, 1)),
		mpi.Send(c, buf[:1], peer, 1), mpi.Allreduce(c, buf[2:3], []int{1}, mpi.Sum),
	} {
		check.Is(t, err, mpi.ErrInvalid, "overlaps", "mpi.Irecv at "+at)
	}
	even, odd := check.Must(mpi.IrecvView(c, buf, mpi.Strided(4, 2, 1, 2), peer, 1)), check.Must(mpi.IrecvView(c, buf, mpi.Strided(5, 2, 1, 2), peer, 1))
	check.OK(t, mpi.Send(c, []int{1}, peer, 0), mpi.Send(c, []int{2, 4}, peer, 1), mpi.Send(c, []int{3, 5}, peer, 1), mpi.WaitAll(ctx, pending, even, odd))
	check.Equal(t, "the buffer", buf, []int{1, 0, 0, 0, 2, 3, 4, 5})
	if race.Enabled {
		return // the detector would report what follows
	}

	blocked := check.Blocks(t, func() error { return check.Err(mpi.Recv(ctx, c, buf, c.Rank(), 0)) })
	check.Is(t, check.Err(mpi.Recv(ctx, c, buf[7:], peer, 0)), mpi.ErrInvalid, "overlaps", "mpi.Recv at")
	check.OK(t, mpi.Send(c, []int{}, c.Rank(), 0), blocked())

	for _, n := range []int{1, rendezvous} {
		out := make([]int32, n)
		at, sent := here(), check.Must(mpi.Isend(c, out, peer, 0))
		out[n-1]++
		check.OK(t, check.Err(mpi.Recv(ctx, c, make([]int32, n), peer, 0)))
		check.Is(t, check.Err(sent.Wait(ctx)), mpi.ErrInvalid, "send buffer was changed", "mpi.Isend at "+at)
		reduced := check.Must(mpi.Iallreduce(c, make([]int32, n), out, mpi.Sum))
		out[0]++
		check.Is(t, mpi.WaitAll(ctx, reduced), mpi.ErrInvalid, "send buffer was changed", "mpi.Iallreduce at")
	}
	column := check.Must(mpi.IsendView(c, buf, mpi.Strided(0, 4, 1, 2), peer, 0))
	buf[1]++ // the request does not own it
	check.OK(t, check.Err(mpi.Recv(ctx, c, make([]int, 4), peer, 0)), check.Err(column.Wait(ctx)))
}
