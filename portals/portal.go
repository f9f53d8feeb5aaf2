package portals

// #include "for_go.h"
import "C"

import (
	"math"

	"github.com/weft-hpc/weft/internal/fault"
)

// A Portal is one slot of an interface's portal table, which requests address by its index. It has two lists of
// entries: see [List].
type Portal struct {
	object // with its interface's handle
	index  C.ptl_pt_index_t
	queue  *Queue
	links  set[*Link]
	sweep  int // the number of links at which to look for those that have gone
}

// AnyIndex asks [NI.NewPortal] for the lowest index that is free, like PTL_PT_ANY.
const AnyIndex = -1

// PortalFlags are the options of [NI.NewPortal].
type PortalFlags uint32

const (
	// FlowControl disables the portal when a request matches no entry, or when there is no room for its event or its
	// unexpected header. The portal must have a queue, which then gets a [DisabledEvent].
	FlowControl PortalFlags = C.PTL_PT_FLOWCTRL
	// StartDisabled makes the portal refuse requests until [Portal.Enable] is called.
	StartDisabled PortalFlags = C.PTL_PT_ALLOC_DISABLED
)

// NewPortal allocates the portal with the given index, which may be [AnyIndex], like PtlPTAlloc. The events of its
// entries go to q. If q is nil, they are not reported.
func (ni *NI) NewPortal(index int, q *Queue, flags PortalFlags) (*Portal, error) {
	const op = "NI.NewPortal"
	h, err := core(ni).lock()
	if err != nil {
		return nil, wrap(op, err)
	}
	defer ni.mu.Unlock()
	queue, err := core(q).optional(ni, C.PTL_EQ_NONE)
	if index < AnyIndex || index >= ni.limits.Portals {
		err = fault.Invalid("the index %d is outside 0 to %d", index, ni.limits.Portals-1)
	}
	var got C.ptl_pt_index_t
	if err == nil {
		err = cause(C.PtlPTAlloc(h, C.uint(flags), queue, C.ptl_pt_index_t(index), &got), "a flag is unknown")
	}
	if err != nil {
		return nil, wrap(op, err)
	}
	p := &Portal{index: got, queue: q, links: set[*Link]{}}
	p.open(ni, "portal", h)
	ni.portals[p] = struct{}{}
	return p, nil
}

// Index returns the portal's index, which initiators put in the Portal field of an [Op].
func (p *Portal) Index() int {
	if p == nil {
		return AnyIndex
	}
	return int(p.index)
}

// Disable makes the portal refuse new requests, and waits for those that have already matched, like PtlPTDisable.
func (p *Portal) Disable() error {
	return core(p).call("Portal.Disable", "", func(h C.ptl_handle_any_t) C.int { return C.PtlPTDisable(h, p.index) })
}

// Enable makes the portal accept requests, like PtlPTEnable. It undoes Disable, [StartDisabled] or the effect of
// [FlowControl].
func (p *Portal) Enable() error {
	return core(p).call("Portal.Enable", "", func(h C.ptl_handle_any_t) C.int { return C.PtlPTEnable(h, p.index) })
}

// Close frees the portal's index, like PtlPTFree. It first waits for the requests that have matched, and drops the
// portal's entries and unexpected headers.
func (p *Portal) Close() error {
	return core(p).close("Portal.Close", func() error {
		p.free()
		return nil
	})
}

func (p *Portal) free() {
	h := p.take()
	C.PtlPTDisable(h, p.index)
	all := Entry{Flags: C.WEFT_ME_QUIET}
	if p.ni.matching {
		all.IgnoreBits = math.MaxUint64
	}
	_, _ = p.submit(h, &all, extent{}, 1, C.PTL_SEARCH_DELETE) // its arguments are valid
	for l := range p.links {
		l.unlink()
		l.take()
		l.forget()
	}
	C.PtlPTFree(h, p.index)
	delete(p.ni.portals, p)
}
