package watch

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

func TestHeapShowsOnlyTheTimersThatArePending(t *testing.T) {
	_, cancel := context.WithTimeout(t.Context(), time.Hour)
	check.Equal(t, "with a context", pendingTimer(), "the deadline of a context")
	cancel()
	ticker, fired := time.NewTicker(time.Hour), make(chan struct{})
	defer ticker.Stop()
	spent := time.AfterFunc(0, func() { close(fired) })
	<-fired
	check.Equal(t, "with a ticker and a timer that has fired", pendingTimer(), "")

	ballast := make([]byte, 200<<20) // so that the heap has several arenas
	for range 3 {
		timer := time.AfterFunc(time.Hour, func() { t.Error("the hour has passed") })
		runtime.GC()
		check.Contains(t, pendingTimer(), "timers_test.go:24")
		timer.Stop()
		check.Equal(t, "after Stop", pendingTimer(), "")
	}
	runtime.KeepAlive(spent)
	runtime.KeepAlive(ballast)
}
