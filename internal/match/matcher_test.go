package match

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

// item is a message or a receive.
type item struct {
	Pattern
	id    int
	entry Receive[*item]
}

// list is the model of a queue. It is searched from the oldest item on, as the standard describes.
type list []*item

func (l list) find(p Pattern) int {
	return slices.IndexFunc(l, func(it *item) bool {
		return (p.Source == it.Source || min(p.Source, it.Source) == Any) && (p.Tag == it.Tag || min(p.Tag, it.Tag) == Any)
	})
}

// take removes the oldest item that fits, and returns its id or 0.
func (l *list) take(p Pattern) (id int) {
	if i := l.find(p); i >= 0 {
		id = (*l)[i].id
		*l = slices.Delete(*l, i, i+1)
	}
	return id
}

func (l list) ids() (ids []int) {
	for _, it := range l {
		ids = append(ids, it.id)
	}
	return ids
}

func envelope(r *rand.Rand) Pattern { return Pattern{r.IntN(3), r.IntN(3)} }
func pattern(r *rand.Rand) Pattern  { return Pattern{r.IntN(4) - 1, r.IntN(4) - 1} }

func eachSeed(t *testing.T, f func(t *testing.T, r *rand.Rand)) {
	for seed := range check.Seeds(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { f(t, rand.New(rand.NewPCG(uint64(seed), 0))) })
	}
}

func TestMatcherFollowsMPIsOrder(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		var m Matcher[*item, int]
		var receives, messages list
		for id := 1; id < 300; id++ {
			it, got := &item{Pattern: pattern(r), id: id}, 0
			check.Equal(t, "Wanted", m.Wanted(it.Pattern), receives.find(it.Pattern) >= 0)
			for i, queued := range receives {
				if first := receives.find(queued.Pattern) == i; !first || min(queued.Source, queued.Tag) != Any {
					check.Equal(t, "First", m.First(&queued.entry), first)
				}
			}
			check.Equal(t, "Peek", m.Peek(it.Pattern) != nil, messages.find(it.Pattern) >= 0)
			switch step := r.IntN(9); {
			case step < 4:
				if u := m.Post(it.Pattern, &it.entry, it); u != nil {
					got = u.Value
				} else {
					receives = append(receives, it)
				}
				check.Equal(t, "the receive's message", got, messages.take(it.Pattern))
			case step < 8:
				it.Pattern = envelope(r)
				if receive, matched := m.Deliver(it.Pattern, id); matched {
					got = receive.id
				} else {
					messages = append(messages, it)
				}
				check.Equal(t, "the message's receive", got, receives.take(it.Pattern))
			case len(receives) > 0:
				i := r.IntN(len(receives))
				m.Withdraw(&receives[i].entry)
				receives = slices.Delete(receives, i, i+1)
			}
			check.Equal(t, "Receives", list(m.Receives()).ids(), receives.ids())
			check.Equal(t, "Empty", m.Empty(), len(receives)+len(messages) == 0)
		}
	})
}

func TestNextPairsAnOutsideQueueAsIfItsMessagesCameInOrder(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		var m Matcher[*item, int]
		var receives, outside list
		got, want := map[int]int{}, map[int]int{}
		for id := 1; id < 20; id++ {
			it := &item{Pattern: pattern(r), id: id}
			m.Post(it.Pattern, &it.entry, it)
			receives, outside = append(receives, it), append(outside, &item{Pattern: envelope(r), id: id})
		}
		for _, message := range outside {
			if id := receives.take(message.Pattern); id != 0 {
				want[id] = message.id
			}
		}
		probe := func(p Pattern) (Pattern, bool) {
			if i := outside.find(p); i >= 0 {
				return outside[i].Pattern, true
			}
			return Pattern{}, false
		}
		for p := range m.Patterns() {
			for m.Waiting(p) {
				next, found := m.Next(p, probe)
				if next, queued := probe(next); found && queued {
					id := outside.take(next)
					receive, _ := m.Deliver(next, id)
					got[receive.id] = id
				} else {
					break
				}
			}
		}
		check.Equal(t, "the message of each receive", got, want)
	})
}
