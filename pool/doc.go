// Package pool runs a function over some inputs, on all the cores of an MPI job.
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
// Each rank holds about as many tasks as it has finished in the last 30 ms, so there is no chunk size to choose. When the
// inputs run out, the tasks that wait behind long ones move to the ranks that are idle.
package pool
