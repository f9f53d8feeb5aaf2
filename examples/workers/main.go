// Command workers needs no launcher: it starts its own ranks, and has package pool spread tasks over them. Each task
// counts the primes in one range.
//
//	go run . -workers 3 -below 10000000
package main

import (
	"context"
	"flag"
	"fmt"
	"math/big"
	"os"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pool"
)

var (
	workers = flag.Int("workers", 2, "the number of ranks to start")
	below   = flag.Int64("below", 1_000_000, "the number up to which to count primes")
)

const span = 1000 // of one task

func starts(yield func(int64) bool) {
	for start := int64(0); start < *below; start += span {
		if !yield(start) {
			return
		}
	}
}

func countPrimes(_ context.Context, start int64) (count int, _ error) {
	for n := start; n < min(start+span, *below); n++ {
		if big.NewInt(n).ProbablyPrime(0) { // which is exact in this range
			count++
		}
	}
	return count, nil
}

// everyone returns a communicator of the first ranks and their workers, in that order. It starts the workers, unless
// this is one.
func everyone(world *mpi.Comm) (*mpi.Comm, error) {
	parent, err := mpi.Parent()
	if err != nil {
		return nil, err
	}
	if parent != nil {
		return parent.Merge(true)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	children, err := world.Spawn(0, mpi.Command{Path: self, Args: os.Args[1:], N: *workers})
	if err != nil {
		return nil, err
	}
	return children.Merge(false)
}

func main() {
	flag.Parse()
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		all, err := everyone(world)
		if err != nil {
			return err
		}
		primes := 0
		for r, err := range pool.Map(ctx, all, starts, countPrimes) {
			if err != nil {
				return err
			}
			primes += r.Out
		}
		if all.Rank() == 0 {
			fmt.Printf("%d processes have found %d primes below %d\n", all.Size(), primes, *below)
		}
		return nil
	})
}
