package p2p

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weft-hpc/weft/internal/combine"
	"github.com/weft-hpc/weft/internal/direct"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// schedule runs a persistent collective as messages between Weft's ranks, in one or two steps. Each block goes straight to
// the rank that needs it, so it is for a few ranks, or for collectives that send a block to each peer anyway. The libraries'
// own persistent collectives take two or three times as long as their blocking ones, if the blocks are short.
type schedule struct {
	wire  *Comm
	steps []step
	probe func(tries int) (bool, error)

	// Of the request in progress, guarded by mu:
	at     int  // the step
	polled bool // since it began
	err    error
}

// step sends and receives its blocks side by side.
type step struct {
	sends, receives []block
	long            bool                // one of the receives is
	own             [Receive + 1][]byte // by mode, the block that this rank has for itself
	before, after   func()              // may be nil
}

const (
	// firstScheduleTag lies above the tags of the blocking collectives on the same shadow.
	firstScheduleTag = 1 << 10
	// maxWholeReduction is the length up to which ranks send all of their values. Each reduces one share of longer ones.
	maxWholeReduction = 4 << 10
)

// ownRanks reports whether every rank of c makes its calls through Weft. C code may make them on a handle that was imported.
// In a job that outlives its ranks none counts as such, since a revocation would not reach Weft's own messages.
func (c *Comm) ownRanks() bool {
	return c.AllWeft() && !tolerant && (c.named || c.outside || c.size == 1 && !c.inter)
}

// suitsSchedule reports whether sending each block straight to its rank is as good as what MPI does.
func (c *Comm) suitsSchedule(k *Call, dst *side, overRings bool) bool {
	switch t, op := kinds[k.Kind], k.Reducer.op; {
	case !c.ownRanks() || c.inter || c.size == 1 || t.views && !k.broadcasts():
		return false
	case t.reduces && (k.Kind != libmpi.Reduce && k.Kind != libmpi.Allreduce || op < libmpi.Sum || op > libmpi.Xor):
		return false
	case t.flow == amongNeighbors, overRings && (t.dst == varied || t.src == varied):
		return true
	case k.broadcasts() && !overRings && dst.size(k.Layout.Size) > maxWholeReduction:
		return c.size <= 3 // a tree would be no shallower
	}
	return c.size <= maxShortRanks
}

// scheduleWire returns the communicator for the messages of c's schedules, or nil if it can have none. It is collective.
func (c *Comm) scheduleWire(overRings bool) (*Comm, error) {
	mu.Lock()
	k := c.kept()
	if overRings {
		k.wire, k.wired = c.shadow(), true
	}
	if mu.Unlock(); k.wired {
		return k.wire, nil
	}
	// Without the poller, a schedule would stand still while its rank blocks in MPI.
	levels := []int64{0, -int64(job.Level())}
	err := c.greatest(levels[:1], levels[1:])
	if err == nil && -levels[0] == int64(libmpi.Multiple) {
		k.wire, err = c.privateCopy()
	}
	k.wired = err == nil
	return k.wire, err
}

// privateCopy is called within a collective.
func (c *Comm) privateCopy() (*Comm, error) {
	if err := c.awaitReduceScatters(); err != nil {
		return nil, err
	}
	makeRoom()
	return c.privateChild(libmpi.CommDup(c.handle))
}

// newSchedule returns nil if a collective, which has been checked, is left to MPI. All ranks get the same answer.
func (c *Comm) newSchedule(k *Call, dst, src *side, inPlace bool) (*schedule, error) {
	t, overRings := kinds[k.Kind], c.direct != nil && c.direct.oneHost
	if !c.suitsSchedule(k, dst, overRings) {
		return nil, nil
	}
	wire, err := c.scheduleWire(overRings)
	if wire == nil {
		return nil, err
	}
	mu.Lock()
	defer mu.Unlock()
	s, tags := &schedule{wire: wire}, neighborTag+1
	if t.flow == amongNeighbors && c.topology.Grid {
		tags += len(c.topology.Dests)
	}
	first := firstScheduleTag + c.kept().tags
	if first+tags > maxTag {
		return nil, nil
	}
	c.kept().tags += tags
	if s.probe = s.advance; t.reduces {
		s.steps = c.reductionSteps(k, dst.mem, src.mem)
	} else {
		s.steps = []step{c.movementStep(k, dst, *src, inPlace)}
	}
	for i := range s.steps {
		step := &s.steps[i]
		for i, b := range step.receives {
			step.receives[i].tag, step.long = first+b.tag, step.long || len(b.mem) > direct.MinShort
		}
		for i, b := range step.sends {
			if step.sends[i].tag += first; overRings {
				err = cmp.Or(err, c.rings[b.peer].Connect())
			}
		}
	}
	return s, err
}

