package scratch_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/scratch"
)

// Package team simulates whole jobs on the allocator.

// fill writes until there is no room, and returns the slots.
func fill(l *scratch.Lane, next *scratch.Ticket) (slots []int) {
	for slot, ok := l.Writable(*next); ok; slot, ok = l.Writable(*next) {
		l.Wrote()
		slots, *next = append(slots, slot), *next+1
	}
	return slots
}

func TestWritersWaitInOrderAndAChangeDrainsFirst(t *testing.T) {
	a, b := scratch.New(8), scratch.New(8)
	begin := func(x *scratch.Allocator, variant int) [2]bool {
		admitted, change := x.Begin(scratch.Config{Variant: variant})
		return [2]bool{admitted, change}
	}
	check.Equal(t, "the first", [][2]bool{begin(a, 0), begin(b, 0)}, [][2]bool{{true, true}, {true, true}})
	a.Configure([]scratch.Edge{{Peer: 1, In: 0, Out: 1}}, 2)
	b.Configure([]scratch.Edge{{Peer: 0, In: 1, Out: 0}}, 2)
	out, in := a.Lanes()[0], b.Lanes()[0]
	check.Equal(t, "the same again, and another", [][2]bool{begin(a, 0), begin(a, 1)}, [][2]bool{{true, false}, {false, false}})

	first, second := out.ReserveOut(5), out.ReserveOut(1)
	check.Equal(t, "the reader's ticket", in.ReserveIn(6), first)
	check.Equal(t, "before a signal", fill(out, &first), nil)
	out.Signal(in.Limit())
	check.Equal(t, "out of turn", fill(out, &second), nil)
	check.Equal(t, "a whole lane", fill(out, &first), []int{4, 5, 6, 7})
	check.Equal(t, "signals due", []bool{in.Read(), in.Read(), in.Read(), in.Read()}, []bool{false, true, false, true})
	stale := in.Limit()
	out.Signal(stale)
	for range 2 {
		out.Wrote()
		in.Read()
	}

	a.End()
	check.Equal(t, "another, while one is left", begin(a, 1), [2]bool{})
	a.End()
	b.End()
	check.Equal(t, "drained", [][2]bool{begin(a, 1), begin(b, 1)}, [][2]bool{{true, true}, {true, true}})
	a.Configure([]scratch.Edge{{Peer: 1, In: 0, Out: 0}}, 4)
	next := out.ReserveOut(9)
	out.Signal(in.Limit())
	check.Equal(t, "with the old room", fill(out, &next), nil)
	b.Configure([]scratch.Edge{{Peer: 0, In: 0, Out: 0}}, 4)
	out.Signal(in.Limit())
	out.Signal(stale)
	check.Equal(t, "with the new", fill(out, &next), []int{0, 1})
}
