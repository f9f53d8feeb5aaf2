package meshnet

import (
	"net"
	"sync"

	"github.com/weft-hpc/weft/rma"
)

// Listen listens on a port of this rank, from 1 to 65535, or on a free one if port is 0. It is not collective. Each
// mesh has its own ports, which are unrelated to TCP's. A port can be listened on again once its listener has closed.
//
// Connections queue for Accept in the order in which they were made, without limit. Closing the listener closes those
// that are still queued, and leaves the accepted ones open.
//
// The first Listen on a mesh starts a goroutine, which answers connection requests until the mesh closes.
func Listen(m *rma.Mesh, port int) (net.Listener, error) {
	var l *listener
	var p *ports
	err := checkPort(port, 0)
	if err == nil {
		p, err = portsOf(m)
	}
	if err == nil {
		l, err = p.listen(port)
	}
	if err != nil {
		return nil, opError("listen", nil, Addr{m.Rank(), port}, err)
	}
	return l, nil
}

type listener struct {
	addr  Addr
	ports *ports

	// Guarded by the mu of ports:
	queue   []*conn
	closed  error     // why it has closed, or nil
	changed sync.Cond // signalled when either of those changes
}

// Accept implements net.Listener.
func (l *listener) Accept() (net.Conn, error) {
	l.ports.mu.Lock()
	defer l.ports.mu.Unlock()
	for len(l.queue) == 0 && l.closed == nil {
		l.changed.Wait()
	}
	if l.closed != nil {
		return nil, opError("accept", nil, l.addr, l.closed)
	}
	c := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	return c, nil
}

// Close implements net.Listener.
func (l *listener) Close() error {
	l.ports.mu.Lock()
	defer l.ports.mu.Unlock()
	if l.closed != nil {
		return opError("close", nil, l.addr, l.closed)
	}
	l.closeLocked(net.ErrClosed)
	return nil
}

func (l *listener) closeLocked(cause error) {
	for _, c := range l.queue {
		c.shut()
	}
	l.queue, l.closed = nil, cause
	l.ports.listeners[l.addr.Port] = nil
	l.changed.Broadcast()
}

// Addr implements net.Listener.
func (l *listener) Addr() net.Addr { return l.addr }
