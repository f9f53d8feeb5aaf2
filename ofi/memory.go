package ofi

// #include "batch.h"
import "C"
import (
	"errors"
	"runtime"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
)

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
	switch errno := syscall.Errno(-code); {
	case code == 0:
		m.c, e.memories[m] = c, struct{}{}
		return m, nil
	case errno == syscall.ENOTSUP:
		err = fault.New(errors.ErrUnsupported, "%q takes no device memory here; that needs a GPU, and a libfabric that was built for CUDA", e.provider.Name)
	case errno == syscall.EFAULT && device != 0:
		err = fault.Invalid("CUDA does not know that memory")
	case C.weft_is_refusal(code) != 0:
		err = e.refused(code)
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
