// Package watch knows what goroutines wait for, in check mode and while WEFT_WATCHDOG is set or an execution trace is being
// taken. A wait that knows its subject or has a context announces itself with Begin. A dump of the goroutines finds the rest.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"runtime/trace"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/site"
)

// Subject is what a wait is for, beyond the call that it is in.
type Subject struct {
	Peer int    // or fault.None
	Kind string // such as "tag", if it has an ID
	ID   int    // negative for any, if it is a tag
	Of   string // the operation, if the call waits for another's request

	Ranks   []int    // the ranks of the world of which any could end the wait; nil if that is not known, or if it is a collective
	Meeting *Meeting // of a collective, if its ranks have one
	Number  uint64   // what Meeting.Enter has returned for that collective
	Form    string   // the kind of that collective, which is the same on all ranks unless they have made a mistake

	// Needs, if it is set, returns what the other ranks must do first. With none, the wait ends without their help.
	// Another goroutine calls it, which holds no lock and must not be kept waiting.
	Needs func(Subject) []Need
	// Limited says that the wait may end by other means than its context and the other ranks.
	Limited bool
}

// Nothing is the subject of a wait of which nothing is known.
var Nothing = Subject{Peer: fault.None}

// Finishing is the subject of a rank that has returned, and waits for the others to do so.
var Finishing = Subject{Peer: fault.None, Of: "Finalize"}

// Working is the subject of a call that may take long, but needs no other rank.
var Working = Subject{Peer: fault.None, Needs: func(Subject) []Need { return nil }}

// Wait is one in progress.
type Wait struct {
	record
	region *trace.Region
	index  int   // in waits
	also   *Wait // another offer of the same Go channel
}

// record is what others may learn of a wait.
type record struct {
	Subject
	ctx       context.Context
	site      *site.Site
	goroutine uint64        // 0 for an offer
	serial    uint64        // grows with the time at which waits begin
	since     time.Duration // only for the watchdog
}

// maxSpares is how many ended waits are kept for use again.
const maxSpares = 256

var (
	mu       sync.Mutex // guards these, and the meetings
	waits    []*Wait
	spares   []*Wait
	changes  uint64 // counts the waits that have begun and that have ended
	returned bool
	endless  = map[<-chan struct{}]bool{}
)

// On reports whether Begin is worth calling.
func On() bool { return watchdog.On || finding.On() || trace.IsEnabled() }

// Begin notes that this goroutine is about to wait, until ctx ends at the latest. It may be inside another wait.
func Begin(ctx context.Context, s Subject) *Wait {
	at := site.Here()
	w := add(ctx, &s, at, site.Goroutine())
	if trace.IsEnabled() {
		w.region = trace.StartRegion(context.Background(), "weft: "+cmp.Or(at.Call, "background"))
		trace.Log(context.Background(), "weft", fmt.Sprint(at.Call, s.String()))
	}
	return w
}

// Offer notes that the caller gets a Go channel, on which it may wait where Weft cannot see it. w is what Offer has last
// returned for that channel, or nil. The result is ended when the channel is closed, on any goroutine.
func (w *Wait) Offer(s Subject) *Wait {
	at := site.Here()
	for known := w; known != nil; known = known.also {
		if known.site == at {
			return w
		}
	}
	offer := add(context.Background(), &s, at, 0)
	offer.also = w
	return offer
}

func add(ctx context.Context, s *Subject, at *site.Site, goroutine uint64) (w *Wait) {
	var now time.Duration
	if watchdog.On {
		now = progress.Now()
	}
	mu.Lock()
	if last := len(spares) - 1; last >= 0 {
		w, spares = spares[last], spares[:last]
	} else {
		w = new(Wait)
	}
	changes++
	w.Subject, w.ctx, w.site, w.goroutine, w.serial, w.since = *s, ctx, at, goroutine, changes, now
	w.index, waits = len(waits), append(waits, w)
	mu.Unlock()
	return w
}

// End undoes Begin, on the same goroutine, or else Offer. w may be nil, and must not be used again.
func (w *Wait) End() {
	if w != nil {
		w.end()
	}
}

func (w *Wait) end() {
	if w.region != nil {
		w.region.End()
	}
	also := w.also
	mu.Lock()
	changes++
	last := len(waits) - 1
	waits[w.index], waits[last].index = waits[last], w.index
	waits[last], waits = nil, waits[:last]
	if *w = (Wait{}); len(spares) < maxSpares {
		spares = append(spares, w)
	}
	mu.Unlock()
	also.End()
}

// Park waits for c or for the end of ctx, as a wait that is known.
func Park(ctx context.Context, c <-chan struct{}, s Subject) error {
	if On() {
		defer Begin(ctx, s).End()
	}
	return progress.Park(ctx, c)
}

// Activity returns a number that grows whenever a wait begins or ends, and reports whether any is in progress.
func Activity() (count uint64, waiting bool) {
	mu.Lock()
	defer mu.Unlock()
	return changes, len(waits) > 0
}

// SetReturned says whether the program has called Finalize, or has returned to mpi.Run.
func SetReturned(has bool) {
	mu.Lock()
	defer mu.Unlock()
	returned = has
	changes++
}

// Returned is what SetReturned has last been told.
func Returned() bool {
	mu.Lock()
	defer mu.Unlock()
	return returned
}

// Endless notes that ctx cannot end while the program waits, although it can be cancelled.
func Endless(ctx context.Context) {
	done := ctx.Done()
	mu.Lock()
	defer mu.Unlock()
	endless[done] = true
	context.AfterFunc(ctx, func() {
		mu.Lock()
		defer mu.Unlock()
		delete(endless, done)
	})
}

// CanEnd reports whether ctx has a deadline, or something could cancel it.
func CanEnd(ctx context.Context) bool {
	done := ctx.Done()
	if done == nil {
		return false
	}
	mu.Lock()
	defer mu.Unlock()
	return !endless[done]
}
