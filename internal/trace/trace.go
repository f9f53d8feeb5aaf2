// Package trace records a rank's calls, waits and messages for WEFT_TRACE.
package trace

// On reports whether this rank is being traced. The other functions may be called only if it is.
func On() bool { return false }

// Call is a call of the API that is in progress.
type Call struct{}

// Enter begins a call, whose site it finds.
func Enter() Call { return Call{} }

// Leave ends a call.
func (Call) Leave() {}

// Collective is one rank's part in a collective.
type Collective struct {
	Context int64  // as in Message
	Number  uint64 // counts the collectives in that context, alike on all its ranks
	Bytes   int    // what this rank contributes
}

// LeaveCollective ends a call that has run or started a collective.
func (Call) LeaveCollective(Collective) {}

// Message is one end of a point-to-point message.
type Message struct {
	Context int64 // names the communicator alike on all its ranks, or is -1 if they have no name for it
	Peer    int   // a rank of the world, or -1 if it is outside that
	Tag     int
	Bytes   int
	Order   uint64 // of a receive: it grows with the time at which the receives were started, which is the order in which they match
}

// Sent records that a send has been started.
func Sent(Message) {}

// Received records that a receive has completed. It may be called on any goroutine.
func Received(Message) {}
