package mesh

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/internal/fault"
)

// anyPeer is the peer of an inbox.
const anyPeer = fault.None

type address struct{ peer, id int }

// ports pairs the rings that senders announce with this rank's receivers. Guarded by the mesh's mu.
type ports struct {
	senders   map[address]*Sender
	receivers map[address]*Receiver
	direct    map[int]int     // how many receivers that are not inboxes have each id
	unclaimed map[int][]*ring // by id, oldest first
	// owed counts the senders that a closed receiver was still waiting for. They are refused when they
	// come, unless the id has been opened again by then.
	owed map[address]int
	gone map[int]error // ranks that have closed their mesh, or have been lost
}

func newPorts() ports {
	return ports{
		map[address]*Sender{}, map[address]*Receiver{}, map[int]int{}, map[int][]*ring{}, map[address]int{}, map[int]error{},
	}
}

func (p *ports) ends() ([]*Sender, []*Receiver) {
	return slices.Collect(maps.Values(p.senders)), slices.Collect(maps.Values(p.receivers))
}

// intake is the part of a Receiver that the mesh writes.
type intake struct {
	wanted   int // senders that have yet to announce themselves
	incoming []arrival
	deserted error // why the one peer will never open the channel
}

// arrival is a sender's ring, or the reason why it was refused.
type arrival struct {
	ring *ring
	from int
	err  error
}

// offer finds a receiver for a ring that has been announced, or keeps it for one.
func (m *Mesh) offer(r *ring) {
	id := int(r.id)
	addresses := [2]address{{r.peer, id}, {anyPeer, id}}
	for _, a := range addresses {
		if receiver := m.receivers[a]; receiver != nil && receiver.wanted > 0 {
			m.give(receiver, r)
			return
		}
	}
	for _, a := range addresses {
		if m.owed[a] > 0 {
			if m.owed[a]--; m.owed[a] == 0 {
				delete(m.owed, a)
			}
			m.refuse(r, refused)
			return
		}
	}
	m.unclaimed[id] = append(m.unclaimed[id], r)
}

func (m *Mesh) give(receiver *Receiver, r *ring) {
	a := arrival{ring: r, from: r.peer}
	if r.hash == receiver.layout.Hash {
		r.wakes[receiving].Store(&receiver.wake)
	} else {
		a.ring, a.err = nil, fault.New(fault.ErrType, "the sender has %s and the receiver has %s, which differ in name or fields",
			r.typeName(), receiver.layout.Name)
		m.refuse(r, refused|wrongType)
	}
	receiver.wanted--
	receiver.incoming = append(receiver.incoming, a)
	receiver.alert()
}

// refuse ends the receiving side of r, for the reason in flags.
func (m *Mesh) refuse(r *ring, flags uint32) {
	if r.mirror != nil {
		m.reject(r.mirror, flags)
		return
	}
	r.flags.Or(flags)
	m.wakeIfParked(r, sending)
	delete(m.rings, r.offset)
	m.unref(r)
}

// bind opens an address for a receiver, and gives it the rings that have been waiting for it.
func (m *Mesh) bind(r *Receiver) error {
	m.listen()
	inbox := address{anyPeer, r.id}
	if m.receivers[r.address] != nil || m.receivers[inbox] != nil || r.peer == anyPeer && m.direct[r.id] > 0 {
		return fault.New(fault.ErrInUse, "a receiver or an inbox with id %d is open", r.id)
	}
	m.receivers[r.address] = r
	delete(m.owed, r.address)
	if r.peer != anyPeer {
		m.direct[r.id]++
	}
	waiting := slices.DeleteFunc(m.unclaimed[r.id], func(ring *ring) bool {
		fits := r.wanted > 0 && (r.peer == anyPeer || r.peer == ring.peer)
		if fits {
			m.give(r, ring)
		}
		return fits
	})
	if m.unclaimed[r.id] = waiting; len(waiting) == 0 {
		delete(m.unclaimed, r.id)
	}
	if r.far && r.peer != anyPeer && m.remotes[r.peer] == nil {
		m.remote(r.peer).Greet()
	}
	if cause := m.gone[r.peer]; cause != nil {
		r.desert(cause)
	}
	return nil
}

// unbind undoes bind, and refuses the rings that the receiver has not taken.
func (m *Mesh) unbind(r *Receiver) {
	m.listen()
	for _, a := range r.incoming {
		if a.ring != nil {
			m.refuse(a.ring, refused)
		}
	}
	if r.wanted > 0 {
		m.owed[r.address] = r.wanted
	}
	r.intake = intake{}
	delete(m.receivers, r.address)
	if r.peer != anyPeer {
		if m.direct[r.id]--; m.direct[r.id] == 0 {
			delete(m.direct, r.id)
		}
	}
}

func (r *Receiver) desert(cause error) {
	if r.wanted > 0 {
		r.wanted, r.deserted = 0, fmt.Errorf("%w, without having opened the channel", cause)
		r.alert()
	}
}

// departed fails the ends that would wait for ever for a rank that has closed its mesh, or has been lost.
func (m *Mesh) departed(rank int, cause error) {
	if m.gone[rank] != nil {
		return
	}
	m.gone[rank] = cause
	for a, s := range m.senders {
		if a.peer == rank {
			s.ring.flags.Or(refused)
			s.wake.Wake()
		}
	}
	for a, r := range m.receivers {
		if a.peer == rank {
			r.desert(cause)
		}
	}
	for _, b := range m.boards {
		b.deserted(rank, cause)
	}
}
