package portals

// #include "for_go.h"
import "C"
import (
	"cmp"
	"math"

	"github.com/weft-hpc/weft/internal/fault"
)

// List is one of a portal's two.
type List uint8

// A request that matches nothing on the priority list tries the overflow list, and there leaves an unexpected header.
const (
	Priority List = iota
	Overflow
)

// Flags adjust an [Entry].
type Flags uint32

// The flags. The last three need a matching interface.
const (
	AllowPut           Flags = C.PTL_ME_OP_PUT
	AllowGet           Flags = C.PTL_ME_OP_GET
	UseOnce            Flags = C.PTL_ME_USE_ONCE
	NoUnexpectedHeader Flags = C.PTL_ME_UNEXPECTED_HDR_DISABLE
	NoLinkEvent        Flags = C.PTL_ME_EVENT_LINK_DISABLE
	NoRequestEvents    Flags = C.PTL_ME_EVENT_COMM_DISABLE
	NoDisabledEvent    Flags = C.PTL_ME_EVENT_FLOWCTRL_DISABLE
	NoSuccessEvents    Flags = C.PTL_ME_EVENT_SUCCESS_DISABLE
	NoOverflowEvents   Flags = C.PTL_ME_EVENT_OVER_DISABLE
	NoUnlinkEvents     Flags = C.PTL_ME_EVENT_UNLINK_DISABLE
	CountRequests      Flags = C.PTL_ME_EVENT_CT_COMM
	CountOverflow      Flags = C.PTL_ME_EVENT_CT_OVERFLOW
	CountEntryBytes    Flags = C.PTL_ME_EVENT_CT_BYTES
	ManageLocal        Flags = C.PTL_ME_MANAGE_LOCAL
	NoTruncate         Flags = C.PTL_ME_NO_TRUNCATE
	SkipUnexpected     Flags = C.PTL_ME_LOCAL_INC_UH_RLENGTH // with ManageLocal, leave room for the unexpected headers that it takes
)

// Entry describes memory that requests may reach, or what a search looks for.
type Entry struct {
	Memory   []byte
	Segments [][]byte // in place of Memory
	Flags    Flags
	Counter  *Counter
	Token    uint64  // for its events
	UID      *uint32 // the only user that it serves, if any

	// On a matching interface:
	From                  *Process // the only one that it matches, if any
	MatchBits, IgnoreBits uint64
	MinFree               int // with ManageLocal, it unlinks itself when less is left
}

// Link is an entry that has been appended. It may be dropped.
type Link struct {
	object
	portal *Portal
	spent  bool // it has unlinked itself, and is no longer among the portal's links
}

// Append adds an entry to the end of a list. On the priority list it first takes the unexpected headers that it matches.
func (p *Portal) Append(list List, e Entry) (*Link, error) {
	const op = "Portal.Append"
	h, err := core(p).lock()
	if err != nil {
		return nil, wrap(op, err)
	}
	defer p.ni.mu.Unlock()
	l := &Link{portal: p}
	memory, err := l.hold(e.Memory, e.Segments)
	var made C.ptl_handle_any_t
	if err == nil {
		made, err = p.submit(h, &e, memory, 0, C.int(list))
	}
	if err != nil {
		l.pin.Unpin()
		return nil, wrap(op, err)
	}
	l.open(p.ni, "entry", made)
	if p.links[l] = struct{}{}; len(p.links) > p.sweep {
		for other := range p.links {
			if C.weft_portals_held(C.ptl_handle_any_t(other.handle.Load())) == 0 {
				other.spent = true
				other.forget()
			}
		}
		p.sweep = 2*len(p.links) + 4
	}
	return l, nil
}

// Search reports the unexpected headers that e matches, or with [UseOnce] the oldest, as a [SearchEvent] each. With take, it
// deletes them, and they come as overflow events. If there is none, the event is a SearchEvent with [NoMatch].
func (p *Portal) Search(e Entry, take bool) error {
	h, err := core(p).lock()
	if err == nil {
		defer p.ni.mu.Unlock()
		_, err = p.submit(h, &e, extent{}, 1, map[bool]C.int{false: C.PTL_SEARCH_ONLY, true: C.PTL_SEARCH_DELETE}[take])
	}
	return wrap("Portal.Search", err)
}

func (p *Portal) submit(h C.ptl_handle_any_t, e *Entry, memory extent, searching, choice C.int) (C.ptl_handle_any_t, error) {
	counter, err := core(e.Counter).optional(p.ni, C.PTL_CT_NONE)
	if err != nil {
		return 0, err
	}
	from := Process{C.PTL_NID_ANY, C.PTL_PID_ANY}
	if p.ni.logical {
		from.NID = C.PTL_RANK_ANY
	}
	from = *cmp.Or(e.From, &from)
	c := C.weft_entry{
		start: C.uintptr_t(memory.start), token: C.uintptr_t(e.Token), length: C.uint64_t(memory.length), match_bits: C.uint64_t(e.MatchBits),
		ignore_bits: C.uint64_t(e.IgnoreBits), min_free: C.uint64_t(e.MinFree), ni: h, portal: p.index, counter: counter, uid: math.MaxUint32,
		options: C.uint32_t(e.Flags)&^C.PTL_IOVEC | memory.options, nid: C.uint32_t(from.NID), pid: C.uint32_t(from.PID), searching: searching, choice: choice,
	}
	if e.UID != nil {
		c.uid = C.uint32_t(*e.UID)
	}
	if memory.options != 0 {
		c.options |= C.WEFT_ME_NO_START
	}
	switch {
	case e.MinFree < 0:
		return 0, fault.Invalid("MinFree is %d", e.MinFree)
	case p.ni.matching:
		c.matching = 1
	case e.From != nil || e.MatchBits|e.IgnoreBits != 0 || e.MinFree > 0 || e.Flags&(ManageLocal|NoTruncate|SkipUnexpected) != 0:
		return 0, fault.Invalid("the entry needs a Matching interface")
	}
	made := C.weft_go_append(c)
	return made.handle, cause(made.result, "the list or a flag is unknown, or there are more Segments than the limit")
}

// Unlink takes the entry off its list. It fails with [ErrInUse] while a request or an unexpected header has it, and if it has
// unlinked itself.
func (l *Link) Unlink() error {
	return core(l).close("Link.Unlink", func() error {
		result := C.int(C.PTL_IN_USE)
		if !l.spent {
			result = l.unlink()
		}
		switch result {
		case C.PTL_OK:
			l.take()
			l.forget()
		case C.PTL_ARG_INVALID: // it has unlinked itself long ago
			result = C.PTL_IN_USE
		}
		return cause(result, "")
	})
}

func (l *Link) unlink() C.int {
	h := C.ptl_handle_any_t(l.handle.Load())
	if l.ni.matching {
		return C.PtlMEUnlink(h)
	}
	return C.PtlLEUnlink(h)
}

func (l *Link) forget() {
	delete(l.portal.links, l)
	l.portal.queue.bury(l)
}
