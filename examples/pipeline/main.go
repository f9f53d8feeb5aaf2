// Command pipeline has every rank stream squares to rank 0, which adds them up.
package main

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

func main() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		mesh, err := rma.NewMesh(world)
		if err != nil {
			return err
		}
		const results = 1 // the channel's id
		if world.Rank() > 0 {
			out, err := rma.NewSender[int](mesh, 0, results)
			if err != nil {
				return err
			}
			for i := 0; i < 1000 && err == nil; i++ {
				err = out.Send(ctx, []int{i * i})
			}
			return out.CloseWithError(err) // rank 0 gets err, or the clean end if that is nil
		}
		var workers []int
		for rank := 1; rank < world.Size(); rank++ {
			workers = append(workers, rank)
		}
		in, err := rma.NewInboxFrom[int](mesh, results, workers)
		if err != nil {
			return err
		}
		sum := 0
		for msg, err := range in.All(ctx) {
			if err != nil {
				return err
			}
			sum += msg.Data[0]
		}
		fmt.Println("sum:", sum)
		return nil
	})
}
