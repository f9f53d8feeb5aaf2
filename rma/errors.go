package rma

import "github.com/weft-hpc/weft/internal/fault"

// These are the causes of errors that this package adds to those of package mpi. Test for them with [errors.Is].
var (
	// ErrBounds means that an access lies outside the target's memory. The access has had no effect.
	ErrBounds = errBounds()
	// ErrEpoch means that a call is not allowed in the window's current epoch, such as a Put outside any epoch. The
	// call has had no effect.
	ErrEpoch = errEpoch()
	// ErrNoMemory means that a window or a channel does not fit in the host's shared memory.
	ErrNoMemory = errNoMemory()
	// ErrPeerClosed means that the receiver has closed, or that the peer has closed its mesh.
	ErrPeerClosed = errPeerClosed()
	// ErrPeerLost means that another rank can no longer be reached: it has died (see [mpi.Comm.Failed]), or the
	// [Transport] has lost it, or it has been silent on the transport for WEFT_PEER_TIMEOUT, which is 30 s by default.
	// The network may still touch the buffer of a call that fails with this error, so do not use that buffer again.
	// Finalize will fail too, unless the job was set up to survive the loss of ranks.
	ErrPeerLost = errPeerLost()
	// ErrInUse means that a sender, a receiver or an inbox with that id is already open.
	ErrInUse = errInUse()
)

// These functions keep the name of an internal package out of the documentation.
func errBounds() error     { return fault.ErrBounds }
func errEpoch() error      { return fault.ErrEpoch }
func errNoMemory() error   { return fault.ErrNoMemory }
func errPeerClosed() error { return fault.ErrPeerClosed }
func errPeerLost() error   { return fault.ErrPeerLost }
func errInUse() error      { return fault.ErrInUse }
