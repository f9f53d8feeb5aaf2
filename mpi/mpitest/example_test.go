package mpitest_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// testRanksShareADirectory runs on two ranks, in check mode, and counts as hung after 30 seconds.
func testRanksShareADirectory(t *testing.T) {
	dir := mpitest.TempDir(t) // the same in this process and in all its ranks
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if err := os.WriteFile(fmt.Sprint(dir, "/part", world.Rank()), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := world.Barrier(); err != nil {
			t.Fatal(err)
		}
		if files, err := os.ReadDir(dir); err != nil || len(files) != world.Size() {
			t.Errorf("got %d files, %v; want %d", len(files), err, world.Size())
		}
	}, mpitest.Check(), mpitest.Timeout(30*time.Second))
}

func Example() {
	// In your own package, start the function's name with "Test", and run a plain "go test".
	_ = testRanksShareADirectory
}
