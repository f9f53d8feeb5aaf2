package watch

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
)

// maxLines bounds a report, after waits that are alike have been counted as one.
const maxLines = 40

var (
	ours  = regexp.MustCompile(`^github\.com/weft-hpc/weft/(internal/\w+|mpi|mpi/empi|rma|rma/coll|ofi|portals)\.`)
	noise = regexp.MustCompile(`^.*/|\[.*\]|[()*]|\.func\d+.*$|-range\d+$`)
)

// origin returns the function of Weft's API that the wait is in, and the line that has called it. Both are empty on one of
// Weft's own goroutines.
func (w *Wait) origin() (call, line string) {
	frames := runtime.CallersFrames(w.stack[:])
	for more := true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); !ours.MatchString(f.Function) {
			if call != "" {
				line = fmt.Sprintf("%s:%d", f.File, f.Line)
			}
			break
		}
		if !strings.Contains(f.Function, "/internal/") {
			call = noise.ReplaceAllString(f.Function, "")
		}
	}
	return call, line
}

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

// take returns all the waits, oldest first: if it is asked, or one has newly passed the limit.
func take(asked bool) (all []*Wait, due bool) {
	mu.Lock()
	defer mu.Unlock()
	for w := range waits {
		if watchdog.Limit > 0 && !w.reported && progress.Now()-w.since > watchdog.Limit {
			w.reported, asked = true, true
		}
	}
	if !asked {
		return nil, false
	}
	return slices.SortedFunc(maps.Keys(waits), func(a, b *Wait) int { return cmp.Compare(a.since, b.since) }), true
}

func report(asked bool) {
	all, due := take(asked)
	if !due {
		return
	}
	type kind struct{ call, subject, line string }
	var order []kind
	counts, ages, detailed := map[kind]int{}, map[kind]time.Duration{}, map[kind]bool{}
	for _, w := range all {
		call, line := w.origin()
		k := kind{cmp.Or(call, "Weft's own goroutine"), w.String(), line}
		if counts[k]++; counts[k] == 1 {
			order, ages[k] = append(order, k), progress.Now()-w.since
		}
		if k.subject != "" {
			detailed[kind{k.call, "", line}] = true // a call that has one wait inside another
		}
	}
	order = slices.DeleteFunc(order, func(k kind) bool { return detailed[k] })

	who := fmt.Sprintf("weft: rank %d: ", fault.Rank())
	if fault.Rank() == fault.None {
		who = fmt.Sprintf("weft: process %d: ", os.Getpid())
	}
	var b strings.Builder
	if len(order) == 0 {
		b.WriteString(who + "no goroutine waits in Weft\n")
	}
	for _, k := range order[:min(len(order), maxLines)] {
		fmt.Fprintf(&b, "%swaiting %v in %s%s", who, ages[k].Round(time.Millisecond), k.call, k.subject)
		if k.line != "" {
			b.WriteString(" at " + k.line)
		}
		if counts[k] > 1 {
			fmt.Fprintf(&b, ", and %d more like it", counts[k]-1)
		}
		b.WriteByte('\n')
	}
	if len(order) > maxLines {
		fmt.Fprintf(&b, "%sand %d younger waits\n", who, len(order)-maxLines)
	}
	_, _ = os.Stderr.WriteString(b.String()) // there is nowhere else to say so
}