// others returns a block for each rank but this one, beginning with the next.
func (c *Comm) others(mode Mode, mem func(peer int) []byte) (blocks []block) {
	for i := 1; i < c.size; i++ {
		peer := (c.rank + i) % c.size
		blocks = append(blocks, block{mem: mem(peer), peer: peer, mode: mode})
	}
	return blocks
}

func (c *Comm) movementStep(k *Call, dst *side, src side, inPlace bool) (s step) {
	switch nothing := func(int) []byte { return nil }; {
	case k.Kind == libmpi.Barrier:
		return step{sends: c.others(Standard, nothing), receives: c.others(Receive, nothing)}
	case k.broadcasts():
		return c.broadcastStep(dst.part(0, k.Layout.Size), k.Layout.Size, k.Root)
	case inPlace && src.form != whole && dst.form != whole: // the blocks that come overwrite those that go
		from, staged := src.mem, make([]byte, len(src.mem))
		src.mem, s.before = staged, func() { copy(staged, from) }
	}
	sort := func(blocks []block) []block {
		return slices.DeleteFunc(blocks, func(b block) bool {
			if c.isOwn(&b) && !inPlace {
				s.own[b.mode] = b.mem
			}
			return c.isOwn(&b)
		})
	}
	s.sends = sort(slices.Collect(c.blocksOf(k, &src, false)))
	s.receives = sort(slices.Collect(c.blocksOf(k, dst, true)))
	return s
}

// broadcastStep packs a buffer that has gaps, since other ranks may have none.
func (c *Comm) broadcastStep(buf layout.Part, elemSize, root int) (s step) {
	packed := layout.Part{Mem: buf.Mem}
	if buf.View != nil {
		if packed.Mem = make([]byte, buf.Size(elemSize)); root == c.rank {
			s.before = func() { layout.Copy(packed, buf, elemSize) }
		} else {
			s.after = func() { layout.Copy(buf, packed, elemSize) }
		}
	}
	if root == c.rank {
		s.sends = c.others(Standard, func(int) []byte { return packed.Mem })
	} else {
		s.receives = []block{{mem: packed.Mem, peer: root, mode: Receive}}
	}
	return s
}

// reductionSteps combines the values in the order of the ranks, so that all get the same bits.
func (c *Comm) reductionSteps(k *Call, dst, src []byte) []step {
	size, shared := k.Layout.Size, len(src) > maxWholeReduction && c.size > 2 || len(src) > 16*maxWholeReduction
	gets := func(rank int) bool { return k.Kind == libmpi.Allreduce || rank == k.Root }
	share := func(mem []byte, rank int) []byte {
		if n := len(mem) / size; shared {
			return mem[n*rank/c.size*size : n*(rank+1)/c.size*size]
		}
		return mem
	}
	toAll := func(blocks []block) []block {
		return slices.DeleteFunc(blocks, func(b block) bool { return !gets(b.peer) })
	}
	first := step{sends: c.others(Standard, func(peer int) []byte { return share(src, peer) })}
	if !shared {
		if first.sends = toAll(first.sends); !gets(c.rank) {
			return []step{first}
		}
	}
	values := make([][]byte, c.size)
	values[c.rank] = share(src, c.rank)
	first.receives = c.others(Receive, func(peer int) []byte {
		values[peer] = layout.Bytes(make([]uint64, (len(values[c.rank])+7)/8))[:len(values[c.rank])]
		return values[peer]
	})
	total := values[0] // so far
	if c.rank == 0 {
		total = values[1]
	}
	result, f := total, combine.Of(k.Reducer.op, k.Layout.Kind)
	if gets(c.rank) {
		result = share(dst, c.rank)
	}
	first.after = func() {
		left := values[0]
		for _, v := range values[1 : c.size-1] {
			f(total, left, v)
			left = total
		}
		f(result, left, values[c.size-1])
	}
	if len(result) == 0 {
		first.after = nil
	}
	if !shared {
		return []step{first}
	}
	second := step{sends: toAll(c.others(Standard, func(int) []byte { return result }))}
	if gets(c.rank) {
		second.receives = c.others(Receive, func(peer int) []byte { return share(dst, peer) })
	}
	return []step{first, second}
}

