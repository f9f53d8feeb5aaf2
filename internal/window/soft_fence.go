package window

import (
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// A fence tells each rank how many accesses to expect, and ends there when they have been served. The counts
// are summed on their way: in round k, a rank passes on those whose targets lie at a distance with bit k set,
// to the rank 2^k ahead. So a fence takes log2(ranks) short messages, and memory only for the targets in use.
// Nothing follows that, since the next epoch's requests are held at a rank that is still in the fence.

// fence is a rank's state in them.
type fence struct {
	fences   int // finished
	expected int // accesses, ever
	// A neighbour can be one fence ahead.
	sums [2]sums
}

type sums struct {
	fence  int // its number, or 0 if these are free
	counts map[int]int
	rounds uint64 // a bit for each that has come
}

type tally struct{ target, count int }

var errNoPrecede = fault.New(fault.ErrEpoch, "only some ranks asserted NoPrecede in a Fence")

// sumsOf returns those of a fence, or nil if there is no room, as when ranks disagree on NoPrecede.
func (d *softDriver) sumsOf(fence int) *sums {
	for _, wanted := range [...]int{fence, 0} {
		for i := range d.sums {
			if s := &d.sums[i]; s.fence == wanted && fence > d.fences {
				if s.fence = fence; s.counts == nil {
					s.counts = map[int]int{}
				}
				return s
			}
		}
	}
	return nil
}

// count takes a neighbour's tallies, and reports whether they made sense.
func (d *softDriver) count(r *record, payload []byte) bool {
	s := d.sumsOf(r.value)
	if s == nil {
		d.breakDown(errNoPrecede)
		return true
	}
	for _, t := range layout.Elements[tally](payload) {
		if fault.CheckRank(t.target, d.size) != nil {
			return false
		}
		s.counts[t.target] += t.count
	}
	if len(payload) == 0 {
		s.rounds |= 1 << r.detail
	}
	return true
}

func (d *softDriver) finishEpoch(asserts libmpi.Assert) (err error) {
	s := d.sumsOf(d.fences + 1)
	if s == nil || asserts&libmpi.NoPrecede != 0 && s.rounds != 0 {
		d.breakDown(errNoPrecede)
		return d.failure
	}
	if asserts&libmpi.NoPrecede == 0 {
		err = d.exchange(s)
	}
	if d.failure != nil {
		return d.failure
	}
	s.fence, s.rounds = 0, 0
	d.fences++
	early := len(d.early)
	for _, p := range d.early[:early] {
		p.waiting = false
		d.resume(p)
	}
	d.early = append(d.early[:0], d.early[early:]...)
	return err
}

func (d *softDriver) exchange(s *sums) error {
	for _, p := range d.counted {
		s.counts[p.Rank] += p.accesses
		p.accesses = 0
	}
	d.counted = d.counted[:0]

	for round := 0; 1<<round < d.size; round++ {
		next, r := d.partner((d.rank+1<<round)%d.size), record{verb: tallies, detail: uint16(round), value: s.fence}
		for target, count := range s.counts {
			if (target+d.size-d.rank)%d.size>>round&1 == 1 {
				t := tally{target, count}
				r.length = uint32(len(layout.One(&t)))
				copy(next.write(r), layout.One(&t))
				delete(s.counts, target)
			}
		}
		r.length = 0
		next.write(r) // ends the round
		d.link.Flush()
		if err := d.until(func() bool { return s.rounds>>round&1 == 1 }); err != nil {
			return err
		}
	}
	d.expected += s.counts[d.rank]
	clear(s.counts)
	if err := d.until(func() bool { return d.served >= d.expected }); err != nil {
		return err
	}
	return d.endAll(false)
}
