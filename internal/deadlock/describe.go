package deadlock

import (
	"fmt"
	"slices"
	"strings"
)

// A report has a few lines for each place in the program, however many ranks wait there.
const (
	maxPlaces   = 20
	maxPerPlace = 3
)

// line is the ranks that wait in the same way.
type line struct {
	text     string // what follows the verb
	returned bool
	ranks    []int
}

// describe returns the report on the ranks that are stuck.
func (r *round) describe(certain bool) string {
	var places []string
	lines, byText := map[string][]*line{}, map[string]*line{}
	var stuck ranks
	for rank, s := range r.states {
		if !r.stuck[rank] {
			continue
		}
		stuck.add(rank)
		for i, w := range s.Waits {
			text, place := r.object(rank, i), w.Place
			if w.Kind == finishing {
				place = ""
			}
			if byText[text] == nil {
				if lines[place] == nil {
					places = append(places, place)
				}
				byText[text] = &line{text: text, returned: w.Returned}
				lines[place] = append(lines[place], byText[text])
			}
			byText[text].ranks = append(byText[text].ranks, rank)
		}
	}

	var b strings.Builder
	switch {
	case certain && slices.Contains(r.stuck, false):
		fmt.Fprintf(&b, "deadlock: nothing can end the waits of %v", stuck)
	case certain:
		b.WriteString("deadlock: every rank waits, and nothing can end the waits")
	default:
		fmt.Fprintf(&b, "possible deadlock: %v %s not moved for %v; %s", stuck, verb(stuck, "has", "have"), warnAfter, r.hope())
	}
	if certain && !slices.Contains(r.stuck, false) && !r.total() {
		b.WriteString("; the job goes on, since a goroutine waits for a sync.WaitGroup")
	}
	for _, place := range places[:min(len(places), maxPlaces)] {
		shown := lines[place]
		if len(shown) > maxPerPlace+1 {
			newRanksFirst(shown)
			shown = shown[:maxPerPlace]
		}
		for _, l := range shown {
			who := ranksOf(l.ranks)
			if fmt.Fprintf(&b, "\n  %v ", who); l.returned {
				b.WriteString(verb(who, "has", "have") + " returned, and ")
			}
			b.WriteString(verb(who, "waits ", "wait ") + l.text)
		}
		var rest []int
		for _, l := range lines[place][len(shown):] {
			rest = append(rest, l.ranks...)
		}
		if who := ranksOf(rest); len(who) > 0 {
			fmt.Fprintf(&b, "\n  %v %s likewise %s", who, verb(who, "waits", "wait"), place)
		}
	}
	if len(places) > maxPlaces {
		fmt.Fprintf(&b, "\n  and ranks wait at %d more places", len(places)-maxPlaces)
	}
	return b.String()
}

// newRanksFirst moves the lines that name a rank for the first time to the front. A rank whose goroutines wait
// differently from those of the others is likely to be the cause, and so must not be crowded out.
func newRanksFirst(lines []*line) {
	var first, rest []*line
	named := map[int]bool{}
	for _, l := range lines {
		before := len(named)
		for _, rank := range l.ranks {
			named[rank] = true
		}
		if len(named) > before {
			first = append(first, l)
		} else {
			rest = append(rest, l)
		}
	}
	copy(lines, append(first, rest...))
}

func verb(subject ranks, singular, plural string) string {
	if subject.single() {
		return singular
	}
	return plural
}

// object says for whom, and where, one of a rank's waits is.
func (r *round) object(rank, i int) (text string) {
	switch w := r.states[rank].Waits[i]; {
	case w.Kind == finishing:
		return fmt.Sprintf("for %v to finish", r.missing[rank][i])
	case w.Kind == allOf && w.Returned:
		return fmt.Sprintf("for %v to close what is still open", r.missing[rank][i])
	case w.Kind == allOf:
		text = fmt.Sprintf("for %v %s", r.missing[rank][i], w.Where)
	case w.Kind == oneOf && len(w.Ranks) > 0:
		text = fmt.Sprintf("for %s%v %s", verb(w.Ranks, "", "any of "), w.Ranks, w.Where)
	default:
		text = w.Where
	}
	if n := r.states[rank].Waits[i].Count; n > 1 {
		text += fmt.Sprintf(", in %d goroutines", n)
	}
	return text
}

// hope says why a deadlock is not certain.
func (r *round) hope() string {
	for rank, s := range r.states {
		for _, w := range s.Waits {
			if r.stuck[rank] && w.Limited {
				return fmt.Sprintf("a context, a timer or the network could still end the wait of rank %d %s", rank, w.Place)
			}
		}
		if r.stuck[rank] && s.Other != "" {
			return fmt.Sprintf("on rank %d, %s could still end a wait", rank, s.Other)
		}
	}
	return "the other ranks go on, but cannot end these waits"
}
