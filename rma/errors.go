package rma

import "github.com/weft-hpc/weft/internal/fault"

// These causes are in addition to those of package mpi.
var (
	// ErrBounds means an access outside the target's memory. It has had no effect.
	ErrBounds = errBounds()
	// ErrEpoch means a call that the window's epochs do not allow at that point. It has had no effect.
	ErrEpoch = errEpoch()
	// ErrNoMemory means that a window or a channel does not fit in the host's shared memory.
	ErrNoMemory = errNoMemory()
	// ErrPeerClosed means that the receiver has closed, or that the peer has closed its mesh.
	ErrPeerClosed = errPeerClosed()
	// ErrPeerLost means that a rank which is reached through a [Transport] has been silent for 30 s, or for
	// WEFT_PEER_TIMEOUT, or that the transport has lost it, or that it has died (see [mpi.Comm.Failed]). The network may
	// yet touch the buffer of a call that fails with it, so do not use that buffer again. Finalize will fail too, unless
	// the job outlives its ranks.
	ErrPeerLost = errPeerLost()
	// ErrInUse means that an end with that id is open already.
	ErrInUse = errInUse()
)

// These functions keep the name of an internal package out of the documentation.
func errBounds() error     { return fault.ErrBounds }
func errEpoch() error      { return fault.ErrEpoch }
func errNoMemory() error   { return fault.ErrNoMemory }
func errPeerClosed() error { return fault.ErrPeerClosed }
func errPeerLost() error   { return fault.ErrPeerLost }
func errInUse() error      { return fault.ErrInUse }
