// Package scratch allocates the scratch space of a team's collectives. It is a pure state machine: it says
// which slot to use and which signal to send, and its caller moves the bytes.
//
// Every rank has the same number of slots. A configuration, such as a tree with a certain root, divides them
// into lanes, one for each peer that writes there. The pieces between two ranks have tickets, which both count
// alike, so a writer knows where each goes without asking. A signal says up to which ticket there is room.
//
//	               Begin, same configuration
//	                 ┌──────────────┐
//	                 v              │           Begin, another: refused
//	drained ──────> busy ───────────┘           until the last End
//	   ^    Begin    │
//	   └─────────────┘ the last End
//
// When the configuration changes, the tickets of each lane jump past any that the old one had room for. So its
// signals mean nothing in the new one, and of a peer's signals only the greatest matters: none can be lost by
// coming early, or by being overtaken.
package scratch

// Config names a pattern of communication. Ranks go through the same series of them.
type Config struct{ Kind, Variant int }

// Edge joins this rank to a peer, in both directions. The peer has the same edge with the lanes exchanged.
type Edge struct {
	Peer    int
	In, Out int // the lane here that the peer writes to, and the lane there that this rank does
}

// Allocator is one rank's state. One goroutine at a time may use it.
type Allocator struct {
	slots  int
	config Config
	set    bool // there is a configuration
	active int  // operations
	lanes  []*Lane
	peers  map[int]*Lane
}

// New returns an allocator for ranks that each have that many slots.
func New(slots int) *Allocator { return &Allocator{slots: slots, peers: map[int]*Lane{}} }

// Begin admits an operation, unless others still use another configuration. If it reports a change, the caller
// calls Configure next. Operations must be offered in order, and none before the last was admitted.
func (a *Allocator) Begin(c Config) (admitted, change bool) {
	if change = !a.set || c != a.config; change && a.active > 0 {
		return false, false
	}
	a.config, a.set = c, true
	a.active++
	return true, change
}

// End says that an operation has read and written all that it had reserved.
func (a *Allocator) End() { a.active-- }

// Configure divides the slots into a number of lanes, which is the same on all ranks. All slots here are free, so
// the caller forgets what they held, and then sends each lane's Limit to its peer.
func (a *Allocator) Configure(edges []Edge, lanes int) {
	a.lanes = a.lanes[:0]
	for _, e := range edges {
		l := a.peers[e.Peer]
		if l == nil {
			l = &Lane{Peer: e.Peer}
			a.peers[e.Peer] = l
		}
		l.width = a.slots / lanes
		l.in.restart(e.In*l.width, a.slots)
		l.out.restart(e.Out*l.width, a.slots)
		l.granted = l.in.next + Ticket(l.width)
		a.lanes = append(a.lanes, l)
	}
}

// Lanes returns those of the configuration, in the order of its edges.
func (a *Allocator) Lanes() []*Lane { return a.lanes }

// Ticket numbers a piece between two ranks. It is never 0.
type Ticket uint64

// Lane is the two rings of slots between this rank and a peer.
type Lane struct {
	Peer int

	width   int
	in, out cursor
	granted Ticket // the last signal to the peer
	allowed Ticket // the greatest from it
}

type cursor struct {
	next, reserved Ticket
	first, at      int // the lane's first slot, and the next piece's place in it
}

func (c *cursor) restart(first, jump int) {
	c.reserved += Ticket(jump)
	c.next, c.first, c.at = c.reserved, first, 0
}

func (c *cursor) reserve(pieces int) Ticket {
	c.reserved += Ticket(pieces)
	return c.reserved - Ticket(pieces)
}

func (c *cursor) pass(width int) {
	if c.next, c.at = c.next+1, c.at+1; c.at == width {
		c.at = 0
	}
}

// ReserveOut returns the first of the tickets for some pieces to the peer. They need not all fit at once.
func (l *Lane) ReserveOut(pieces int) Ticket { return l.out.reserve(pieces) }

// ReserveIn is the peer's counterpart.
func (l *Lane) ReserveIn(pieces int) Ticket { return l.in.reserve(pieces) }

// Full reports whether the next piece to the peer has to wait for a signal.
func (l *Lane) Full() bool { return l.out.next >= l.allowed }

// Signal takes in one of the peer's. They may come in any order.
func (l *Lane) Signal(limit Ticket) { l.allowed = max(l.allowed, limit) }

// Writable returns the peer's slot for a piece, if it is that piece's turn and the slot is free.
func (l *Lane) Writable(t Ticket) (slot int, ok bool) {
	return l.out.first + l.out.at, t == l.out.next && t < l.allowed
}

// Wrote says that the piece which was writable has been sent.
func (l *Lane) Wrote() { l.out.pass(l.width) }

// Readable returns the slot here in which a piece will lie, if it is that piece's turn.
func (l *Lane) Readable(t Ticket) (slot int, ok bool) { return l.in.first + l.in.at, t == l.in.next }

// Read frees the slot of the piece that was readable, and reports whether the peer is due a new Limit. That is
// so for each half of the lane, so a peer that waits for room always gets it.
func (l *Lane) Read() (due bool) {
	l.in.pass(l.width)
	limit := l.in.next + Ticket(l.width)
	if due = 2*(limit-l.granted) >= Ticket(l.width); due {
		l.granted = limit
	}
	return due
}

// Limit returns the signal for the peer.
func (l *Lane) Limit() Ticket { return l.granted }
