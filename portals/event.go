package portals

import "fmt"

// Kind says what an [Event] reports, like ptl_event_kind_t.
type Kind uint8

// These are the kinds of event. [ReplyEvent], [SendEvent] and [AckEvent] occur at the initiator, and the others at the
// target. A kind that ends in Overflow reports that a new entry or a search has taken an unexpected header.
const (
	GetEvent            Kind = iota // a get has read an entry's memory
	GetOverflow                     // the same, earlier, on the overflow list
	PutEvent                        // a put has written an entry's memory
	PutOverflow                     // the same, earlier, on the overflow list
	AtomicEvent                     // an Atomic has updated an entry's memory
	AtomicOverflow                  // the same, earlier, on the overflow list
	FetchAtomicEvent                // a FetchAtomic or a Swap has updated an entry's memory
	FetchAtomicOverflow             // the same, earlier, on the overflow list
	ReplyEvent                      // the data of a Get, a FetchAtomic or a Swap has arrived
	SendEvent                       // the data has been sent, so its memory may be reused
	AckEvent                        // the target has acknowledged a Put or an Atomic
	DisabledEvent                   // flow control has disabled the portal
	LinkEvent                       // an entry has been added to its list
	AutoUnlinkEvent                 // an entry has unlinked itself
	AutoFreeEvent                   // no unexpected header refers to an unlinked overflow entry any longer
	SearchEvent                     // a result of Portal.Search
)

// String returns a short name for the kind, such as "put" or "put overflow".
func (k Kind) String() string {
	return name(k, "get", "get overflow", "put", "put overflow", "atomic", "atomic overflow", "fetch-atomic", "fetch-atomic overflow",
		"reply", "send", "ack", "portal disabled", "link", "auto-unlink", "auto-free", "search")
}

// Failure says whether the operation of an [Event] has failed, and why, like ptl_ni_fail_t.
type Failure uint8

// These are the outcomes of an operation.
const (
	OK                  Failure = iota // the operation has succeeded
	Undeliverable                      // the target does not exist, has closed or has been lost
	Dropped                            // no entry has matched
	Disabled                           // the target's portal is disabled
	PermissionViolation                // the entry is for another user
	OperationViolation                 // the entry does not allow this operation
	NoMatch                            // a search has found nothing
	Unreachable                        // the target's memory does not exist
)

// String returns a short name for the outcome, such as "ok" or "dropped".
func (f Failure) String() string {
	return name(f, "ok", "undeliverable", "dropped", "portal disabled", "permission violation", "operation violation", "no match",
		"unreachable memory")
}

func name[T ~uint8](v T, names ...string) string {
	if int(v) < len(names) {
		return names[v]
	}
	return fmt.Sprint(uint8(v))
}

// An Event reports a step of an operation to a [Queue], like ptl_event_t. The fields that do not apply to its kind are
// zero.
type Event struct {
	Kind    Kind
	Failure Failure
	Token   uint64 // the Token of the Op or the Entry
	Lost    bool   // the queue has overflowed, so events before this one are missing

	Len          int  // how many bytes have moved
	RemoteOffset int  // at a target, the offset that was asked for; at an initiator, the one that was used
	List         List // the list of the entry that matched

	// The remaining fields are set only at a target.
	Data         []byte    // the bytes that were accessed, in the entry's own memory; nil if it has Segments
	RequestedLen int       // the Len of the Op, which exceeds the event's Len if the request was truncated
	Portal       int       // the portal's index
	Initiator    Process   // the process that sent the request
	UID          uint32    // the initiator's user id
	MatchBits    uint64    // the MatchBits of the Op
	Header       uint64    // the Header of the Op
	Operation    Operation // the operation, if the request is atomic
}
