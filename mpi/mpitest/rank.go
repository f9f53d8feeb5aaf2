package mpitest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/mpi"
)

// straggle is how long a rank that has failed or hung gives the others to report, before it ends the job.
const straggle = time.Second

func rankFile(dir string, rank int, kind string) string {
	return filepath.Join(dir, fmt.Sprintf("rank-%d.%s", rank, kind))
}

// runRank is one rank's side of Run. It does not return.
func runRank(t *testing.T, body func(*testing.T, *mpi.Comm)) {
	dir := os.Getenv(dirVariable)
	timeout, err := time.ParseDuration(os.Getenv(timeoutVariable))
	if err != nil {
		t.Fatal(err)
	}
	world, err := mpi.Init()
	if err != nil {
		t.Fatal(err)
	}
	if err := capture(rankFile(dir, world.Rank(), "log")); err != nil {
		t.Fatal(err)
	}

	var mu sync.Mutex // held for good by the first verdict that ends the job
	report := func(verdict string) {
		mu.Lock()
		if verdict == hung {
			fmt.Printf("still running after %v:\n\n", timeout)
			_ = pprof.Lookup("goroutine").WriteTo(os.Stdout, 2) // the verdict stands without it
		}
		err := os.WriteFile(rankFile(dir, world.Rank(), "verdict"), []byte(verdict), 0o600)
		if err != nil {
			fmt.Println(err)
		}
		if err != nil || verdict == failed || verdict == hung {
			time.Sleep(straggle)
			job.Abort(1)
		}
		mu.Unlock()
	}
	time.AfterFunc(timeout, func() { report(hung) })

	verdict := passed
	// The subtest ends when body's own parallel subtests and clean-ups have.
	if !t.Run(fmt.Sprint("rank ", world.Rank()), func(t *testing.T) {
		defer func() {
			if t.Skipped() {
				verdict = skipped
			}
		}()
		body(t, world)
	}) {
		report(failed)
	}
	report(verdict)
	if mpi.Self() != nil { // unless body has finalized
		if err := mpi.Finalize(); err != nil {
			fmt.Println(err)
			report(failed)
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
