package ofi

// #include "batch.h"
import "C"

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
)

// Error is the type of every error that this package returns, and is the same type as mpi.Error. Its Peer field holds a
// [Peer], and its Rank field is -1 unless MPI is running. Use [errors.Is] to test for a cause, or for a context's
// error. An operation that the provider cannot do fails with [errors.ErrUnsupported].
type Error = sharedError

// sharedError is declared alike in mpi, ofi and portals, so that none of them has to import another.
type sharedError = fault.Error

var (
	// ErrInvalid means that an argument is not valid. The operation has had no effect.
	ErrInvalid = errInvalid()
	// ErrClosed means that the endpoint, listener or connection has been closed in this process.
	ErrClosed = errClosed()
	// ErrTruncated means that a message was longer than the receive's buffer. The message is still consumed.
	ErrTruncated = errTruncated()
	// ErrBounds means that a remote access lies outside its region.
	ErrBounds = errBounds()
	// ErrPeerClosed means that the peer has closed its endpoint, listener or connection. A receive reports it only
	// after the peer's messages have been received.
	ErrPeerClosed = errPeerClosed()
	// ErrPeerLost means that the peer has been silent for the [Timeout], that the provider has lost it, or that it has
	// broken the protocol. Every later operation with that peer fails too. The network may still touch the buffer of an
	// operation that was in progress, so do not reuse that buffer before the endpoint is closed.
	ErrPeerLost = errPeerLost()
)

// These functions keep the name of an internal package out of the documentation.
func errInvalid() error    { return fault.ErrInvalid }
func errClosed() error     { return fault.ErrClosed }
func errTruncated() error  { return fault.ErrTruncated }
func errBounds() error     { return fault.ErrBounds }
func errPeerClosed() error { return fault.ErrPeerClosed }
func errPeerLost() error   { return fault.ErrPeerLost }

// cause returns the cause for one of C's errors, or nil.
func cause(code C.int) error {
	switch syscall.Errno(-code) {
	case 0:
		return nil
	case syscall.EPIPE:
		return ErrPeerClosed
	case syscall.ESHUTDOWN:
		return fault.Closed("endpoint")
	case syscall.EREMOTEIO:
		return errors.New("the receiver could not register its buffer")
	case syscall.ENOMEM:
		return fmt.Errorf("libfabric: %w; on an RDMA adapter, check the limit on locked memory (ulimit -l)", syscall.ENOMEM)
	}
	return errors.New("libfabric: " + C.GoString(C.weft_strerror(code)))
}

// lost returns the cause for a peer that has failed with one of C's errors.
func lost(code C.int) error {
	switch syscall.Errno(-code) {
	case syscall.ETIMEDOUT:
		return fault.New(ErrPeerLost, "it has not answered within the timeout")
	case syscall.EPROTO:
		return fault.New(ErrPeerLost, "it sent a packet that makes no sense")
	}
	return fault.New(ErrPeerLost, "%s", C.GoString(C.weft_strerror(code)))
}

// why takes C's explanation of an error.
type why [C.WEFT_WHY]C.char

func (w *why) err(code C.int) error {
	text := C.GoString(&w[0])
	switch syscall.Errno(-code) {
	case syscall.ENOTSUP:
		return fmt.Errorf("%w: %s", errors.ErrUnsupported, text)
	case syscall.EINVAL:
		return fault.Invalid("%s", text)
	}
	return errors.New(text)
}
