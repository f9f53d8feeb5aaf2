package portals

// #include "for_go.h"
import "C"
import (
	"cmp"
	"math"

	"github.com/weft-hpc/weft/internal/fault"
)

// List selects one of the two lists of a [Portal], like ptl_list_t.
type List uint8

// A request is matched against the priority list first, and then against the overflow list. If an entry on the overflow
// list takes it, the portal keeps a record of the request, called an unexpected header. A later [Portal.Append] to the
// priority list finds that header, much as an MPI receive finds an unexpected message.
const (
	Priority List = iota
	Overflow
)

// Flags are the options of an [Entry].
type Flags uint32

// These are the flags of an entry, which correspond to the specification's PTL_ME_ and PTL_LE_ options. Combine them
// with |. The last three need a [Matching] interface.
const (
	AllowPut           Flags = C.PTL_ME_OP_PUT                 // accept puts and atomic operations
	AllowGet           Flags = C.PTL_ME_OP_GET                 // accept gets; FetchAtomic and Swap need AllowPut too
	UseOnce            Flags = C.PTL_ME_USE_ONCE               // unlink the entry after its first match
	NoUnexpectedHeader Flags = C.PTL_ME_UNEXPECTED_HDR_DISABLE // on the overflow list, keep no unexpected headers
	NoLinkEvent        Flags = C.PTL_ME_EVENT_LINK_DISABLE     // report no LinkEvent
	NoRequestEvents    Flags = C.PTL_ME_EVENT_COMM_DISABLE     // report no events for the requests that it takes
	NoDisabledEvent    Flags = C.PTL_ME_EVENT_FLOWCTRL_DISABLE // report no DisabledEvent
	NoSuccessEvents    Flags = C.PTL_ME_EVENT_SUCCESS_DISABLE  // report only failures
	NoOverflowEvents   Flags = C.PTL_ME_EVENT_OVER_DISABLE     // report no overflow events
	NoUnlinkEvents     Flags = C.PTL_ME_EVENT_UNLINK_DISABLE   // report no AutoUnlinkEvent or AutoFreeEvent
	CountRequests      Flags = C.PTL_ME_EVENT_CT_COMM          // count the requests that it takes on the Counter
	CountOverflow      Flags = C.PTL_ME_EVENT_CT_OVERFLOW      // count overflow events on the Counter
	CountEntryBytes    Flags = C.PTL_ME_EVENT_CT_BYTES         // count the bytes of successes, in place of the events
	ManageLocal        Flags = C.PTL_ME_MANAGE_LOCAL           // pack requests end to end, ignoring RemoteOffset
	NoTruncate         Flags = C.PTL_ME_NO_TRUNCATE            // do not match a request that is too long to fit
	SkipUnexpected     Flags = C.PTL_ME_LOCAL_INC_UH_RLENGTH   // with ManageLocal, leave room for the data of unexpected headers
)

// An Entry describes memory that a target exposes to requests, like ptl_me_t, or like ptl_le_t if the interface is not
// [Matching]. It also describes what [Portal.Search] looks for.
type Entry struct {
	Memory   []byte   // the memory, if it is contiguous
	Segments [][]byte // the memory as an I/O vector, in place of Memory
	Flags    Flags
	Counter  *Counter // counts the events that Flags choose, and may be nil
	Token    uint64   // any value, which appears in the entry's events
	UID      *uint32  // the only user who may access the entry, or nil for any

	// The remaining fields need a matching interface.
	From                  *Process // the only initiator that matches, or nil for any
	MatchBits, IgnoreBits uint64   // a request's bits must equal MatchBits, except where IgnoreBits has a 1
	MinFree               int      // with ManageLocal, the entry unlinks itself once fewer bytes than this are free
}

// A Link is the handle of an entry that has been appended to a list. A program needs to keep it only to call Unlink.
type Link struct {
	object
	portal *Portal
	spent  bool // it has unlinked itself, and is no longer among the portal's links
}

// Append adds an entry to the end of a list, like PtlMEAppend or PtlLEAppend. Its memory stays pinned while Portals can
// reach it.
//
// An entry for the priority list first takes the unexpected headers that it matches, and reports each as an overflow
// event, such as [PutOverflow]. The data of those requests stays in the overflow list's memory, where the event's Data
// points.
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

// Search looks for the unexpected headers that e matches, like PtlMESearch or PtlLESearch. With [UseOnce] it stops at
// the oldest. The results go to the portal's queue.
//
// If take is false, each header is reported as a [SearchEvent], and is kept. If take is true, each is deleted, and is
// reported as an overflow event. If no header matches, the result is a SearchEvent whose Failure is [NoMatch].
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

// Unlink takes the entry off its list, like PtlMEUnlink or PtlLEUnlink. It fails with [ErrInUse] while a request or an
// unexpected header is using the entry, and also if the entry has already unlinked itself.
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
