package mpi

import (
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Level says which threads may call MPI.
type Level int

// The thread levels, in rising order.
const (
	ThreadSingle Level = iota
	ThreadFunneled
	ThreadSerialized
	ThreadMultiple
)

// Environment describes the MPI library, and where this rank runs.
type Environment struct {
	Library             string // its name and version, such as "Open MPI v4.1.4"
	Path                string // its file
	Version, Subversion int    // of the MPI standard
	ThreadLevel         Level
	ProcessorName       string // the library's name for this host
	MaxTag              int
}

// About describes the MPI that Weft is running on.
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

// Features returns the parts of MPI that some libraries lack, by name, such as "fault tolerance". Each has nil if this
// job can use it, and otherwise an [errors.ErrUnsupported] that says what is needed. The map is empty unless Weft is running.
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

// Host returns this process's rank among the job's ranks on its host, and their number, as the launcher gives
// them. It asks no other rank, and works before [Init]. If the launcher does not say, the error is
// [errors.ErrUnsupported], and [Comm.SplitShared] gives the answer.
func Host() (rank, size int, err error) {
	world, _ := p2p.Predefined()
	rank, size, err = launch.Host(world.Size())
	return rank, size, fault.Wrap("Host", fault.None, err)
}

// Stats counts one direction of traffic.
type Stats struct {
	Messages uint64 // the number of messages
	Bytes    uint64 // their total length
	Stalls   uint64 // the number of waits, for room or for a message, that have outlasted a brief spin
}

// Traffic returns the counts of this process's point-to-point messages, on all communicators. A message counts as sent once it has
// been started. A strided one counts with its gaps.
func Traffic() (sent, received Stats) {
	out, in := p2p.Traffic()
	return Stats(out), Stats(in)
}
