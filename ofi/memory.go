package ofi

// #include "batch.h"
import "C"
import (
	"errors"
	"runtime"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
)

// A Memory is a buffer that has been registered with a [Net], for use by its connections.
type Memory struct {
	e   *Endpoint
	c   *C.weft_memory
	pin runtime.Pinner
}

// Register registers mem with the provider, like fi_mr_reg, and keeps it pinned until the Memory is closed. This is
// optional: it saves registering each long message that lies within mem. If mem lies within memory that is already
// registered, the two share one registration. A peer that is sent any part of mem is able to read all of it.
func (n *Net) Register(mem []byte) (*Memory, error) { return n.register("Net.Register", mem, 0) }

// RegisterDevice is like [Net.Register] for the memory of a CUDA device. Make the slice from the device pointer with
// unsafe.Slice. Device memory must be registered before it is sent from or received into. RegisterDevice fails with
// [errors.ErrUnsupported] unless the [Device] has the capability [DeviceMemory].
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

// Close releases the registration. It does not wait: the registration lasts until the operations that use it have
// ended.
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
