package main

import (
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// starter starts a collective on the buffers that the function collective describes.
type starter func(c *mpi.Comm, in, out []int32, n, root int) (*mpi.Request, error)

// startedAndKept returns the non-blocking and the persistent case that go with one of collectiveCases.
func startedAndKept(name string, start starter) []trafficCase {
	open := func(persistent bool) func(b *bench, _, n int) (lane, error) {
		return func(b *bench, _, n int) (l lane, err error) {
			in, out := payload(b.world.Size()*n), payload(b.world.Size()*n)
			var starts [2]func() (*mpi.Request, error)
			for root := range starts {
				if starts[root] = func() (*mpi.Request, error) { return start(b.world, in, out, n, root) }; persistent {
					p, err := b.world.CollectiveInit(starts[root])
					if err != nil {
						return l, err
					}
					starts[root], l.ends = p.Start, append(l.ends, p)
				}
			}
			l.run = func(rounds int) error {
				for round := range rounds {
					r, err := starts[round%2]()
					if err == nil {
						_, err = r.Wait(b.ctx)
					}
					if err != nil {
						return err
					}
				}
				return nil
			}
			return l, nil
		}
	}
	return []trafficCase{{"Started" + name, together, open(false)}, {"Persistent" + name, together, open(true)}}
}

var persistentCases = slices.Concat(
	startedAndKept("Barrier", func(c *mpi.Comm, _, _ []int32, _, _ int) (*mpi.Request, error) { return c.Ibarrier() }),
	startedAndKept("Bcast", func(c *mpi.Comm, in, _ []int32, n, root int) (*mpi.Request, error) {
		return mpi.Ibcast(c, in[:n], root)
	}),
	startedAndKept("Allreduce", func(c *mpi.Comm, in, out []int32, n, _ int) (*mpi.Request, error) {
		return mpi.Iallreduce(c, in[:n], out[:n], mpi.Sum)
	}),
	startedAndKept("Allgather", func(c *mpi.Comm, in, out []int32, n, _ int) (*mpi.Request, error) {
		return mpi.Iallgather(c, in, out[:n])
	}),
	startedAndKept("Alltoall", func(c *mpi.Comm, in, out []int32, _, _ int) (*mpi.Request, error) { return mpi.Ialltoall(c, in, out) }),
)
