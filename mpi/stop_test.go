package mpi_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestStopOnRefusesSignalsThatCannotWork(t *testing.T) {
	for s, why := range map[os.Signal]string{
		os.Kill:             "signal 9 (killed) cannot ask a job to stop: no process can catch it",
		syscall.SIGSEGV:     "reports a fault",
		syscall.SIGURG:      "Go's runtime",
		syscall.SIGCHLD:     "child process",
		syscall.Signal(0):   "no such signal",
		syscall.Signal(100): "no such signal",
		nil:                 "<nil> is not a signal",
	} {
		check.Is(t, check.Err(mpi.Init(mpi.StopOn(syscall.SIGTERM), mpi.StopOn(s))), mpi.ErrInvalid, "StopOn", why)
	}
}

func TestShouldStopAndPrintfInOrderNameThemselvesInErrors(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		check.Equal(t, "ShouldStop without StopOn", check.Must(mpi.ShouldStop(world)), false)

		closed := check.Must(world.Dup())
		check.OK(t, closed.Close())
		for c, cause := range map[*mpi.Comm]error{nil: nil, closed: mpi.ErrClosed} {
			check.Is(t, check.Err(mpi.ShouldStop(c)), cause, "ShouldStop")
			check.Is(t, mpi.PrintfInOrder(c, "lost"), cause, "PrintfInOrder")
		}
		inter := check.Must(mpi.Self().Intercomm(0, world, 1-world.Rank(), 0))
		check.Is(t, mpi.PrintfInOrder(inter, "lost"), mpi.ErrInvalid, "inter-communicator")

		stdout := os.Stdout
		os.Stdout = check.Must(os.OpenFile("/dev/full", os.O_WRONLY, 0))
		err := mpi.PrintfInOrder(world, "lost")
		os.Stdout = stdout
		check.Is(t, err, nil, "PrintfInOrder", "no space left")
	})
}
