// Command churn moves long messages between two ranks from buffers that are always new, while Go releases the old
// ones. It is also a library for host.c, which has initialised MPI before it loads Go.
package main

import "C"

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/heap"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

func churn(ctx context.Context, world *mpi.Comm) error {
	peer := 1 - world.Rank()
	for step := 1; step <= 30; step++ {
		fresh := func() []int { return slices.Repeat([]int{step}, 1<<(14+step%4)) }
		sent := check.Must(mpi.Isend(world, fresh(), peer, 0))
		check.Must(mpi.Recv(ctx, world, fresh(), peer, 0))
		check.Must(sent.Wait(ctx))
		check.Must(0, check.Must(rma.Create(world, fresh())).Close())
		debug.FreeOSMemory()
	}
	protection, _ := heap.InForce()
	fmt.Println("protection:", protection)
	return nil
}

//export Churn
func Churn() {
	check.Must(0, churn(context.Background(), check.Must(mpi.Init())))
	check.Must(0, mpi.Finalize())
}

func main() { mpi.Run(churn) }
