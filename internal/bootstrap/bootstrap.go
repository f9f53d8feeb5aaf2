// Package bootstrap is what setting up a mesh, a link or a window needs of its ranks: an all-gather, and agreement on
// failure. An MPI communicator provides it in a job, and package local does for goroutines in a test.
package bootstrap

import "github.com/weft-hpc/weft/internal/layout"

// Group is one rank's view of a set of ranks. Its calls are collective, apart from Rank, Size, OneJob, Threaded and
// Close, and one goroutine at a time may make them.
type Group interface {
	Rank() int
	Size() int
	// Allgather returns every rank's bytes, which are equally many, end to end.
	Allgather(mine []byte) ([]byte, error)
	// Agree returns nil if no rank has a cause. Otherwise each gets its own, or that of the first rank that has one.
	Agree(cause error) error
	// Dup returns a new group of the same ranks, whose calls are apart from this one's.
	Dup() (Group, error)
	// Host returns a new group of the ranks that can share memory with this one.
	Host() (Group, error)
	// Barrier begins a barrier, and returns the function that tests whether it has ended.
	Barrier() (test func() (bool, error), err error)
	// OneJob reports whether all ranks are of one world, and so have the same modes.
	OneJob() bool
	// Threaded reports whether any goroutine may make these calls at any time.
	Threaded() bool
	// OnDeath has died called once for each rank that dies, in a job that outlives it, until soon after stop. That is on
	// another goroutine, with no lock held. It is not collective, and the group may be closed before stop.
	OnDeath(died func(rank int, cause error)) (stop func())
	Close() error
}

// Allgather returns every rank's value, which must hold no pointers.
func Allgather[T any](g Group, mine T) ([]T, error) {
	all, err := g.Allgather(layout.One(&mine))
	values := make([]T, g.Size())
	copy(layout.Bytes(values), all)
	return values, err
}
