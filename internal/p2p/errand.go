package p2p

import (
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/job"
)

// errand is a call that makes a communicator, and that may still be in progress when the program calls Finalize.
type errand struct {
	cancel func()
	done   chan struct{}
}

// errands has a lock of its own, since MPI's may be held by a goroutine that such a call keeps out of the library.
var errands sync.Map // of *errand

// beginErrand makes Finalize call cancel, and wait until end has been called.
func beginErrand(cancel func()) (end func()) {
	e := &errand{cancel, make(chan struct{})}
	errands.Store(e, nil)
	return func() {
		errands.Delete(e)
		close(e.done)
	}
}

// endErrands cancels the errands, and waits for them as long as for MPI_Finalize.
func endErrands() {
	var all []*errand
	for key := range errands.Range {
		all = append(all, key.(*errand))
		key.(*errand).cancel()
	}
	limit := time.After(job.Deadline())
	for _, e := range all {
		select {
		case <-e.done:
		case <-limit:
			return // closeComms says which call it is
		}
	}
}
