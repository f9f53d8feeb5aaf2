package mpi

import (
	"os"
	"syscall"

	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// StopOn lets a job stop cleanly when it gets a signal. The given signals no longer end the process. Weft records them
// instead, and the program asks with [ShouldStop] or [Stopping]. No context is cancelled, so no operation in progress
// fails. This holds from [Init] until the process exits, however often a signal arrives.
//
// With no arguments, the signals are SIGTERM and SIGUSR2, which suit most jobs. Ask the batch scheduler to send SIGUSR2
// as its warning, as with sbatch --signal=USR2@120. SIGTERM leaves little time under Open MPI, whose launcher kills the
// ranks within a second of forwarding it. SIGUSR1 is a poor choice, because Weft's watchdog for hung jobs uses it too.
// MPICH's launcher does not survive SIGUSR2, so send that launcher SIGTERM. docs/cluster.md lists what each launcher
// does.
//
// Init fails with [ErrInvalid] for a signal that cannot be caught, such as SIGKILL; that reports a fault, such as
// SIGSEGV; or that a process gets during normal operation, such as SIGURG.
func StopOn(signals ...os.Signal) Option {
	if len(signals) == 0 {
		signals = []os.Signal{syscall.SIGTERM, syscall.SIGUSR2}
	}
	return func(s *settings) { s.stopOn = append(s.stopOn, signals...) }
}

// Stopping returns a channel that is closed when this rank gets one of the signals of [StopOn]. Other ranks may get the
// signal later or never, so use [ShouldStop] to leave a loop in which the ranks communicate.
func Stopping() <-chan struct{} { return job.Stopping() }

// ShouldStop reports whether any rank of c has got one of the signals of [StopOn]. It is collective, and gives every
// rank the same answer, so all of them can leave a loop at the same step. Once it has returned true, it always does. It
// always returns false if no rank has passed that option.
//
// It costs one [Allreduce] of one byte. On an inter-communicator it costs two, and covers both groups.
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
