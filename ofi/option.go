package ofi

/*
#include "batch.h"
#include <stdlib.h>
*/
import "C"

import (
	"cmp"
	"strings"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/setting"
)

// An Option is an option of [Open]. [Transport], [Devices] and [Device.Open] take the same options.
type Option func(*settings)

type settings struct {
	provider, domain   string
	need               Caps
	timeout            time.Duration
	eager, window      int
	force, maxTransfer int // for tests
}

// UseProvider chooses a libfabric provider by name, in any letter case. "tcp" also matches "tcp;ofi_rxm". The default
// is the provider that WEFT_OFI_PROVIDER names, or else the first of [Providers] that has the capabilities in [Need]
// and can be opened. Peers must use the same provider.
//
// The name "portals" is not a libfabric provider. It runs the endpoint over Weft's implementation of Portals 4, which
// is slower, and exists to test that implementation.
func UseProvider(name string) Option { return func(s *settings) { s.provider = name } }

// UseDomain chooses the libfabric domain, which is a network interface or an adapter, such as "eth0". The default is
// the one that WEFT_OFI_DOMAIN names, or else the one nearest to this process's cores.
func UseDomain(name string) Option { return func(s *settings) { s.domain = name } }

// Need asks for a provider with the given capabilities. An [Endpoint] can use [RMA] and [Atomics] only if it was opened
// with them.
func Need(caps Caps) Option { return func(s *settings) { s.need |= caps } }

// Timeout sets how long a peer may stay silent, while an operation waits for it, before it counts as lost (see
// [ErrPeerLost]). Noticing the loss may take an eighth longer. A live peer answers pings in the background, however
// busy its program is. The timeout may be from 100 ms to 1,000 hours, and the default is 30 s.
func Timeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

// EagerLimit sets the length of the longest message that an [Endpoint] sends eagerly, which means without waiting for a
// matching receive. It may be from 224 bytes to nearly 1 MiB. The default depends on the provider. Two endpoints use
// the lower of their limits.
func EagerLimit(bytes int) Option { return func(s *settings) { s.eager = bytes } }

// Window sets the flow-control window of an [Endpoint]: how many bytes of one peer's unexpected messages it will hold.
// Each message counts as its length plus 128 bytes. When the window is full, that peer's sends wait.
//
// The default is 1 MiB, and the most is 256 MiB. With many peers the window shrinks, so that all of them together take
// 64 MiB, but it always holds two messages of the eager limit.
func Window(bytes int) Option { return func(s *settings) { s.window = bytes } }

func settingsOf(opts []Option) (settings, error) {
	s := settings{timeout: 30 * time.Second}
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	s.provider = cmp.Or(setting.Word(s.provider), setting.Word(setting.Provider.Text()))
	s.domain = cmp.Or(setting.Trim(s.domain), setting.Domain.Text())
	switch {
	case s.timeout < 100*time.Millisecond || s.timeout > 1000*time.Hour:
		return s, fault.Invalid("the timeout is %v, and must be from 100 ms to 1,000 hours", s.timeout)
	case s.eager < 0 || s.window < 0 || s.window > 1<<28:
		return s, fault.Invalid("the eager limit is %d and the window %d, which may be up to 256 MiB", s.eager, s.window)
	case strings.ContainsRune(s.provider+s.domain, 0):
		return s, fault.Invalid("the name of the provider or domain holds NUL")
	case s.need > RMA|Atomics|OtherHosts|DeviceMemory:
		return s, fault.Invalid("the capabilities are %#x", uint(s.need))
	}
	return s, nil
}

// query returns s as C takes it, and the function that frees that.
func (s *settings) query() (query C.weft_fabric_query, free func()) {
	query = C.weft_fabric_query{
		need: C.uint(s.need), force: C.uint(s.force), eager_limit: C.size_t(s.eager), max_transfer: C.size_t(s.maxTransfer),
	}
	for field, name := range map[**C.char]string{&query.provider: s.provider, &query.domain: s.domain} {
		if name != "" {
			*field = C.CString(name)
		}
	}
	return query, func() {
		C.free(unsafe.Pointer(query.provider))
		C.free(unsafe.Pointer(query.domain))
	}
}

// open opens the driver that s describes.
func (s *settings) open() (*C.weft_driver, Provider, error) {
	query, free := s.query()
	defer free()
	var driver *C.weft_driver
	var chosen C.weft_provider
	var w why
	if s.provider == "portals" {
		if code := C.weft_portals_open(&query, &driver, &w[0]); code != 0 {
			return nil, Provider{}, w.err(code)
		}
		return driver, Provider{Name: s.provider, Caps: s.need}, nil
	}
	if code := C.weft_fabric_open(&query, &driver, &chosen, &w[0]); code != 0 {
		return nil, Provider{}, w.err(code)
	}
	return driver, providerOf(&chosen), nil
}
