package mpi

// Failed returns the ranks of c that this rank knows to have died, in ascending order. It is not collective, so
// different ranks may get different answers; [Comm.Shrink] gives them all the same one. On an inter-communicator, it
// returns ranks of the remote group.
//
// Failed also acknowledges those deaths, as ULFM's MPIX_Comm_ack_failed does. While a death has not been acknowledged,
// every receive from [AnySource] on c fails, and so does [Comm.Agree].
//
// Only a fault-tolerant job survives the death of a rank. That needs Open MPI 5, started with mpirun --with-ft ulfm. In
// any other job the result is empty. docs/failures.md says how a program recovers.
func (c *Comm) Failed() ([]int, error) { return c.core().Failed() }

// Revoke makes operations on c fail with [ErrRevoked] on every rank, as ULFM's MPIX_Comm_revoke does. That applies to
// the operations in progress, and to all later ones except [Comm.Shrink] and [Comm.Agree]. It is not collective. A rank
// that has noticed a death calls Revoke to release the other ranks, which may be waiting for this rank rather than for
// the dead one.
//
// If the job is not fault-tolerant (see [Comm.Failed]), the error is [errors.ErrUnsupported].
func (c *Comm) Revoke() error { return c.core().Revoke() }

// Shrink returns a new communicator of the ranks of c that are alive, in the same order, as ULFM's MPIX_Comm_shrink
// does. It is collective over those ranks, and works even if c has been revoked. If the job is not fault-tolerant (see
// [Comm.Failed]), it is the same as [Comm.Dup].
func (c *Comm) Shrink() (*Comm, error) { return comm(c.core().Shrink()) }

// Agree reports whether every living rank of c has passed true, as ULFM's MPIX_Comm_agree does. It is collective over
// those ranks, and works even if c has been revoked. Unlike other collectives, it gives all of them the same result
// even if ranks die during the call. On an inter-communicator, it reports what the remote group has passed.
//
// If a rank has died, and some rank has not acknowledged that with [Comm.Failed], all ranks get [ErrPeerLost] together
// with the result.
func (c *Comm) Agree(ok bool) (bool, error) { return c.core().Agree(ok) }
