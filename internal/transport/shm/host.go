// Package shm is the transport between the ranks of a host. They share one sparse segment in /dev/shm, which starts with
// a mailbox for each rank. Each allocates from the rest by itself, and tells another of what it has written there by
// posting its offset. Running out of shared memory is an error, and never SIGBUS.
//
// Ranks trust each other: only their user can open the segment, but what a peer writes in it is not checked.
package shm

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/setting"
)

// mailbox is where other ranks leave word for one rank. The parts that different ranks write lie on different pairs of
// cache lines.
type mailbox struct {
	posted     stack
	bell       progress.Bell
	departures atomic.Uint32 // counts the ranks that have closed
	left       atomic.Bool   // this one has
	_          [108]byte

	chunks   stack // of this rank's pool, which have been read
	messages stack // its control messages, likewise
	_        [112]byte
}

const mailboxSize = uint64(unsafe.Sizeof(mailbox{}))

// Host is one rank's part in its host's segment. Unless a method says otherwise, any goroutine may call it.
type Host struct {
	*Pool
	Space int // the size of /dev/shm

	rank  int
	own   *mailbox
	peers map[int]*mailbox // by rank, with this one

	stopping atomic.Bool
	stopped  chan struct{}

	// For the methods that are called one at a time:
	departures uint32
	items      []uint64
	spares     handle.Spares[uint64] // for control messages
}

// Join maps a segment together with the other ranks of g that are on this host. It is collective over g. It returns nil
// if there are none, or if they cannot share memory.
func Join(g bootstrap.Group) (*Host, error) {
	host, err := g.Host()
	if err != nil {
		return nil, err
	}
	h, err := join(g.Rank(), host)
	if err = g.Agree(errors.Join(err, host.Close())); err != nil && h != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, err
}

func join(rank int, host bootstrap.Group) (*Host, error) {
	if host.Size() == 1 {
		return nil, nil //nolint:nilnil // there is no segment, and that is no failure
	}
	type member struct{ rank, space int }
	mine := member{rank: rank}
	on, err := setting.SharedMemory.Get()
	if on {
		mine.space, _, err = Space()
	}
	if err := host.Agree(err); err != nil {
		return nil, err
	}
	members, err := bootstrap.Allgather(host, mine)
	if err != nil || slices.ContainsFunc(members, func(m member) bool { return m.space == 0 }) {
		return nil, err
	}
	s := new(Segment)
	if s.file, err = shareFile(host); err == nil {
		err = host.Agree(s.start(len(members), host.Rank() == 0))
	}
	if err != nil {
		if s.file != nil {
			_ = s.close() // err says more
		}
		if errors.Is(err, errApart) { // the mesh's transport then serves this host too
			err = nil
		}
		return nil, err
	}
	h := &Host{Space: members[0].space, rank: rank, peers: map[int]*mailbox{}}
	for i, m := range members {
		h.peers[m.rank] = At[mailbox](s, uint64(i+1)*mailboxSize)
	}
	h.own = h.peers[rank]
	// All the pools together take at most an eighth of the host's shared memory.
	size := min(MaxPool, h.Space/8/len(members)) / ChunkSize * ChunkSize
	h.Pool = &Pool{Arena: &Arena{Segment: s, pages: map[uint64]int{}}, Size: size, returned: &h.own.chunks}
	return h, nil
}

// start maps the mailboxes, which the first rank commits.
func (s *Segment) start(ranks int, first bool) error {
	size := uint64(ranks+1) * mailboxSize
	if size > firstWindow {
		return errors.New("a mesh has mailboxes for 4,095 ranks on a host")
	}
	if err := s.mapWindow(0); err != nil || !first {
		return err
	}
	if err := s.Commit(0, int(size)); err != nil {
		return err
	}
	At[atomic.Uint64](s, 0).Store((size + extent - 1) &^ (extent - 1))
	return nil
}

// Ranks returns those that share the segment, with this one, in order.
func (h *Host) Ranks() []int {
	if h == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(h.peers))
}

// Reaches reports whether a rank shares the segment.
func (h *Host) Reaches(rank int) bool { return h != nil && h.peers[rank] != nil }

// Post leaves an item in a rank's mailbox, and wakes that rank. The item is the offset of 8 bytes that Post may use until
// Receive has returned it, plus a tag of 1 to TagMask.
func (h *Host) Post(rank int, item uint64) {
	peer := h.peers[rank]
	peer.posted.push(h.Segment, item)
	peer.bell.Ring()
}

// PutFor gives a chunk back to the pool of the rank that has sent it.
func (h *Host) PutFor(rank int, offset uint64) { h.peers[rank].chunks.push(h.Segment, offset) }

// Pending reports whether anything has been posted to this rank. It costs one load.
func (h *Host) Pending() bool { return h != nil && !h.own.posted.empty() }

// A Handler deals with what comes to a rank.
type Handler interface {
	// Posted takes an item of Post.
	Posted(item uint64)
	// Control takes a message of Send, which is valid until it returns.
	Control(from int, message []byte)
	// Departed says that a rank has closed, with no cause, or that this one can no longer read what it posts. It comes
	// after all that the rank has posted, and may come again.
	Departed(rank int, cause error)
}

// Receive hands on all that has come, oldest first. One goroutine at a time may call it, NewMessage and Send.
func (h *Host) Receive(to Handler) {
	var gone []int // this is read first, since a rank posts before it leaves
	if departures := h.own.departures.Load(); departures != h.departures {
		h.departures = departures
		gone = slices.DeleteFunc(h.Ranks(), func(rank int) bool { return !h.peers[rank].left.Load() })
	}
	var err error
	if h.items, err = h.own.posted.take(h.Segment, h.items[:0]); err != nil {
		gone, h.items = slices.DeleteFunc(h.Ranks(), func(rank int) bool { return rank == h.rank }), nil
	}
	for _, item := range slices.Backward(h.items) {
		if item&TagMask != 0 {
			to.Posted(item)
			continue
		}
		m := At[message](h.Segment, item)
		to.Control(int(m.from), m.data[:m.length])
		h.peers[int(m.from)].messages.push(h.Segment, item)
	}
	for _, rank := range gone {
		to.Departed(rank, err)
	}
}

// Attend starts the goroutine that calls receive whenever something has come, until Close. It holds a thread.
func (h *Host) Attend(receive func()) {
	h.stopped = make(chan struct{})
	go func() {
		defer close(h.stopped)
		for {
			seen := h.own.departures.Load()
			receive()
			runtime.Gosched() // lets those that were woken run on this processor
			switch h.own.bell.Arm(); {
			case h.stopping.Load():
				return
			case h.own.posted.empty() && h.own.departures.Load() == seen:
				h.own.bell.Sleep(0)
			default:
				h.own.bell.Disarm()
			}
		}
	}()
}

// Close tells the other ranks that this one has left, and unmaps the segment. What it has written stays for them.
func (h *Host) Close() error {
	if h.stopping.Store(true); h.stopped != nil {
		h.own.bell.Ring()
		<-h.stopped
	}
	h.Trim()
	h.own.left.Store(true)
	for _, peer := range h.peers {
		peer.departures.Add(1)
		peer.bell.Ring()
	}
	return h.close()
}
