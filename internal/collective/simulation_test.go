package collective

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/scratch"
)

// The simulation runs the real plans and allocators of a whole team. Pieces and signals arrive in any order, even
// between one pair of ranks, and ranks start their operations at any time.

type simulation struct {
	t       *testing.T
	random  *rand.Rand
	ranks   []*simulated
	hosts   []int
	events  []func()
	crossed int // bytes between hosts
}

type simulated struct {
	*simulation
	machine
	rank     int
	slots    []Slot
	pieces   [][]byte
	writers  []writing // the last to each slot
	signals  map[int]uint64
	finished int
	roused   bool
}

type writing struct {
	from   int
	ticket uint64
}

func (s *simulation) later(event func()) { s.events = append(s.events, event) }

func (r *simulated) rouse() {
	if !r.roused {
		r.roused = true
		r.later(func() {
			r.roused = false
			if _, failed := r.advance(); failed != nil {
				r.t.Fatalf("rank %d: %v", r.rank, failed.cause)
			}
		})
	}
}

func (r *simulated) Slot(slot int) *Slot         { return &r.slots[slot] }
func (r *simulated) Piece(slot, n int) []byte    { return r.pieces[slot][:n] }
func (r *simulated) Signalled(member int) uint64 { return r.signals[member] }

// live reports whether a piece has been sent to a slot, and has yet to be read.
func (r *simulated) live(slot int) bool {
	w := r.writers[slot]
	if w.ticket == 0 {
		return false
	}
	if r.slots[slot].Stamp != w.ticket {
		return true
	}
	lanes := r.allocator.Lanes()
	i := slices.IndexFunc(lanes, func(l *scratch.Lane) bool { return l.Peer == w.from })
	for back := range scratch.Ticket(len(r.slots)) {
		if i >= 0 {
			if _, turn := lanes[i].Readable(scratch.Ticket(w.ticket) - back); turn {
				return true
			}
		}
	}
	return false
}

func (r *simulated) Clear() {
	for slot := range r.slots {
		if r.live(slot) {
			r.t.Fatalf("rank %d has changed its configuration while slot %d is live", r.rank, slot)
		}
	}
	clear(r.slots)
	clear(r.writers)
}

func (r *simulated) Put(member, slot int, stamp uint64, label *Label, piece []byte) error {
	to, head, data := r.ranks[member], Slot{Stamp: stamp, Label: *label}, append(layout.Grow(nil, len(piece)), piece...)
	if to.live(slot) || len(piece) > r.body {
		r.t.Fatalf("rank %d writes %d bytes over rank %d's slot %d, which has %+v", r.rank, len(piece), member, slot, to.writers[slot])
	}
	if to.writers[slot] = (writing{r.rank, stamp}); r.hosts[r.rank] != r.hosts[member] {
		r.crossed += len(piece)
	}
	to.slots[slot].Stamp = 0
	r.later(func() {
		to.slots[slot], to.pieces[slot] = head, data
		to.rouse()
	})
	return nil
}

func (r *simulated) Signal(member int, value uint64) {
	to := r.ranks[member]
	r.later(func() {
		to.signals[r.rank] = max(to.signals[r.rank], value)
		to.rouse()
	})
}

func newSimulation(t *testing.T, random *rand.Rand, hosts []int) *simulation {
	s := &simulation{t: t, random: random, hosts: hosts}
	for rank := range hosts {
		m, g := newMachine(hosts, rank, minScratch)
		r := &simulated{
			simulation: s, machine: m, rank: rank, signals: map[int]uint64{},
			slots: make([]Slot, g.Slots), pieces: make([][]byte, g.Slots), writers: make([]writing, g.Slots),
		}
		r.segment, s.ranks = r, append(s.ranks, r)
	}
	return s
}

// run carries out each rank's calls.
func (s *simulation) run(calls [][]Call) {
	for _, r := range s.ranks {
		var start func(i int)
		start = func(i int) {
			o := &operation{Call: calls[r.rank][i], finish: func(error) { r.finished++ }}
			check.OK(s.t, o.prepare(r.rank, len(s.ranks), r.body))
			o.number = uint16(i)
			r.enqueue(o)
			if r.rouse(); i+1 < len(calls[r.rank]) {
				s.later(func() { start(i + 1) })
			}
		}
		r.finished = 0
		s.later(func() { start(0) })
	}
	for len(s.events) > 0 {
		last := len(s.events) - 1
		i := s.random.IntN(last + 1)
		if s.random.IntN(2) == 0 { // so that some fall far behind
			i = last
		}
		event := s.events[i]
		s.events[i], s.events = s.events[last], s.events[:last]
		event()
	}
	for _, r := range s.ranks {
		if r.finished != len(calls[r.rank]) {
			s.t.Fatalf("rank %d has finished %d of %d operations, and nothing is on its way", r.rank, r.finished, len(calls[r.rank]))
		}
	}
}

// affine is x -> a*x + b, whose composition does not commute.
type affine struct{ a, b uint32 }

func compose(dst, src []affine) {
	for i, s := range src {
		dst[i] = affine{s.a * dst[i].a, s.a*dst[i].b + s.b}
	}
}

