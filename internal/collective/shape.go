package collective

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/internal/scratch"
)

const (
	// maxRadix is the most ranks that exchange in one round. With more ranks than cores, a round costs each rank
	// a turn on one, however many peers it has.
	maxRadix = 8
	// maxSwaps is the most partners in one stage of an all-to-all.
	maxSwaps = 16
	minSlots = 16
)

// shape lines up a team's members so that those of a host are next to each other. Subtrees and cells are spans
// of places in that line, and reductions combine from right to left along it.
type shape struct {
	order []int32 // the member at each place
	place []int32 // its inverse
	hosts []int   // the place at which each starts, and the end
	self  int     // this rank's place
	depth int     // of a tree over all places

	// A dissemination runs between cells, which have a tree each. They are hosts, or on one host ranks. The first few
	// are pairs of those, so that the number of cells is a product of radices.
	units, cells int
	radices      []int
	cell         int // this rank's
	cellDepth    int
}

type span struct{ lo, hi int }

func (s span) has(place int) bool { return s.lo <= place && place < s.hi }

// newShape lines up members with the given hosts. inOrder keeps their order, even if that parts a host.
func newShape(hosts []int, self int, inOrder bool) *shape {
	n := len(hosts)
	s := &shape{order: make([]int32, n), place: make([]int32, n)}
	first := map[int]int{}
	for i := n - 1; i >= 0; i-- {
		s.order[i], first[hosts[i]] = int32(i), i
	}
	if !inOrder {
		slices.SortStableFunc(s.order, func(a, b int32) int { return cmp.Compare(first[hosts[a]], first[hosts[b]]) })
	}
	for place, member := range s.order {
		if s.place[member] = int32(place); place == 0 || hosts[member] != hosts[s.order[place-1]] {
			s.hosts = append(s.hosts, place)
		}
	}
	if s.units = len(s.hosts); s.units == 1 {
		s.units = n
	}
	s.hosts, s.self = append(s.hosts, n), int(s.place[self])
	s.depth = s.height(span{0, n})

	for s.cells = s.units; !s.factor(); {
		s.cells--
	}
	for cell := range s.cells {
		cells := s.cellSpan(cell, cell+1)
		if s.cellDepth = max(s.cellDepth, s.height(cells)); cells.has(s.self) {
			s.cell = cell
		}
	}
	return s
}

// factor reports whether the number of cells is a product of radices, and sets those.
func (s *shape) factor() bool {
	s.radices = s.radices[:0]
	rest := s.cells
	for radix := maxRadix; radix > 1; radix-- {
		for ; rest%radix == 0; rest /= radix {
			s.radices = append(s.radices, radix)
		}
	}
	return rest == 1
}

// cellSpan returns the places of the cells from one up to another.
func (s *shape) cellSpan(from, to int) span {
	start := func(cell int) int {
		unit := cell + min(cell, s.units-s.cells)
		if len(s.hosts) == 2 {
			return unit
		}
		return s.hosts[unit]
	}
	return span{start(from), start(to)}
}

// halve cuts a span between hosts if it has several, so a tree enters each host once.
func (s *shape) halve(whole span) (left, right span) {
	mid := (whole.lo + whole.hi + 1) / 2
	first, _ := slices.BinarySearch(s.hosts, whole.lo+1)
	if end, _ := slices.BinarySearch(s.hosts, whole.hi); first < end {
		mid = s.hosts[(first+end)/2]
	}
	return span{whole.lo, mid}, span{mid, whole.hi}
}

func (s *shape) height(whole span) int {
	if whole.hi-whole.lo == 1 {
		return 0
	}
	left, right := s.halve(whole)
	return 1 + max(s.height(left), s.height(right))
}

func (s *shape) gridLanes() int {
	lanes := s.cellDepth
	for _, radix := range s.radices {
		lanes += radix - 1
	}
	return lanes
}

// slots returns how many a segment needs for any configuration.
func (s *shape) slots() int { return max(minSlots, maxSwaps, s.depth, s.gridLanes()) }

// The kinds of configuration. Each has a twin, inOrder more, on the shape that keeps the members' order.
const (
	tree          = iota // its variant is the root
	dissemination        // between cells, with a tree in each
	swaps                // its variant is the stage
	inOrder
)

// role is this rank's part in a configuration. Its edges are the parent, if there is one, the children from left to
// right, and then the peers of each round in turn.
type role struct {
	edges    []scratch.Edge
	lanes    int
	parents  int    // 0 or 1
	children []span // what each leads
	before   int    // how many of those lie to the left
	subtree  span
}

func (r *role) configure(s *shape, kind, variant int) {
	r.edges, r.children, r.parents, r.before = r.edges[:0], r.children[:0], 0, 0
	switch n := len(s.order); kind {
	case tree:
		r.lanes = s.depth
		r.climb(s, span{0, n}, int(s.place[variant]))
	case dissemination:
		r.lanes = s.gridLanes()
		cell := s.cellSpan(s.cell, s.cell+1)
		if r.climb(s, cell, cell.lo); r.parents == 0 {
			r.join(s)
		}
	case swaps:
		// In each step, the members whose numbers add up to it swap.
		self := int(s.order[s.self])
		r.lanes = min(maxSwaps, n-variant*maxSwaps)
		for lane := range r.lanes {
			if peer := (variant*maxSwaps + lane + n - self) % n; peer != self {
				r.edges = append(r.edges, scratch.Edge{Peer: peer, In: lane, Out: lane})
			}
		}
	}
}

// climb finds this rank's edges in a binomial tree. A span's leader leads the half that it is in, and is the
// parent of the other half's first place. An edge's lane is its level.
func (r *role) climb(s *shape, whole span, leader int) {
	r.subtree = whole
	for level := 0; whole.hi-whole.lo > 1; level++ {
		kept, given := s.halve(whole)
		if given.has(leader) {
			kept, given = given, kept
		}
		switch s.self {
		case given.lo:
			r.edges, r.parents, r.subtree = append(r.edges, scratch.Edge{Peer: int(s.order[leader]), In: level, Out: level}), 1, given
		case leader:
			r.edges = slices.Insert(r.edges, r.parents+r.before, scratch.Edge{Peer: int(s.order[given.lo]), In: level, Out: level})
			if r.children = slices.Insert(r.children, r.before, given); given.lo < s.self {
				r.before++
			}
		}
		if whole = kept; given.has(s.self) {
			whole, leader = given, given.lo
		}
	}
}

// round is one of a dissemination: this rank's cell is one digit of a group that lie a stride apart.
type round struct{ radix, digit, stride int }

func (s *shape) round(i int) round {
	r := round{radix: s.radices[i], stride: 1}
	for _, radix := range s.radices[:i] {
		r.stride *= radix
	}
	r.digit = s.cell / r.stride % r.radix
	return r
}

// other returns the digit of a round's i-th peer.
func (r round) other(i int) int {
	if i >= r.digit {
		return i + 1
	}
	return i
}

// join adds the edges of a cell's leader to the other cells.
func (r *role) join(s *shape) {
	first := s.cellDepth
	for i := range s.radices {
		round := s.round(i)
		for lane := range round.radix - 1 {
			digit, there := round.other(lane), round.digit
			if there > digit {
				there--
			}
			cell := s.cell + (digit-round.digit)*round.stride
			r.edges = append(r.edges, scratch.Edge{Peer: int(s.order[s.cellSpan(cell, cell).lo]), In: first + lane, Out: first + there})
		}
		first += round.radix - 1
	}
}
