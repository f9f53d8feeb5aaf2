package audit

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/weft-hpc/weft/internal/layout"
)

// This file compares the ranks' calls of one collective. Each rank goes through these steps, as their notes come:
//
//	rounds of a dissemination, in which it compares its side with that of a partner, and passes on the more telling
//	   | conflict, or no blocks                       | all agree, and the blocks may differ in length
//	   v                                              v
//	 done <-- rounds that spread any conflict <-- a note to each rank that gets a block, and from each that gives one
//
// So all ranks reach the same verdict. The agreements of one context advance side by side, and end in order.

// collectives is the part of a Context for that.
type collectives struct {
	agreements map[uint64]*agreement // by number, with those for which only notes have come
	begun      []*agreement          // oldest first
	count      uint64
}

// Waiter hears the verdict on a collective.
type Waiter interface {
	// Agreed is given the description of a conflict, or "". first is set on one rank of the communicator.
	Agreed(conflict string, first bool)
}

type agreement struct {
	number   uint64
	waiter   Waiter
	own      []byte // this rank's side
	best     []byte // the most telling side so far
	conflict string

	blocks  bool
	out, in []Block

	step  int
	sent  bool // this step's notes
	done  bool
	inbox []kept
	spare [][]byte
}

// kept is a note that its step has not taken yet.
type kept struct {
	header
	body []byte
}

func (c *Context) agreement(number uint64) *agreement {
	g := c.agreements[number]
	if g == nil {
		var ok bool
		if g, ok = c.auditor.spareAgreements.Take(); !ok {
			g = new(agreement)
		}
		if g.number = number; c.agreements == nil {
			c.agreements = map[uint64]*agreement{}
		}
		c.agreements[number] = g
	}
	return g
}

func (g *agreement) keep(h header, body []byte) {
	var room []byte
	if last := len(g.spare) - 1; last >= 0 {
		room, g.spare = g.spare[last], g.spare[:last]
	}
	g.inbox = append(g.inbox, kept{h, append(room[:0], body...)})
}

// take removes a note of the current step. Its body is valid until the next call of keep.
func (g *agreement) take() (k kept, ok bool) {
	for i, k := range slices.Backward(g.inbox) {
		if k.Step == int64(g.step) {
			g.inbox, g.spare = slices.Delete(g.inbox, i, i+1), append(g.spare, k.body)
			return k, true
		}
	}
	return k, false
}

// Agree begins to compare this rank's next collective with those of the others. Advance calls w.
func (c *Context) Agree(call *Call, w Waiter) {
	c.count++
	g := c.agreement(c.count)
	g.waiter, g.blocks = w, call.Blocks
	g.own = call.encode(g.own[:0], c.auditor.rank)
	g.best = append(g.best[:0], g.own...)
	g.out, g.in = sumByRank(g.out[:0], call.Out), sumByRank(g.in[:0], call.In)
	if len(c.begun) == 0 {
		c.auditor.busy = append(c.auditor.busy, c)
	}
	c.begun = append(c.begun, g)
	c.advance(g)
}

func sumByRank(sums, blocks []Block) []Block {
	sums = append(sums, blocks...)
	slices.SortFunc(sums, func(a, b Block) int { return cmp.Compare(a.Rank, b.Rank) })
	n := 0
	for _, b := range sums {
		if n > 0 && sums[n-1].Rank == b.Rank {
			sums[n-1].Bytes += b.Bytes
		} else {
			sums[n] = b
			n++
		}
	}
	return sums[:n]
}

// Pending returns how many contexts have agreements in progress. The auditor may be nil.
func (a *Auditor) Pending() int {
	if a == nil {
		return 0
	}
	return len(a.busy)
}

// OnRings reports whether the notes of all the agreements in progress come over rings.
func (a *Auditor) OnRings() bool {
	return !slices.ContainsFunc(a.busy, func(c *Context) bool { return !c.oneHost })
}

// Settled reports whether all ranks have entered every collective that this one has.
func (c *Context) Settled() bool { return c == nil || len(c.begun) == 0 }

// maxAdvancing is how many of a context's agreements advance at once. It bounds the time of a poll.
const maxAdvancing = 64

