package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// A receive ends with its context, and then loses nothing: a later one gets the message.
func ExampleRecv() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const tag = 0
		if world.Rank() > 0 {
			return mpi.Send(world, []float64{1, 2, 3}, 0, tag)
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		buf := make([]float64, 10)
		for range world.Size() - 1 {
			status, err := mpi.Recv(ctx, world, buf, mpi.AnySource, tag)
			if err != nil {
				return err
			}
			fmt.Println("rank", status.Source, "has sent", buf[:status.Count])
		}
		return nil
	})
}

// Each rank passes a number to the next in a ring, and may compute while that is on its way.
func ExampleRequest() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		out, in := []int{world.Rank()}, []int{0}
		received, errIn := mpi.Irecv(world, in, previous, 0)
		sent, errOut := mpi.Isend(world, out, next, 0)
		if err := errors.Join(errIn, errOut); err != nil {
			return err
		}
		// Neither in nor out may be used until this returns.
		return mpi.WaitAll(ctx, received, sent)
	})
}

func ExampleAllreduce() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		histogram := make([]int, 4)
		histogram[world.Rank()%4]++
		return mpi.Allreduce(world, histogram, histogram, mpi.Sum) // in place
	})
}

func ExampleNewOp() {
	type interval struct{ Low, High float64 }
	hull := mpi.NewOp(func(dst, src []interval) {
		for i := range dst {
			dst[i] = interval{min(dst[i].Low, src[i].Low), max(dst[i].High, src[i].High)}
		}
	}, true)
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		all, err := mpi.AllreduceOne(world, interval{float64(world.Rank()), float64(world.Rank() + 1)}, hull)
		fmt.Println(all)
		return err
	})
}

func ExampleBcastValue() {
	type settings struct {
		Input string
		Steps []int
	}
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		var mine settings
		if world.Rank() == 0 {
			mine = settings{"mesh.dat", []int{10, 100}}
		}
		shared, err := mpi.BcastValue(world, mine, 0)
		fmt.Println(shared.Input)
		return err
	})
}

// The even ranks and the odd ones each get a communicator.
func ExampleComm_Split() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		half, err := world.Split(world.Rank()%2, 0)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "is rank", half.Rank(), "of its half")
		return half.Close()
	})
}

// Each rank has a block of a grid, and sends its last column to the ghost column of its neighbour.
func ExampleView() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		const rows, columns = 100, 50
		line, err := world.Cartesian([]int{world.Size()}, []bool{false}, false)
		if err != nil {
			return err
		}
		left, right, err := line.CartShift(0, 1)
		if err != nil {
			return err
		}
		block := make([]float64, rows*columns)
		last, ghost := mpi.Strided(columns-1, rows, 1, columns), mpi.Strided(0, rows, 1, columns)
		_, err = mpi.SendrecvView(ctx, line, block, last, right, 0, ghost, left, 0)
		return err
	})
}

// The ranks write their parts of one array, one after the other.
func ExampleFile() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		f, err := mpi.OpenFile(world, "result", os.O_CREATE|os.O_WRONLY, nil)
		if err != nil {
			return err
		}
		part := make([]float64, 1000)
		if _, err := mpi.WriteAtAll(f, part, mpi.View{}, int64(world.Rank()*len(part))); err != nil {
			return err
		}
		return f.Close()
	})
}

// The program starts three more copies of itself, and all of them form one communicator.
func ExampleComm_Spawn() {
	mpi.Run(func(_ context.Context, world *mpi.Comm) error {
		others, err := mpi.Parent()
		spawned := others != nil
		if err == nil && !spawned {
			others, err = world.Spawn(0, mpi.Command{Path: os.Args[0], N: 3})
		}
		if err != nil {
			return err
		}
		all, err := others.Merge(spawned)
		fmt.Println("rank", all.Rank(), "of", all.Size())
		return err
	})
}

// A death fails the barrier, and the survivors go on by themselves.
func ExampleComm_Shrink() {
	mpi.Run(func(_ context.Context, c *mpi.Comm) error {
		ok, err := c.Agree(c.Barrier() == nil)
		if !ok || errors.Is(err, mpi.ErrPeerLost) {
			c, err = c.Shrink()
		}
		fmt.Println(c.Size(), "ranks go on")
		return err
	})
}
