package p2p

import (
	"errors"
	"slices"

	"github.com/weft-hpc/weft/internal/direct"
	"github.com/weft-hpc/weft/internal/fault"
)

// On a direct communicator, messages within a host go over the rings of package direct, and Go matches them. This file
// starts and ends direct mode, and finds each message's communicator. direct_message.go has the sends and receives, and
// direct_collective.go the collectives.

// maxHeld is how much memory unexpected messages may take while this rank waits for nothing. Their senders wait after that.
const maxHeld = 4 << 20

// rings is guarded by mu.
var rings struct {
	link     *direct.Link // nil outside direct mode and strict check mode, and on a rank that shares memory with no other
	teams    Teams        // likewise, but only in direct mode
	hosts    []int32      // by world rank, the first rank that it shares memory with
	contexts map[int64]*Comm
	reading  bool // advanceRings is in progress
	receives int  // the deferred receives that a ring may have the message for

	// A peer may send on a new communicator while this rank is still making it, and does not know its context yet.
	deriving int
	early    []*direct.Message
}

// directComm is the part of a communicator that only a direct one has.
type directComm struct {
	context  int64                        // the same on all of its ranks, and on no other communicator
	oneHost  bool                         // every rank of it, in both groups, has rings to the others
	shadow   *Comm                        // has the context's complement, for the messages that make up a collective
	blocks   []block                      // those of the collective in progress
	panicked any                          // what its reduction has panicked with
	room     [2][maxShortBytes / 8]uint64 // for reduceShort
	hierarchy
}

// openRings is collective over the world. It returns the values for rings.link and rings.hosts.
func openRings(world *Comm) (link *direct.Link, hosts []int32, err error) {
	if err := Agree(world, nil); err != nil { // compares the builds' formats
		return nil, nil, err
	}
	if link, err = direct.Open(world.Group(), mu, ringOwner{}); err != nil {
		return nil, nil, err
	}
	first := int32(world.rank)
	if link != nil {
		first = int32(link.Ranks()[0])
	}
	hosts, err = Allgather(world, first)
	return link, hosts, err
}

// onThisHost reports whether there are rings to a rank of the world.
func onThisHost(rank int) bool {
	return rings.link != nil && rings.hosts[rank] == rings.hosts[fault.Rank()]
}

// startDirect is collective over the world.
func startDirect(world *Comm, open OpenTeams) error {
	link, hosts, err := openRings(world)
	if err != nil {
		return err
	}
	host, err := world.Private(true)
	if err != nil {
		return err
	}
	var teams Teams
	if link != nil { // which all of host's ranks have, or none
		teams, err = open(host.Group())
	}
	if err = Agree(world, errors.Join(err, host.Close())); err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	rings.link, rings.teams, rings.hosts, rings.contexts = link, teams, hosts, map[int64]*Comm{}
	session.self.loneDirect = true
	ranks, err := world.group(false)
	if err == nil {
		world.makeDirect(0, ranks, ranks)
	}
	return err
}

// stopDirect lets go of the shared memory, once no other rank can be in a collective that needs this one's.
func stopDirect() error {
	mu.Lock()
	link, teams := rings.link, rings.teams
	if link == nil {
		mu.Unlock()
		return nil
	}
	link.Abandon(errOutlived)
	rings.link, rings.teams = nil, nil
	mu.Unlock()
	if teams == nil { // check mode has opened the link, for its notes
		return link.Close()
	}
	return errors.Join(teams.Close(), link.Close())
}

// makeDirect is given the world ranks of c's group, and of the one that it sends to. mu is held, here and below.
func (c *Comm) makeDirect(context int64, ours, theirs []int) {
	elsewhere := func(rank int) bool { return rings.hosts[rank] != rings.hosts[fault.Rank()] }
	d := &directComm{context: context, oneHost: !slices.ContainsFunc(ours, elsewhere) && !slices.ContainsFunc(theirs, elsewhere)}
	if c.direct, rings.contexts[context] = d, c; rings.link == nil {
		return
	}
	c.rings = make([]*direct.Peer, len(theirs))
	for rank, member := range theirs {
		if !elsewhere(member) {
			c.rings[rank] = rings.link.Peer(member)
		}
	}
	deliverEarly()
}

// shadow returns the communicator on which a direct one's collectives send. It makes no call to MPI.
func (c *Comm) shadow() *Comm {
	d := c.direct
	if d.shadow == nil {
		d.shadow = &Comm{
			handle: c.handle, rank: c.rank, size: c.size, peers: c.peers, private: true,
			direct: &directComm{context: ^d.context, oneHost: true}, rings: c.rings,
		}
	}
	return d.shadow
}

// free is called when the communicator is freed.
func (d *directComm) free() {
	delete(rings.contexts, d.context)
	if d.shadow != nil {
		d.shadow.discardUnexpected()
	}
	d.hierarchy.free()
}

// endDeriving takes mu.
func endDeriving() {
	mu.Lock()
	defer mu.Unlock()
	rings.deriving--
	deliverEarly()
}

func deliverEarly() {
	early := rings.early
	rings.early = nil
	for _, m := range early {
		ringOwner{}.Arrived(m)
	}
}

// ringOwner is this package as a direct.Handler.
type ringOwner struct{}

func (ringOwner) Wants() bool { return rings.receives > 0 || checks.auditor.Pending() > 0 }

func (ringOwner) Arrived(m *direct.Message) {
	if m.Context == noteContext {
		noteArrived(m)
		return
	}
	c := rings.contexts[max(m.Context, ^m.Context)]
	if c != nil && m.Context < 0 {
		c = c.shadow() // which stays open for a collective that is in progress when c closes
	}
	switch {
	case c == nil && rings.deriving > 0:
		rings.early = append(rings.early, m)
	case c == nil || c.ref.Closed():
		if m.Context >= 0 {
			dropped(m.Context, pattern(int(m.Source), int(m.Tag)), fault.Rank(), m.Size) // its note has come before it
		}
		message{ring: m}.drop(c)
	default:
		c.deliver(pattern(int(m.Source), int(m.Tag)), message{ring: m, size: m.Size})
	}
}

func (ringOwner) Knocked() {
	if rings.link == nil || rings.link.Held() >= maxHeld && pending()+collectives+serving.windows == 0 {
		return
	}
	late = errors.Join(late, fault.Wrap("Recv", fault.None, advanceRings(true)))
}

// advanceRings is direct.Link.Advance.
func advanceRings(all bool) error {
	rings.reading = true
	moved, err := rings.link.Advance(all)
	if rings.reading = false; moved {
		completions++
	}
	return err
}