// Advance takes all agreements as far as the notes allow, and reports whether any has ended.
func (a *Auditor) Advance() (ended bool) {
	for i := 0; i < len(a.busy); i++ {
		c := a.busy[i]
		if c.shared {
			c.Share()
		}
		n := 0
		for j := 0; j < len(c.begun) && j < n+maxAdvancing; j++ {
			if c.advance(c.begun[j]); j == n && c.begun[j].done {
				c.end(c.begun[j])
				n++
			}
		}
		if n == 0 {
			continue
		}
		ended = true
		if c.begun = slices.Delete(c.begun, 0, n); len(c.begun) == 0 {
			a.busy = slices.Delete(a.busy, i, i+1)
			i--
			c.collect()
		}
	}
	return ended
}

// Abandon gives up on the agreements that are left, and calls f with the waiter and the description of each.
func (a *Auditor) Abandon(f func(w Waiter, call string)) {
	for _, c := range a.busy {
		for _, g := range c.begun {
			f(g.waiter, describe(g.own))
		}
		c.begun = nil
	}
	a.busy = nil
}

func (c *Context) end(g *agreement) {
	delete(c.agreements, g.number)
	g.waiter.Agreed(g.conflict, c.place == 0)
	*g = agreement{own: g.own, best: g.best, out: g.out, in: g.in, inbox: g.inbox[:0], spare: g.spare}
	if spares := &c.auditor.spareAgreements; len(*spares) < maxAdvancing {
		spares.Put(g)
	}
}

func (c *Context) rounds() int { return bits.Len(uint(len(c.members) - 1)) }

// partner returns the rank that this one sends to in a round, or with a direction of -1 the one that it hears from.
func (c *Context) partner(round, direction int) int {
	n := len(c.members)
	return c.members[(c.place+n+direction<<round)%n]
}

func (c *Context) advance(g *agreement) {
	for rounds := c.rounds(); !g.done; g.step, g.sent = g.step+1, false {
		switch {
		case c.shared, g.step > 2*rounds, g.step == rounds && (!g.blocks || g.conflict != "" && !g.sent):
			g.done = true
		case g.step == rounds:
			if !c.compareBlocks(g) {
				return
			}
		case !c.disseminate(g, g.step%(rounds+1), g.step < rounds):
			return
		}
	}
}

// disseminate carries out one round, and reports whether it is over.
func (c *Context) disseminate(g *agreement, round int, compare bool) bool {
	if !g.sent {
		h, body := header{Kind: collectiveNote, Number: g.number, Step: int64(g.step)}, g.best
		if g.sent = true; g.conflict != "" || !compare {
			h.Kind, body = conflictNote, []byte(g.conflict[:min(len(g.conflict), MaxNote-64)])
		}
		c.send(c.partner(round, 1), h, body)
	}
	k, ok := g.take()
	switch {
	case !ok || g.conflict != "":
	case k.Kind == conflictNote:
		g.conflict = string(k.body)
	default:
		if g.conflict = conflict(g.best, k.body); weight(k.body) > weight(g.best) {
			g.best = append(g.best[:0], k.body...)
		}
	}
	return ok
}

// compareBlocks tells each rank what this one sends it, checks what the others say, and reports whether all have said it.
func (c *Context) compareBlocks(g *agreement) bool {
	own, _ := layout.Read[side](g.own)
	if !g.sent {
		g.sent, g.best = true, append(g.best[:0], g.own...)
		for _, b := range g.out {
			s := own
			s.Bytes = int64(b.Bytes)
			copy(g.best, layout.One(&s))
			c.send(b.Rank, header{Kind: collectiveNote, Number: g.number, Step: int64(g.step)}, g.best)
		}
	}
	if len(g.inbox) < len(g.in) {
		return false
	}
	have := 0
	for _, k := range g.inbox {
		if k.Step == int64(g.step) {
			have++
		}
	}
	if have < len(g.in) {
		return false
	}
	for k, ok := g.take(); ok; k, ok = g.take() {
		expected := 0
		if i, found := slices.BinarySearchFunc(g.in, int(k.From), func(b Block, rank int) int { return cmp.Compare(b.Rank, rank) }); found {
			expected = g.in[i].Bytes
		}
		g.conflict = cmp.Or(g.conflict, blockConflict(k.body, g.own, expected))
	}
	return true
}
