package p2p

import (
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/transport/mpi"
)

// Group returns c as a bootstrap.Group. The caller is in a collective on c, or c is private.
func (c *Comm) Group() bootstrap.Group { return group{c} }

type group struct{ *Comm }

func (g group) Agree(cause error) error { return Agree(g.Comm, cause) }
func (g group) OneJob() bool            { return !g.outside }
func (g group) Threaded() bool          { return job.Threaded() }

func (g group) Allgather(mine []byte) ([]byte, error) {
	all := make([]byte, g.size*len(mine))
	return all, g.polled("Allgather", libmpi.Allgather, all, mine, len(mine))
}

// Barrier is tested by the link alone, so that one which a lost peer never joins is in nobody's way.
func (g group) Barrier() (func() (bool, error), error) {
	mu.Lock()
	defer mu.Unlock()
	k := libmpi.Collective{Kind: libmpi.Barrier}
	h, err := k.Call(g.handle, true)
	return func() (bool, error) {
		mu.Lock()
		defer mu.Unlock()
		o, done := libmpi.Test(h, false, 1)
		return done || o.Err != nil, o.Err
	}, err
}

func (g group) Dup() (bootstrap.Group, error)  { return groupOf(g.Private(false)) }
func (g group) Host() (bootstrap.Group, error) { return groupOf(g.Private(true)) }

func groupOf(c *Comm, err error) (bootstrap.Group, error) {
	if err != nil {
		return nil, err
	}
	return group{c}, nil
}

// Transport is the default transport: MPI's point-to-point messages.
type Transport = mpi.Transport
