// Package pool runs a function on many inputs in parallel, on all the cores of an MPI job. Rank 0 hands out the inputs
// and collects the results, and all ranks compute.
//
//	package main
//
//	import (
//		"context"
//		"fmt"
//		"slices"
//		"strings"
//
//		"github.com/weft-hpc/weft/mpi"
//		"github.com/weft-hpc/weft/pool"
//	)
//
//	func shout(_ context.Context, word string) (string, error) { return strings.ToUpper(word), nil }
//
//	func main() {
//		mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
//			for r, err := range pool.Map(ctx, world, slices.Values([]string{"warp", "weft"}), shout) {
//				if err != nil {
//					return err
//				}
//				fmt.Println(r.In, r.Out, r.Err)
//			}
//			return nil
//		}, mpi.ShareCores())
//	}
//
// The same program runs without a launcher, as a job of one rank.
//
// One call of the function is a task. There is no chunk size to choose: each rank is given about as many tasks at a
// time as it has finished in the last 30 ms. When the inputs run out, tasks that are queued behind long ones are moved
// to the ranks that are idle.
package pool
