package ofi

// #include "batch.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"syscall"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/wait"
)

// Device is a network interface or adapter, on which connections can be made as in NCCL's network API.
type Device struct {
	Provider        // whose Domain is its name
	PCIPath  string // in /sys, if it has one
	GUID     uint64
	Speed    int // in Mbit/s, or 0 if that is unknown
}

// Devices lists those of the provider that the options choose. Loopback is left out, unless there is no other or it is asked for.
func Devices(opts ...Option) ([]Device, error) {
	s, err := settingsOf(opts)
	if err != nil {
		return nil, fault.Wrap("Devices", fault.None, err)
	}
	query, free := s.query()
	defer free()
	var w why
	var found [64]C.weft_device
	n := C.weft_fabric_devices(&query, &found[0], C.int(len(found)), &w[0])
	if n < 0 {
		return nil, fault.Wrap("Devices", fault.None, w.err(n))
	}
	devices := make([]Device, n)
	for i := range devices {
		d := &found[i]
		devices[i] = Device{providerOf(&d.provider), C.GoString(&d.pci_path[0]), uint64(d.guid), int(d.megabits)}
	}
	return devices, nil
}

// Net is an open [Device]. Goroutines may share it and all that is made on it, and may close those in any order.
type Net struct{ e *Endpoint }

// Open opens it. Of the options, [Timeout] and [EagerLimit] apply.
func (d Device) Open(opts ...Option) (*Net, error) {
	e, err := open(append(opts[:len(opts):len(opts)], UseProvider(d.Name), UseDomain(d.Domain), Need(d.Caps&DeviceMemory)))
	if err != nil {
		return nil, fault.Wrap("Device.Open", fault.None, err)
	}
	if e.net, e.memories = C.weft_net_open(e.port, e.driver), map[*Memory]struct{}{}; e.net == nil {
		C.weft_port_close(e.port)
		return nil, fault.Wrap("Device.Open", fault.None, syscall.ENOMEM)
	}
	wait.StartPolling((*polled)(e))
	return &Net{e}, nil
}

func (n *Net) endpoint() *Endpoint {
	if n == nil {
		return nil
	}
	return n.e
}

// Close closes its listeners, connections and registrations. It waits as [Endpoint.Close] does for the messages that have matched.
func (n *Net) Close() error { return n.endpoint().Close() }

// Handle names a [Listener]. Like an [Address], it is comparable, holds no pointers, and marshals.
type Handle struct {
	words [C.sizeof_weft_net_handle / 8]uint64
}

func (h *Handle) c() *C.weft_net_handle { return (*C.weft_net_handle)(unsafe.Pointer(h)) }

// MarshalBinary returns at most 116 bytes.
func (h Handle) MarshalBinary() ([]byte, error) { return seal(layout.One(&h)), nil }

// UnmarshalBinary is the inverse of MarshalBinary.
func (h *Handle) UnmarshalBinary(data []byte) error { return unseal("Handle.UnmarshalBinary", h, data) }

// Listener takes connections.
type Listener struct {
	e      *Endpoint
	c      *C.weft_listener // nil once closed; guarded by e, as are the like fields of other handles
	handle Handle
}

// Listen makes one.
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

// Handle returns what peers pass to [Net.Connect].
func (l *Listener) Handle() Handle { return cmp.Or(l, new(Listener)).handle }

// Accept returns the receiving end of the oldest connection, and waits if there is none.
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

// Close closes the connections that have not been accepted. The others go on.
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

// Connect returns the sending end of a connection. It waits for the listener's process to answer, but not for [Listener.Accept].
// If the listener has closed it fails with [ErrPeerClosed], and if its process has gone, with [ErrPeerLost].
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

// Memory is a registration.
type Memory struct {
	e   *Endpoint
	c   *C.weft_memory
	pin runtime.Pinner
}

// Register spares the long messages that lie in mem a registration each, and keeps mem pinned. Memory within one that exists shares that. A peer
// that is sent any of it could read all of it.
func (n *Net) Register(mem []byte) (*Memory, error) { return n.register("Net.Register", mem, 0) }

// RegisterDevice is Register for CUDA memory, which unsafe.Slice has made a slice of. Such memory must be registered before it is sent or received
// into. Unless the device has [DeviceMemory], it fails with [errors.ErrUnsupported].
func (n *Net) RegisterDevice(mem []byte) (*Memory, error) {
	return n.register("Net.RegisterDevice", mem, 1)
}

func (n *Net) register(op string, mem []byte, device C.int) (*Memory, error) {
	e := n.endpoint()
	if err := e.enter(0); err != nil {
		return nil, fault.Wrap(op, fault.None, err)
	}
	defer e.mu.Unlock()
	m := &Memory{e: e}
	m.pin.Pin(start(mem))
	var c *C.weft_memory
	code := C.weft_net_register(e.net, start(mem), C.size_t(len(mem)), device, &c)
	err := cause(code)
	switch syscall.Errno(-code) {
	case 0:
		m.c, e.memories[m] = c, struct{}{}
		return m, nil
	case syscall.ENOTSUP:
		err = fault.New(errors.ErrUnsupported, "%q takes no device memory here; that needs a GPU, and a libfabric that was built for CUDA", e.provider.Name)
	case syscall.EFAULT:
		err = fault.Invalid("CUDA does not know that memory")
	}
	m.pin.Unpin()
	return nil, fault.Wrap(op, fault.None, err)
}

// Close ends the registration, once the operations that use it have.
func (m *Memory) Close() error {
	if m != nil && m.e.enter(0) == nil {
		defer m.e.mu.Unlock()
		C.weft_net_deregister(m.c)
		delete(m.e.memories, m)
		m.pin.Unpin()
		m.c = nil
	}
	return nil
}
