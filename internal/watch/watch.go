// Package watch knows what goroutines wait for, while WEFT_WATCHDOG is set or an execution trace is being taken.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/trace"
	"sync"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/setting"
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
}

// Nothing is the subject of a collective.
var Nothing = Subject{Peer: fault.None}

// Wait is one in progress.
type Wait struct {
	Subject
	since    time.Duration
	stack    [24]uintptr
	region   *trace.Region
	reported bool
}

var (
	watchdog, _ = setting.Watchdog.Get() // Start returns the error
	started     sync.Once

	mu    sync.Mutex // guards waits, and their reported
	waits = map[*Wait]struct{}{}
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

func guard(signals <-chan os.Signal) {
	for ticks := time.Tick(watchdog.Limit / 4); ; { // nil for 0
		select {
		case <-signals:
			report(true)
		case <-ticks:
			report(false)
		}
	}
}

// On reports whether Begin is worth calling.
func On() bool { return watchdog.On || trace.IsEnabled() }

// Begin notes that this goroutine is about to wait.
func Begin(ctx context.Context, s Subject) *Wait {
	w := &Wait{Subject: s, since: progress.Now()}
	if runtime.Callers(2, w.stack[:]); trace.IsEnabled() {
		call, _ := w.origin()
		w.region = trace.StartRegion(context.Background(), "weft: "+cmp.Or(call, "background"))
		trace.Log(context.Background(), "weft", fmt.Sprint(call, s))
	}
	mu.Lock()
	defer mu.Unlock()
	waits[w] = struct{}{}
	return w
}

// End undoes Begin, on the same goroutine.
func (w *Wait) End() {
	if w.region != nil {
		w.region.End()
	}
	mu.Lock()
	defer mu.Unlock()
	delete(waits, w)
}

// Park waits for c or for the end of ctx, as a wait that is known.
func Park(ctx context.Context, c <-chan struct{}, s Subject) error {
	if On() {
		defer Begin(ctx, s).End()
	}
	return progress.Park(ctx, c)
}
