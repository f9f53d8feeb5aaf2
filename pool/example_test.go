package pool_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pool"
)

// Every rank runs the loop. Only rank 0 supplies the inputs and gets the results, which come in the inputs' order.
func ExampleMap() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		square := func(_ context.Context, n int) (int, error) { return n * n, nil }
		for r, err := range pool.Map(ctx, world, slices.Values([]int{1, 2, 3}), square) {
			if err != nil { // the whole map has failed
				return err
			}
			fmt.Println(r.In, "squared is", r.Out)
		}
		return nil
	}, mpi.ShareCores())
	// On two ranks, it prints:
	// 1 squared is 1
	// 2 squared is 4
	// 3 squared is 9
}

// One task fails, and the others go on.
func ExampleTaskError() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		parse := func(_ context.Context, text string) (int, error) { return strconv.Atoi(text) }
		for r, err := range pool.Map(ctx, world, slices.Values([]string{"1", "two", "3"}), parse) {
			if err != nil {
				return err
			}
			if failure := (*pool.TaskError)(nil); errors.As(r.Err, &failure) {
				fmt.Println("input", r.Index, "has failed:", failure.Err)
			} else {
				fmt.Println("input", r.Index, "is", r.Out)
			}
		}
		return nil
	})
	// On two ranks, it prints:
	// input 0 is 1
	// input 1 has failed: strconv.Atoi: parsing "two": invalid syntax
	// input 2 is 3
}

// The ranks search an endless sequence. Leaving the loop on rank 0 stops all of them.
func ExampleUnordered() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		numbers := func(yield func(int) bool) {
			n := 0
			for yield(n) {
				n++
			}
		}
		isRoot := func(_ context.Context, n int) (bool, error) { return n*n == 1369, nil }
		for r, err := range pool.Map(ctx, world, numbers, isRoot, pool.Unordered()) {
			if err != nil {
				return err
			}
			if r.Out {
				fmt.Println("found", r.In)
				break
			}
		}
		return nil
	})
	// On two ranks, it prints:
	// found 37
}

// A long run reports its progress on standard error, and in a fault-tolerant job it survives the loss of a rank.
func ExampleRetry() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		files := []string{"north.dat", "south.dat"}
		process := func(_ context.Context, name string) (int, error) { return len(name), nil } // safe to run twice
		for r, err := range pool.Map(ctx, world, slices.Values(files), process, pool.Retry(2), pool.Progress(len(files))) {
			if err != nil {
				return err
			}
			if errors.Is(r.Err, mpi.ErrPeerLost) {
				fmt.Println(r.In, "was lost three times")
			} else {
				fmt.Println(r.In, r.Out, r.Err)
			}
		}
		return nil
	})
	// On two ranks, it prints:
	// north.dat 9 <nil>
	// south.dat 9 <nil>
}
