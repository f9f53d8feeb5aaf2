package mpitest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/watch"
	"github.com/weft-hpc/weft/mpi"
)

func rankFile(dir string, rank int, kind string) string {
	return filepath.Join(dir, fmt.Sprintf("rank-%d.%s", rank, kind))
}

// runRank is one rank's side of Run. It does not return.
func runRank(t *testing.T, body func(*testing.T, *mpi.Comm)) {
	dir := os.Getenv(dirVariable)
	timeout, err := time.ParseDuration(os.Getenv(timeoutVariable))
	if err := errors.Join(err, recordFindings(dir)); err != nil {
		t.Fatal(err)
	}
	world, err := mpi.Init()
	if err != nil {
		t.Fatal(err)
	}
	if err := capture(rankFile(dir, world.Rank(), "log")); err != nil {
		t.Fatal(err)
	}
	r := newReferee(t, dir, world.Rank(), world.Size(), timeout)
	watch.Endless(t.Context())

	verdict := passed
	// The subtest ends when body's own parallel subtests and clean-ups have.
	t.Run(fmt.Sprint("rank ", world.Rank()), func(t *testing.T) {
		defer func() {
			if t.Skipped() {
				verdict = skipped
			}
		}()
		watch.Endless(t.Context())
		body(t, world)
	})
	if t.Failed() {
		verdict = failed
	}
	r.conclude(verdict)
	if mpi.Self() != nil { // unless body has finalized
		if err := mpi.Finalize(); err != nil {
			fmt.Println(err)
			r.conclude(failed)
		}
	}
	t.SkipNow() // the rest of the test is for the process that started the job
}

// capture sends all of the process's output to a file, where the launcher cannot mix or lose it.
func capture(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(syscall.Dup3(int(f.Fd()), 1, 0), syscall.Dup3(int(f.Fd()), 2, 0), f.Close())
}
