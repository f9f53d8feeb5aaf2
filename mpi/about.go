package mpi

import (
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Level is a level of thread support, as in MPI_Init_thread. It says which threads may call MPI.
type Level int

// The thread levels, in rising order.
const (
	ThreadSingle     Level = iota // the process has only one thread
	ThreadFunneled                // only the thread that initialised MPI may call it
	ThreadSerialized              // any thread may call MPI, but only one at a time
	ThreadMultiple                // any threads may call MPI at the same time
)

// Environment describes the MPI library, and where this rank runs.
type Environment struct {
	Library             string // the library's name and version, such as "Open MPI v4.1.4"
	Path                string // the file from which the library was loaded
	Version, Subversion int    // the version of the MPI standard that it implements
	ThreadLevel         Level  // the thread support that it provides
	ProcessorName       string // the library's name for this host
	MaxTag              int    // the greatest tag that a message may have, MPI_TAG_UB
}

// About describes the MPI library that Weft is using. It is not collective. The error is [ErrClosed] before [Init] and
// after [Finalize].
func About() (Environment, error) {
	world, _ := p2p.Predefined()
	if world == nil {
		return Environment{}, fault.Wrap("About", fault.None, p2p.ErrNotRunning)
	}
	return p2p.Local(world, "About", func(libmpi.Handle) (e Environment, err error) {
		lib := libmpi.Library()
		e = Environment{Library: lib.Name, Path: libmpi.Path(), Version: lib.Major, Subversion: lib.Minor, ThreadLevel: Level(job.Level())}
		if e.ProcessorName, err = libmpi.ProcessorName(); err == nil {
			e.MaxTag, err = libmpi.MaxTag()
		}
		return e, err
	})
}

// Features reports which of the optional parts of MPI this job can use. The keys of the map are names such as "fault
// tolerance". A value is nil if the feature is available. Otherwise it is an error that matches [errors.ErrUnsupported]
// and says what the feature needs. The map is empty before [Init] and after [Finalize].
func (Environment) Features() map[string]error {
	world, _ := p2p.Predefined()
	features := map[string]error{}
	_, _ = p2p.Local(world, "Features", func(libmpi.Handle) (_ struct{}, _ error) { // its only error is that Weft is not running
		for _, f := range libmpi.Features() {
			features[f.Name] = f.Check()
		}
		return
	})
	return features
}

// Host returns this process's rank among the job's ranks on its host, and the number of those ranks. It gets them from
// the launcher, so it is not collective, and works before [Init]. If the launcher does not provide them, the error is
// [errors.ErrUnsupported]; use [Comm.SplitShared] instead.
func Host() (rank, size int, err error) {
	world, _ := p2p.Predefined()
	rank, size, err = launch.Host(world.Size())
	return rank, size, fault.Wrap("Host", fault.None, err)
}

// Stats counts the messages that a process has sent, or those that it has received. See [Traffic].
type Stats struct {
	Messages uint64 // the number of messages
	Bytes    uint64 // their total length in bytes
	Stalls   uint64 // how often a send or a receive has had to wait for longer than a brief spin
}

// Traffic returns the counts of this process's point-to-point messages, summed over all communicators. A message counts
// as sent as soon as the send has started. For a message with a [View], only the selected elements count.
func Traffic() (sent, received Stats) {
	out, in := p2p.Traffic()
	return Stats(out), Stats(in)
}
