package mpi

import "github.com/weft-hpc/weft/internal/fault"

// Error describes an operation that has failed. The calls on communicators, requests and files report every failure as
// an *Error, except for io.EOF. Use [errors.As] to get it, because a call such as [WaitAll] may join several. Its
// fields are:
//
//	Op   string // the operation, such as "Recv" or "Window.Put"
//	Rank int    // this process's rank in the world, or -1 before MPI has started
//	Peer int    // the other rank, in the operation's communicator, or -1
//	Err  error  // the cause
//
// Test for a cause, such as [ErrTruncated], with [errors.Is]. If a call has failed because its context ended, the error
// matches both the context's Err and its [context.Cause]. The methods are:
//
//	Error() string  // the message, which names the rank, the operation, the peer and the cause
//	Unwrap() error  // the cause
//	Timeout() bool  // whether a deadline has passed; os.IsTimeout calls it
//	Class() string  // the library's error class, such as "MPI_ERR_IO", or "" if Weft found the error itself
type Error = sharedError

// sharedError is declared alike in mpi, ofi and portals, so that none of them has to import another.
type sharedError = fault.Error

// These are the causes of errors. Test for them with [errors.Is].
var (
	// ErrInvalid means that an argument was invalid. The operation has had no effect.
	ErrInvalid = errInvalid()
	// ErrClosed means that a handle has been closed, by its Close method or by [Finalize], or that MPI is not running.
	ErrClosed = errClosed()
	// ErrTruncated means that a message was longer than the receive buffer. The message has been consumed, and the
	// contents of the buffer are undefined.
	ErrTruncated = errTruncated()
	// ErrType means that the sender and the receiver have used different types. Outside check mode (see [Check]), it is
	// found only if a message's length is not a whole number of elements, or if a value cannot be decoded.
	ErrType = errType()
	// ErrConcurrent means that two goroutines have called collectives on one communicator, window, file or team at once.
	ErrConcurrent = errConcurrent()
	// ErrMismatch means that the ranks disagree on something that must be the same on all of them.
	ErrMismatch = errMismatch()
	// ErrThread means that this goroutine may not call MPI, because other code has initialised it with too low a thread
	// level. The operation has had no effect, and a request that was being waited for is still in progress.
	ErrThread = errThread()
	// ErrPeerLost means that a rank has died in a fault-tolerant job; see [Comm.Failed]. The error's Peer is that rank,
	// or the lowest one if several have died. Package rma's ErrPeerLost is the same value.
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