// draw returns each rank's call of one collective, and what its Dst should hold afterwards.
func (s *simulation) draw(kind Kind, n int) (calls []Call, want [][]byte) {
	size, root, inPlace := len(s.ranks), s.random.IntN(len(s.ranks)), s.random.IntN(2) == 0
	base := Call{Kind: kind, Layout: check.Must(layout.Of[uint64]()), Reducer: p2p.Builtin[uint64](libmpi.Sum).Reducer()}
	reduce := func(dst, src []uint64) {
		for i := range dst {
			dst[i] += src[i]
		}
	}
	if s.random.IntN(2) == 0 {
		base.Reducer = p2p.Custom(compose, false).Reducer()
		reduce = func(dst, src []uint64) {
			compose(layout.Elements[affine](layout.Bytes(dst)), layout.Elements[affine](layout.Bytes(src)))
		}
	}
	if rooted(kind) {
		base.Root = root
	}
	sources, sum := make([][]uint64, size), []uint64(nil)
	for rank := size - 1; rank >= 0; rank-- {
		if sources[rank] = make([]uint64, n); kind == Alltoall || kind == Scatter && rank == root {
			sources[rank] = make([]uint64, n*size)
		}
		for i := range sources[rank] {
			sources[rank][i] = s.random.Uint64() | 1
		}
		if sum == nil {
			sum = slices.Clone(sources[rank][:n])
		} else {
			reduce(sum, sources[rank][:n])
		}
	}
	var all []uint64
	if kind == Gather || kind == Allgather {
		all = slices.Concat(sources...)
	}
	for rank := range size {
		var result []uint64
		switch {
		case kind == Bcast:
			result = sources[root]
		case kind == Allreduce || kind == Reduce && rank == root:
			result = sum
		case kind == Allgather || kind == Gather && rank == root:
			result = all
		case kind == Scatter:
			result = sources[root][rank*n:][:n]
		case kind == Alltoall:
			for _, source := range sources {
				result = append(result, source[rank*n:][:n]...)
			}
		}
		src, dst := slices.Clone(sources[rank]), make([]uint64, len(result))
		switch {
		case kind == Barrier:
			src = nil
		case kind == Bcast || inPlace && len(dst) == len(src):
			dst = src
		case inPlace && len(dst) > len(src):
			copy(dst[rank*n:], src)
			src = dst[rank*n:][:n]
		case inPlace && kind == Scatter:
			dst = src[rank*n:][:n]
		}
		c := base
		c.Dst, c.Src = layout.Bytes(dst), layout.Bytes(src)
		calls, want = append(calls, c), append(want, layout.Bytes(result))
	}
	return calls, want
}

func TestEveryOperationFinishesRightAndNoLiveSlotIsOverwritten(t *testing.T) {
	for seed := range check.Seeds(48) {
		random := rand.New(rand.NewPCG(uint64(seed), 6))
		size, operations := 1+seed%24, 30
		if large := []int{100, 1024, 257}; seed < len(large) && !testing.Short() {
			size, operations = large[seed], 10
		}
		hosts, spread := make([]int, size), 1+random.IntN(size)
		for rank := range hosts {
			hosts[rank] = []int{0, rank % spread, rank / spread, random.IntN(spread)}[(seed+seed/24)%4]
		}
		t.Run(fmt.Sprintf("seed %d with %d ranks", seed, size), func(t *testing.T) {
			s := newSimulation(t, random, hosts)
			calls, wants := make([][]Call, size), [][][]byte{}
			kind := Barrier
			for range operations {
				if random.IntN(3) > 0 {
					kind = Kind(random.IntN(int(mistake)))
				}
				most := 5000
				if kind >= Gather {
					most = max(100_000/size/size, 1)
				}
				if kind == Alltoall && size > 300 { // it would have a million pieces
					kind = Barrier
				}
				each, want := s.draw(kind, random.IntN(1+min(most, 5000)>>(4*random.IntN(3))))
				for rank, c := range each {
					c.loose = seed%3 == 2
					calls[rank] = append(calls[rank], c)
				}
				wants = append(wants, want)
			}
			s.run(calls)
			for i, want := range wants {
				for rank := range size {
					if c := calls[rank][i]; !bytes.Equal(c.Dst, want[rank]) {
						t.Fatalf("operation %d, %s of %d bytes: rank %d has the wrong result", i, kindNames[c.Kind], len(c.Src), rank)
					}
				}
			}
		})
	}
}

func TestDataCrossesOnceForEachHost(t *testing.T) {
	const hostCount, each, n = 4, 3, 4000
	hosts := make([]int, hostCount*each)
	for rank := range hosts {
		hosts[rank] = rank % hostCount
	}
	s := newSimulation(t, rand.New(rand.NewPCG(1, 2)), hosts)
	for kind, blocks := range map[Kind]int{
		Bcast: hostCount - 1, Reduce: hostCount - 1, Allreduce: 2 * (hostCount - 1), Allgather: (hostCount - 1) * len(hosts),
	} {
		each, _ := s.draw(kind, n)
		var calls [][]Call
		for _, c := range each {
			c.Reducer = p2p.Builtin[uint64](libmpi.Sum).Reducer()
			calls = append(calls, []Call{c})
		}
		s.crossed = 0
		s.run(calls)
		check.Equal(t, kindNames[kind]+": bytes between hosts", s.crossed, blocks*8*n)
	}
}
