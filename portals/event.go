package portals

import "fmt"

// Kind is what an [Event] reports.
type Kind uint8

// The kinds. Those that end in Overflow report that an entry or a search has taken an unexpected header.
const (
	GetEvent Kind = iota
	GetOverflow
	PutEvent
	PutOverflow
	AtomicEvent
	AtomicOverflow
	FetchAtomicEvent
	FetchAtomicOverflow
	ReplyEvent
	SendEvent
	AckEvent
	DisabledEvent
	LinkEvent
	AutoUnlinkEvent
	AutoFreeEvent
	SearchEvent
)

func (k Kind) String() string {
	return name(k, "get", "get overflow", "put", "put overflow", "atomic", "atomic overflow", "fetch-atomic", "fetch-atomic overflow",
		"reply", "send", "ack", "portal disabled", "link", "auto-unlink", "auto-free", "search")
}

// Failure is how the operation of an [Event] has ended.
type Failure uint8

// The failures.
const (
	OK                  Failure = iota
	Undeliverable               // the target does not exist, has closed or has been lost
	Dropped                     // no entry has matched
	Disabled                    // the portal is
	PermissionViolation         // the entry is for another user
	OperationViolation          // the entry does not allow it
	NoMatch                     // a search has found nothing
	Unreachable                 // the target's memory does not exist
)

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

// Event is an entry of a [Queue]. The fields that do not apply to its kind are zero.
type Event struct {
	Kind    Kind
	Failure Failure
	Token   uint64 // of the operation, the entry or the search
	Lost    bool   // the queue has overflowed since the event before

	Len          int // how many bytes have moved
	RemoteOffset int // at a target, the one that was asked for, and at an initiator, the one that was used
	List         List

	// At a target:
	Data         []byte // the bytes themselves, in the entry that had them, unless that has Segments
	RequestedLen int
	Portal       int
	Initiator    Process
	UID          uint32
	MatchBits    uint64
	Header       uint64
	Operation    Operation
}