// start makes r the request for one run. mu is held, here and below.
func (s *schedule) start(r *operation) {
	s.at, s.err, r.probe = 0, nil, s.probe
	if s.begin(); len(s.steps[0].receives) == 0 {
		if done, err := s.advance(1); done {
			r.finish(err)
		}
	}
}

// begin starts the step. Short receives are left to the first poll, which mostly finds their messages and needs no request.
func (s *schedule) begin() {
	step := &s.steps[s.at]
	if step.before != nil {
		step.before()
	}
	if s.polled = false; step.long {
		for i := range step.receives {
			s.move(&step.receives[i], 1)
		}
	}
	for i := range step.sends {
		s.move(&step.sends[i], 1)
	}
}

// move starts to move a block. With more tries than one, it waits a moment for the message.
func (s *schedule) move(b *block, tries int) {
	w, p := s.wire, s.wire.ringTo(b.peer)
	switch {
	case p == nil:
		b.request = moveBytes(w.handle, b.mem, b.peer, b.tag, b.mode == Receive, tries)
		return
	case b.mode != Receive:
		if p.Quick(w.envelope(b.tag), b.mem) {
			return
		}
	case tries > 1:
		p.Peek(true)
		if status, ok := w.takeShort(p, b.mem, b.tag, 1); ok {
			s.ended(b, status, nil)
			return
		}
	}
	b.request = w.borrowFor("Collective", &Message{Mode: b.mode, Layout: byteLayout, Buf: b.mem, Peer: b.peer, Tag: b.tag}, false)
}

func (s *schedule) ended(b *block, status Status, err error) {
	if err == nil && s.wire.rings != nil && status.Count != len(b.mem) {
		err = errBlockLength(b.peer, status.Count, len(b.mem))
	}
	if b.request = nil; errors.Is(err, fault.ErrTruncated) {
		err = fault.New(fault.ErrMismatch, "rank %d has sent more than the %d bytes of its block here", b.peer, len(b.mem))
	}
	s.err = cmp.Or(s.err, err)
}

// collect reports whether all of the blocks have been moved.
func (s *schedule) collect(blocks []block) bool {
	for i := len(blocks) - 1; i >= 0; i-- {
		if r := blocks[i].request; r != nil {
			if r.stage != finished {
				return false
			}
			s.ended(&blocks[i], r.status, errors.Unwrap(r.err)) // the request names the operation
			r.state = state{}
			spares.Put(r)
		}
	}
	return true
}

// advance is the request's probe. After an error it still takes every step, so that no other rank waits for ever.
func (s *schedule) advance(int) (bool, error) {
	for {
		step := &s.steps[s.at]
		if !s.polled {
			s.polled = true
			copy(step.own[Receive], step.own[Standard])
			for i := 0; i < len(step.receives) && !step.long; i++ {
				if holding+pending() <= 1 { // there is only this request
					s.move(&step.receives[i], LoneTries)
				} else {
					s.move(&step.receives[i], 1)
				}
			}
		}
		if !s.collect(step.receives) || !s.collect(step.sends) {
			return false, nil
		}
		if step.after != nil {
			step.after()
		}
		if s.at++; s.at == len(s.steps) {
			return true, s.err
		}
		s.begin()
	}
}
