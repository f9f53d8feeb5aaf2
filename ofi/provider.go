package ofi

/*
#cgo CFLAGS: -I${SRCDIR}/../cgo/packet
#include "batch.h"
*/
import "C"

import (
	"fmt"
	"os"
	"strings"

	_ "github.com/weft-hpc/weft/cgo/portals" // the C objects, with those of cgo/packet
	"github.com/weft-hpc/weft/internal/fault"
)

// Caps is a set of capabilities that a provider may have, beyond sending and receiving messages.
type Caps uint

// These are the capabilities. Combine them with |.
const (
	RMA          Caps = 1 << iota // remote reads and writes
	Atomics                       // remote atomic operations
	OtherHosts                    // peers on other hosts
	DeviceMemory                  // buffers in a CUDA device's memory, for the connections of a [Device]
)

// String lists the capabilities, as in "rma,atomics".
func (c Caps) String() string {
	var names []string
	for i, name := range [...]string{"rma", "atomics", "other-hosts", "device-memory"} {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// A Provider describes a libfabric provider on one network interface or adapter, like an entry from fi_getinfo.
type Provider struct {
	Name   string // such as "tcp;ofi_rxm"
	Fabric string // such as "10.0.0.0/24"
	Domain string // such as "eth0"
	Caps   Caps
}

// String describes the provider in one line, with its domain, fabric and capabilities.
func (p Provider) String() string {
	return fmt.Sprintf("%s on %s (%s): %v", p.Name, p.Domain, p.Fabric, p.Caps)
}

func providerOf(p *C.weft_provider) Provider {
	return Provider{C.GoString(&p.name[0]), C.GoString(&p.fabric[0]), C.GoString(&p.domain[0]), Caps(p.can)}
}

// The variables must be set before libfabric loads, which the program's MPI may bring about.
func init() {
	for _, name := range [...]string{
		"IPATH_NO_BACKTRACE", "HFI_NO_BACKTRACE", // or two of its dependencies install signal handlers
		"FI_PSM3_TAGGED_RMA", // the default in psm3's manual; without it, a long read goes one datagram at a time
	} {
		if _, set := os.LookupEnv(name); !set {
			_ = os.Setenv(name, "1") // the name is valid
		}
	}
}

// Version loads libfabric if necessary, and returns its version, like fi_version.
func Version() (major, minor int, err error) {
	var w why
	v := C.weft_fabric_version(&w[0])
	if v < 0 {
		return 0, 0, fault.Wrap("Version", fault.None, w.err(v))
	}
	return int(v >> 16), int(v & 0xffff), nil
}

// Providers lists the providers that Weft can use on this host, in the order in which [Open] tries them. Hardware
// providers come first, then tcp and the other software providers that can reach other hosts, and then shm. Loopback
// comes after the other interfaces. Among the adapters of the best provider, the one nearest to this process comes
// first.
func Providers() ([]Provider, error) {
	var w why
	for list := make([]C.weft_provider, 64); ; list = make([]C.weft_provider, 4*len(list)) {
		n := C.weft_fabric_list(&list[0], C.int(len(list)), &w[0])
		if n < 0 {
			return nil, fault.Wrap("Providers", fault.None, w.err(n))
		}
		if int(n) <= len(list) {
			providers := make([]Provider, n)
			for i := range providers {
				providers[i] = providerOf(&list[i])
			}
			return providers, nil
		}
	}
}
