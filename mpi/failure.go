package mpi

// Failed returns the ranks of c that this rank knows to have died, in order. It asks no other rank, so the ranks may get
// different answers; those of [Comm.Shrink] agree. On an inter-communicator they are ranks of the remote group.
//
// It also acknowledges those deaths. Until then, they fail each receive from [AnySource] on c, and [Comm.Agree].
//
// A job outlives a rank only under Open MPI 5, started with mpirun --with-ft ulfm. In any other, the result is empty.
// docs/failures.md says how a program recovers.
func (c *Comm) Failed() ([]int, error) { return c.core().Failed() }

// Revoke makes all operations on c fail with [ErrRevoked], on every rank: those in progress, and all later ones but
// [Comm.Shrink] and [Comm.Agree]. It is not collective. A rank that has seen a death calls it to release the others,
// which may be waiting for it and not for the dead rank.
//
// In a job that does not outlive a rank, the error is [errors.ErrUnsupported].
func (c *Comm) Revoke() error { return c.core().Revoke() }

// Shrink returns a new communicator of the ranks of c that are alive, in the same order. It is collective over those,
// and works even if c has been revoked. In a job that does not outlive a rank, it is [Comm.Dup].
func (c *Comm) Shrink() (*Comm, error) { return comm(c.core().Shrink()) }

// Agree reports whether every living rank of c has passed true. It is collective over those, and works even if c has
// been revoked. Unlike other collectives, it gives all of them the same result even if ranks die meanwhile. On an
// inter-communicator, the result is that of the remote group.
//
// If a rank has died, and not all have acknowledged that with [Comm.Failed], all get [ErrPeerLost] beside the result.
func (c *Comm) Agree(ok bool) (bool, error) { return c.core().Agree(ok) }
