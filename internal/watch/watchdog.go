package watch

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/setting"
)

// maxLines bounds a report, after waits that are alike have been counted as one.
const maxLines = 40

var (
	watchdog, _ = setting.Watchdog.Get() // Start returns the error
	started     sync.Once
)

// Start starts the watchdog, if it has been asked for. Whatever opens a library calls it.
func Start() error {
	if watchdog.On {
		started.Do(func() {
			signals := make(chan os.Signal, 1)
			signal.Notify(signals, syscall.SIGUSR1)
			go guard(signals)
		})
	}
	return setting.Watchdog.Check()
}

// identity tells a wait from those before and after it.
type identity struct {
	serial    uint64
	goroutine int
	Place
}

// sighting is what the watchdog remembers of a wait.
type sighting struct {
	since    time.Duration
	reported bool
}

func guard(signals <-chan os.Signal) {
	var seen map[identity]sighting
	for ticks := time.Tick(watchdog.Limit / 4); ; { // nil for 0
		asked := false
		select {
		case <-signals:
			asked = true
		case <-ticks:
		}
		now := progress.Now()
		// A wait that only a dump shows is behind one that has begun, if only on one of Weft's own goroutines.
		if !asked && !slices.ContainsFunc(Glance().Waits, func(s Seen) bool { return now-s.since > watchdog.Limit/4 }) {
			seen = nil
			continue
		}
		all := slices.DeleteFunc(Look().Waits, func(s Seen) bool { return s.Own && s.Kind != "team" })
		var due bool
		if seen, due = age(all, seen, now); due || asked {
			_, _ = os.Stderr.WriteString(describe(all, now)) // there is nowhere else to say so
		}
	}
}

// age dates the waits that only dumps show by the first that did. It reports whether any wait has newly passed the limit.
func age(all []Seen, before map[identity]sighting, now time.Duration) (seen map[identity]sighting, due bool) {
	seen = map[identity]sighting{}
	for i := range all {
		s := &all[i]
		id := identity{s.serial, s.goroutine, s.Place}
		last, known := before[id]
		if s.serial == 0 && known {
			s.since = last.since
		} else if s.serial == 0 {
			s.since = now
		}
		late := watchdog.Limit > 0 && now-s.since > watchdog.Limit
		seen[id], due = sighting{s.since, late}, due || late && !last.reported
	}
	return seen, due
}

// String returns the subject in brackets, after a space, or nothing.
func (s Subject) String() string {
	var parts []string
	if s.Of != "" {
		parts = append(parts, "for "+s.Of)
	}
	if s.Peer >= 0 {
		parts = append(parts, fmt.Sprint("peer ", s.Peer))
	}
	if s.Kind == "tag" && s.ID < 0 {
		parts = append(parts, "any tag")
	} else if s.Kind != "" {
		parts = append(parts, fmt.Sprint(s.Kind, " ", s.ID))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// Where says where the wait is, as in "in mpi.Recv (peer 1, tag 42) at /src/halo.go:36". detail follows the call.
func (s *Seen) Where(detail string) string {
	switch {
	case s.Own:
		return "in the background" + detail
	case s.Offered:
		return fmt.Sprintf("on the channel of %s%s at %s:%d", s.Call, detail, s.File, s.Line)
	}
	return fmt.Sprintf("in %s%s at %s:%d", cmp.Or(s.Call, "Weft"), detail, s.File, s.Line)
}

// describe returns the watchdog's report, which has the oldest waits first.
func describe(all []Seen, now time.Duration) string {
	slices.SortStableFunc(all, func(a, b Seen) int { return cmp.Compare(a.since, b.since) })
	var order []string
	counts, first := map[string]int{}, map[string]*Seen{}
	for i := range all {
		s := &all[i]
		text := s.Where(s.Subject.String())
		if s.Returned {
			text = "for the other ranks to finish"
		}
		if counts[text]++; counts[text] == 1 {
			order, first[text] = append(order, text), s
		}
	}

	who := fmt.Sprintf("weft: rank %d: ", fault.Rank())
	if fault.Rank() == fault.None {
		who = fmt.Sprintf("weft: process %d: ", os.Getpid())
	}
	var b strings.Builder
	if len(order) == 0 {
		b.WriteString(who + "no goroutine waits in Weft\n")
	}
	for _, text := range order[:min(len(order), maxLines)] {
		if b.WriteString(who); first[text].Returned {
			b.WriteString("has returned, and is ")
		}
		if b.WriteString("waiting "); first[text].since < now {
			fmt.Fprint(&b, (now - first[text].since).Round(time.Millisecond), " ")
		}
		if b.WriteString(text); counts[text] > 1 {
			fmt.Fprintf(&b, ", and %d more like it", counts[text]-1)
		}
		b.WriteByte('\n')
	}
	if len(order) > maxLines {
		fmt.Fprintf(&b, "%sand %d younger waits\n", who, len(order)-maxLines)
	}
	return b.String()
}
