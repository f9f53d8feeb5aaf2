package mpi

import (
	"os"
	"syscall"

	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// StopOn makes each of the signals a request that the job stop, which the program finds with [ShouldStop] or
// [Stopping]. Such a signal no longer ends the process. It ends no context either, so no operation in progress fails.
// This holds from [Init] until the process exits, however often the signal comes.
//
// With no arguments, the signals are SIGTERM and SIGUSR2, which suit most jobs. Ask the scheduler for SIGUSR2 as its
// warning, as with sbatch --signal=USR2@120. Open MPI's launcher kills its ranks within a second of passing SIGTERM on,
// and SIGUSR1 is also the watchdog's signal. MPICH's launcher does not survive SIGUSR2, so send it SIGTERM.
// docs/cluster.md lists what each launcher does.
//
// Init fails with [ErrInvalid] for a signal that cannot be caught, that reports a fault, or that a process gets in the
// ordinary course of running, such as SIGKILL, SIGSEGV or SIGURG.
func StopOn(signals ...os.Signal) Option {
	if len(signals) == 0 {
		signals = []os.Signal{syscall.SIGTERM, syscall.SIGUSR2}
	}
	return func(s *settings) { s.stopOn = append(s.stopOn, signals...) }
}

// Stopping returns a channel that is closed once this rank has had one of the signals of [StopOn]. Other ranks may have
// it later or never, so use [ShouldStop] to leave a loop in which the ranks communicate.
func Stopping() <-chan struct{} { return job.Stopping() }

// ShouldStop reports whether any rank of c has had one of the signals of [StopOn]. It is collective, and gives every
// rank the same answer, so all of them leave a loop at the same step. Once true, it stays true. It is always false if
// no rank has passed that option.
//
// It costs an [Allreduce] of one byte. On an inter-communicator it costs two, and covers both groups.
func ShouldStop(c *Comm) (bool, error) {
	stop := false
	select {
	case <-Stopping():
		stop = true
	default:
	}
	// A round on an inter-communicator tells of the other group alone. The second brings this group's answer back.
	for range 1 + min(c.RemoteSize(), 1) {
		buf := []bool{false, stop}
		if err := c.core().Run("ShouldStop", reduction(&p2p.Call{}, libmpi.Allreduce, buf[:1], buf[1:], nil, Or, 0)); err != nil {
			return false, err
		}
		stop = stop || buf[0]
	}
	return stop, nil
}
