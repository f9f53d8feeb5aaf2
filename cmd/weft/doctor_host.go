package main

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/weft-hpc/weft/internal/heap"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/transport/shm"
	"github.com/weft-hpc/weft/ofi"
)

func (d *diagnosis) tryFabric() {
	major, minor, err := ofi.Version()
	if err != nil {
		d.note(false, "apt install libfabric1, or set WEFT_OFI_LIB; only packages ofi and portals need it", "%v", err)
		return
	}
	d.Libfabric = fmt.Sprintf("%d.%d", major, minor)
	providers, _ := ofi.Providers() // it has been loaded
	for _, p := range providers {
		d.Providers = append(d.Providers, p.String())
	}
	e, err := ofi.Open()
	if err == nil {
		why := "it is the first"
		if d.explainPassingOver(providers, e.Provider()) {
			why = "it is the first that opens"
		}
		if setting.Provider.IsSet() || setting.Domain.IsSet() {
			why = "the settings name it"
		}
		d.Provider, err = fmt.Sprintf("%s on %s, since %s", e.Provider().Name, e.Provider().Domain, why), e.Close()
	}
	if err != nil {
		d.note(false, "set WEFT_OFI_PROVIDER and WEFT_OFI_DOMAIN to one that is listed, or unset them and FI_PROVIDER", "%v", err)
	}
}

// explainPassingOver says why each provider that the settings allow, and that is listed before the chosen one, does
// not open. It reports whether there is any.
func (d *diagnosis) explainPassingOver(providers []ofi.Provider, chosen ofi.Provider) (found bool) {
	name, domain := setting.Word(setting.Provider.Text()), setting.Domain.Text()
	for _, p := range providers {
		if p.Name == chosen.Name && p.Domain == chosen.Domain {
			break
		}
		if name != "" && !strings.HasPrefix(setting.Word(p.Name)+";", name+";") || domain != "" && !strings.EqualFold(p.Domain, domain) {
			continue
		}
		e, err := ofi.Open(ofi.UseProvider(p.Name), ofi.UseDomain(p.Domain))
		if err = errors.Join(err, e.Close()); err != nil {
			found = true
			d.note(false, "FI_LOG_LEVEL=warn makes libfabric say more; to make this an error, name the provider in WEFT_OFI_PROVIDER",
				"%s on %s is passed over for %s, which may be slower: %v", p.Name, p.Domain, chosen.Name, err)
		}
	}
	return found
}

var protections = map[heap.Protection]string{
	heap.Hooked: "Go releases memory through the C library, where registration caches see it",
	heap.Lazy:   "Go releases memory with MADV_FREE, which leaves registered pages in place",
	heap.None:   "a registration cache would not see Go release memory",
}

func (d *diagnosis) readProtection() {
	var whyNotHooked error
	if d.HeapProtection, whyNotHooked = heap.InForce(); d.HeapProtection == heap.None {
		d.note(heap.Check() != nil, heap.Remedy, "the heap has no protection, so Weft refuses to run on an RDMA adapter: %v", whyNotHooked)
	}
}

func (d *diagnosis) readLimits() {
	var err error
	if d.SharedMemory.Total, d.SharedMemory.Free, err = shm.Space(); err != nil {
		d.note(true, "mount a tmpfs on /dev/shm", "%v", err)
	} else if d.SharedMemory.Free < 32<<20 {
		d.note(false, "remove what dead jobs have left there; "+shm.Advice, "/dev/shm has only %d MiB free", d.SharedMemory.Free>>20)
	}
	const lockedMemory = 8 // RLIMIT_MEMLOCK
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(lockedMemory, &limit) // it has no reason to fail
	if d.LockedMemory = int64(limit.Cur); len(heap.Adapters()) > 0 && d.LockedMemory >= 0 && d.LockedMemory < 1<<30 {
		d.note(false, "ulimit -l unlimited; in Docker, --ulimit memlock=-1", "an RDMA adapter pins its buffers, and only %d KiB may be", d.LockedMemory>>10)
	}
}
