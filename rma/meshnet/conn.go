package meshnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/rma"
)

// conn is one end of a connection. This file has its lifetime, and stream.go moves its bytes.
type conn struct {
	local, remote Addr
	in            *rma.Receiver[byte]
	out           *rma.Sender[byte]

	closed, readClosed, writeClosed atomic.Bool
	readBy, writeBy                 deadline

	writeMu sync.Mutex  // keeps the messages of one Write together
	wrote   atomic.Bool // there has been a Write since Read last took a message

	readMu sync.Mutex   // guards the rest
	rest   []byte       // what the last Read had no room for
	store  *[piece]byte // holds rest, and is nil while that is empty
	yields int          // how many more times Read may make way
}

// open opens this rank's ends of a connection's channels.
func open(m *rma.Mesh, local, remote Addr, inID, outID int) (*conn, error) {
	out, err := rma.NewSender[byte](m, remote.Rank, outID)
	if err != nil {
		return nil, err
	}
	in, err := rma.NewReceiver[byte](m, remote.Rank, inID)
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	c := &conn{local: local, remote: remote, in: in, out: out}
	c.readBy.renew()
	c.writeBy.renew()
	return c, nil
}

// shut ends the calls in progress, and closes both channels.
func (c *conn) shut() {
	c.readBy.stop()
	c.writeBy.stop()
	_, _ = c.in.Close(), c.out.Close() // Closing an end cannot fail.
}

// Close implements net.Conn.
func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return c.failure("close", net.ErrClosed)
	}
	c.shut()
	return nil
}

// CloseWrite ends the stream to the peer, and a Write in progress.
func (c *conn) CloseWrite() error {
	if c.closed.Load() {
		return c.failure("close", net.ErrClosed)
	}
	c.writeClosed.Store(true)
	return c.out.Close()
}

// CloseRead ends a Read in progress and all later ones. As over TCP, the peer's writes still succeed.
func (c *conn) CloseRead() error {
	if c.closed.Load() {
		return c.failure("close", net.ErrClosed)
	}
	if !c.readClosed.Swap(true) {
		c.readBy.stop()
		go c.discard()
	}
	return nil
}

// discard drops what the peer writes, until either side closes.
func (c *conn) discard() {
	ctx := &period{Context: context.Background()}
	for err := error(nil); err == nil; {
		err = c.in.RecvFunc(ctx, func([]byte) error { return nil })
	}
}

// LocalAddr implements net.Conn.
func (c *conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr implements net.Conn.
func (c *conn) RemoteAddr() net.Addr { return c.remote }

// SetDeadline implements net.Conn.
func (c *conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

// SetReadDeadline implements net.Conn.
func (c *conn) SetReadDeadline(t time.Time) error { return c.setDeadline(&c.readBy, t) }

// SetWriteDeadline implements net.Conn.
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.writeBy, t) }

func (c *conn) setDeadline(d *deadline, t time.Time) error {
	if c.closed.Load() {
		return c.failure("set", net.ErrClosed)
	}
	d.set(t)
	return nil
}

// failure returns the error that package net would give in place of a channel's.
func (c *conn) failure(op string, cause error) error {
	switch {
	case c.closed.Load():
		cause = net.ErrClosed
	case op == "read" && (c.readClosed.Load() || cause == io.EOF): //nolint:errorlint // a lost peer's error may wrap io.EOF
		return io.EOF
	case op == "write" && c.writeClosed.Load():
		cause = syscall.EPIPE
	case errors.Is(cause, context.Canceled):
		cause = os.ErrDeadlineExceeded
	case errors.Is(cause, rma.ErrPeerClosed):
		cause = fmt.Errorf("%w: %w", syscall.EPIPE, rma.ErrPeerClosed)
	}
	return opError(op, c.local, c.remote, cause)
}
