package mpi

import "github.com/weft-hpc/weft/internal/fault"

// Error is the type of every error that Weft returns, other than io.EOF. Its fields are:
//
//	Op   string // the operation, such as "Recv" or "Window.Put"
//	Rank int    // this process's rank in the world, or -1 before MPI has started
//	Peer int    // the other rank, in the operation's communicator, or -1
//	Err  error  // the cause
//
// Test for a cause with [errors.Is]. When a context has ended, the error matches both the context's Err and its
// [context.Cause]. The methods are:
//
//	Error() string  // the message, which names the rank, the operation, the peer and the cause
//	Unwrap() error  // the cause
//	Timeout() bool  // a deadline has passed; [os.IsTimeout] asks this
//	Class() string  // the error class that the library reported, such as "MPI_ERR_IO"; "" if Weft found the error itself
type Error = sharedError

// sharedError is declared alike in mpi, ofi and portals, so that none of them has to import another.
type sharedError = fault.Error

var (
	// ErrInvalid means a bad argument. The operation has had no effect.
	ErrInvalid = errInvalid()
	// ErrClosed means that the handle was closed, by its Close or by [Finalize].
	ErrClosed = errClosed()
	// ErrTruncated means that a message was longer than the buffer. It is consumed all the same, and
	// what the buffer holds is undefined.
	ErrTruncated = errTruncated()
	// ErrType means that the two sides disagree on the element type.
	ErrType = errType()
	// ErrConcurrent means that two collectives were called at once on one communicator or window.
	ErrConcurrent = errConcurrent()
	// ErrMismatch means that the ranks disagree on something that must be the same on all of them.
	ErrMismatch = errMismatch()
	// ErrThread means that other code has initialised MPI at a thread level that forbids this goroutine to call it.
	// The operation has had no effect, and a request lives on.
	ErrThread = errThread()
	// ErrPeerLost means that a rank has died, in a job that outlives it. The error's Peer is that rank, or the lowest of
	// several. It is the same value as in package rma. See [Comm.Failed].
	ErrPeerLost = errPeerLost()
	// ErrRevoked means that some rank has called [Comm.Revoke].
	ErrRevoked = errRevoked()
)

// These functions keep the name of an internal package out of the documentation.
func errInvalid() error    { return fault.ErrInvalid }
func errClosed() error     { return fault.ErrClosed }
func errTruncated() error  { return fault.ErrTruncated }
func errType() error       { return fault.ErrType }
func errConcurrent() error { return fault.ErrConcurrent }
func errMismatch() error   { return fault.ErrMismatch }
func errThread() error     { return fault.ErrThread }
func errPeerLost() error   { return fault.ErrPeerLost }
func errRevoked() error    { return fault.ErrRevoked }
