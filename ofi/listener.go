package ofi

// #include "batch.h"
import "C"
import (
	"cmp"
	"context"
	"errors"
	"syscall"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
)

// A Handle is the address of a [Listener], which a peer needs in order to connect. Like an [Address], it is comparable,
// holds no pointers, and can be marshalled.
type Handle struct {
	words [C.sizeof_weft_net_handle / 8]uint64
}

func (h *Handle) c() *C.weft_net_handle { return (*C.weft_net_handle)(unsafe.Pointer(h)) }

// MarshalBinary encodes the handle in at most 116 bytes. It never fails.
func (h Handle) MarshalBinary() ([]byte, error) { return seal(layout.One(&h)), nil }

// UnmarshalBinary decodes the result of MarshalBinary. It fails with [ErrInvalid] if the data is damaged.
func (h *Handle) UnmarshalBinary(data []byte) error { return unseal("Handle.UnmarshalBinary", h, data) }

// A Listener accepts connections on a [Net].
type Listener struct {
	e      *Endpoint
	c      *C.weft_listener // nil once closed; guarded by e, as are the like fields of other handles
	handle Handle
}

// Listen returns a new listener. The program sends its [Listener.Handle] to the peers that are to connect.
func (n *Net) Listen() (*Listener, error) {
	e := n.endpoint()
	if err := e.enter(0); err != nil {
		return nil, fault.Wrap("Net.Listen", fault.None, err)
	}
	defer e.mu.Unlock()
	var h Handle
	if c := C.weft_net_listen(e.net, h.c()); c != nil {
		return &Listener{e, c, h}, nil
	}
	return nil, fault.Wrap("Net.Listen", fault.None, syscall.ENOMEM)
}

// Handle returns the listener's address, which peers pass to [Net.Connect].
func (l *Listener) Handle() Handle { return cmp.Or(l, new(Listener)).handle }

// Accept returns the receiving end of the oldest connection that has not been accepted, and waits if there is none.
func (l *Listener) Accept(ctx context.Context) (*RecvConn, error) {
	const op = "Listener.Accept"
	l = cmp.Or(l, new(Listener))
	if err := l.e.enter(0); err != nil {
		return nil, fault.Wrap(op, fault.None, err)
	}
	accepted := &RecvConn{conn{e: l.e}}
	if _, err := l.e.until(ctx, op, AnyPeer, func(r *Request) bool {
		if l.c == nil || l.e.closed != nil {
			r.finish(fault.Closed("listener"))
		} else if accepted.c = C.weft_net_accept(l.c); accepted.c != nil {
			r.finish(nil)
		}
		return r.finished
	}); err != nil {
		return nil, err
	}
	return accepted, nil
}

// Close closes the listener, and the connections that have not been accepted. Accepted connections stay open.
func (l *Listener) Close() error {
	if l != nil && l.e.enter(0) == nil {
		defer l.e.mu.Unlock()
		if l.c != nil {
			C.weft_net_unlisten(l.c)
		}
		l.c = nil
		l.e.poll(1)
	}
	return nil
}

// Connect connects to the listener with handle h, and returns the sending end of the connection. It waits for the
// listener's process to answer, but not for [Listener.Accept]. It fails with [ErrPeerClosed] if the listener has
// closed, and with [ErrPeerLost] if its process has gone.
func (n *Net) Connect(ctx context.Context, h Handle) (*SendConn, error) {
	const op = "Net.Connect"
	e := n.endpoint()
	if err := e.enter(0); err != nil {
		return nil, fault.Wrap(op, fault.None, err)
	}
	var c *C.weft_connection
	if code := C.weft_net_connect(e.net, h.c(), &c); code != 0 {
		e.mu.Unlock()
		err := (*Address)(unsafe.Pointer(&h)).refusal(&e.address, code)
		if code == -C.int(syscall.EBADMSG) {
			err = fault.Invalid("the handle is damaged")
		}
		return nil, fault.Wrap(op, fault.None, err)
	}
	s := &SendConn{conn{e, c}}
	if _, err := e.until(ctx, op, AnyPeer, func(r *Request) bool {
		if code := C.weft_net_status(c); code != C.WEFT_PENDING {
			r.finish(connCause(code, true))
		}
		return r.finished
	}); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}
