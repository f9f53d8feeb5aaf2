package ofi

// #include "batch.h"
import "C"

import (
	"errors"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
)

// A Device describes a network interface or adapter. [Device.Open] opens it for connections, which are modelled on
// NCCL's network API.
type Device struct {
	Provider        // its Domain is the name of the device
	PCIPath  string // the device's directory in /sys, or "" if it has none
	GUID     uint64 // a hash that identifies the device, as NCCL requires
	Speed    int    // the link's speed in Mbit/s, or 0 if that is unknown
}

// Devices lists the devices of the provider that the options choose. It leaves out the loopback interface, unless there
// is no other or [UseDomain] asks for it.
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

// A Net is an open [Device], on which a program listens, connects and registers memory. Goroutines may share a Net and
// its listeners, connections and registrations, and may close them in any order.
type Net struct{ e *Endpoint }

// Open opens the device. Of the options, only [Timeout] and [EagerLimit] apply.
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

// Close closes the device, with its listeners, connections and registrations. It waits for the messages that have
// matched a receive, with the same time limit as [Endpoint.Close].
func (n *Net) Close() error { return n.endpoint().Close() }
