package ofi

// #include "batch.h"
import "C"

import (
	"errors"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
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
		return nil, fault.Wrap("Device.Open", fault.None, errors.Join(syscall.ENOMEM, e.closePort()))
	}
	progress.Networks.Add((*polled)(e))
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
