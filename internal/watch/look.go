package watch

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Seen is the wait of one goroutine.
type Seen struct {
	Subject // what the waits that it is in know between them
	Place
	Own      bool // the goroutine is Weft's
	Returned bool // the rank has, and this wait is part of its Finalize
	Offered  bool // it is on a Go channel that Weft has handed out

	serial    uint64 // 0 if only a dump has shown it
	since     time.Duration
	goroutine int  // the id, if only a dump has shown it
	matched   bool // a dump has a goroutine for it
}

// Known reports whether the wait says which ranks it is for.
func (s *Seen) Known() bool {
	return s.Meeting != nil || s.Needs != nil || s.Ranks != nil || s.Returned
}

// View is what a rank is doing.
type View struct {
	Waits    []Seen // oldest first
	Returned bool
	// Busy says that the program computes, that its main goroutine sleeps or reads, or that Weft is at work for it.
	Busy bool
	// Other describes a goroutine of the program that is outside Weft, which a timer or a socket might wake, or a timer's function.
	Other string
	// Joining says that one waits for a sync.WaitGroup, and so only for the others.
	Joining bool
}

// Glance returns the waits that have begun, and the offers as if goroutines waited on them. It disturbs nobody.
func Glance() (v View) {
	mu.Lock()
	records := make([]record, len(waits))
	for i, w := range waits {
		records[i] = w.record
	}
	v.Returned = returned
	mu.Unlock()
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.serial, b.serial) })

	outer := map[uint64]int{}
	for _, r := range records {
		s := Seen{Subject: r.Subject, Place: placeOf(r.site), Own: r.site.File == "", Offered: r.goroutine == 0, serial: r.serial, since: r.since}
		// A network that is not the job's may be waiting for any process.
		s.Limited = s.Limited || CanEnd(r.ctx) || strings.HasPrefix(s.Call, "ofi.") || strings.HasPrefix(s.Call, "portals.")
		if i, nested := outer[r.goroutine]; nested && !s.Offered {
			v.Waits[i].include(&s)
			continue
		}
		s.Returned = v.finishing(s.Place) || v.Returned && s.Own
		outer[r.goroutine], v.Waits = len(v.Waits), append(v.Waits, s)
	}
	v.Busy = moving()
	return v
}

func (v *View) finishing(p Place) bool {
	return v.Returned && (p.Call == "mpi.Run" || p.Call == "mpi.Finalize")
}

// include adds what a wait inside s knows. A collective says more than the messages that it is made of.
func (s *Seen) include(inner *Seen) {
	limited := s.Limited || inner.Limited
	if inner.Meeting != nil || inner.Needs != nil || s.Meeting == nil && s.Needs == nil && inner.Ranks != nil {
		s.Subject = inner.Subject
	}
	s.Limited = limited
}

// Look returns all waits, and what the other goroutines do. It stops the world for a moment.
func Look() View {
	v := Glance()
	if v.match(dump()); !v.Busy && !v.Returned && v.Other == "" {
		v.Other = pendingTimer()
	}
	return v
}

// match pairs the waits with the goroutines, by their places, and adds the goroutines that are left.
func (v *View) match(goroutines []goroutine) {
	var offers []Seen
	v.Waits = slices.DeleteFunc(v.Waits, func(s Seen) bool {
		if s.Offered && !s.Own {
			offers = append(offers, s)
		}
		return s.Offered
	})
	slices.SortStableFunc(goroutines, func(a, b goroutine) int { return cmp.Compare(a.state, b.state) })
	goroutines = v.claim(goroutines, func(p Place) Place { return p })
	// A deferred call has the line of its defer statement in a wait, and that of the return in a dump.
	goroutines = v.claim(goroutines, func(p Place) Place { return Place{p.Call, p.File, 0} })

	collectives := 0
	for i := range v.Waits {
		if s := &v.Waits[i]; !s.Own {
			s.Limited = s.Limited || !s.matched
		} else if s.Known() && s.Ranks == nil {
			collectives++
		}
	}
	used := map[uint64]bool{}
	blocked := false // a goroutine outside Weft is, on a channel
	for _, g := range goroutines {
		switch {
		case g.role == own && g.state == calling && collectives > 0:
			collectives--
		case g.role == own, g.role == inside && !g.parked():
			v.Busy = v.Busy || !g.parked()
		case g.role == inside:
			s := Seen{Subject: Nothing, Place: g.Place, Returned: v.finishing(g.Place), goroutine: g.id}
			s.Limited = g.state == selecting
			v.Waits = append(v.Waits, s)
		case v.Returned: // it can do nothing more for the others
		case g.state == joining:
			v.Joining = true
		case v.takeOffer(g, offers, used):
		default:
			v.Other = cmp.Or(v.Other, "the goroutine at "+g.String())
			v.Busy = v.Busy || g.role == task || g.state == running || g.role == principal && !g.parked()
			blocked = blocked || g.state <= receiving
		}
	}
	for _, s := range offers { // a channel may have been passed on to any goroutine
		if s.Limited = true; blocked && !used[s.serial] && (strings.HasSuffix(s.Call, ".Done") || strings.HasSuffix(s.Call, ".Ready")) {
			v.Waits = append(v.Waits, s)
		}
	}
}

// claim gives each wait a goroutine that has the same key, and returns the others.
func (v *View) claim(goroutines []goroutine, key func(Place) Place) []goroutine {
	free := map[Place][]*Seen{}
	for i := range v.Waits {
		if s := &v.Waits[i]; !s.Own && !s.matched {
			free[key(s.Place)] = append(free[key(s.Place)], s)
		}
	}
	return slices.DeleteFunc(goroutines, func(g goroutine) bool {
		k := key(g.Place)
		if g.role != inside || len(free[k]) == 0 {
			return false
		}
		s := free[k][0]
		s.matched, free[k] = true, free[k][1:]
		v.Busy = v.Busy || g.state == running || !s.Known() && !g.parked()
		return true
	})
}

// takeOffer adds the offer on which a goroutine outside Weft plainly waits, as in "<-request.Done()", if there is one.
func (v *View) takeOffer(g goroutine, offers []Seen, used map[uint64]bool) bool {
	var found *Seen
	for i := range offers {
		if s := &offers[i]; g.state == receiving && s.Line == g.Line && s.File == g.File {
			if found = s; !used[s.serial] { // or else several goroutines share it
				break
			}
		}
	}
	if found != nil {
		s := *found
		s.Limited = s.Limited || used[s.serial] // the line may receive from other channels too
		v.Waits, used[s.serial] = append(v.Waits, s), true
	}
	return found != nil
}
