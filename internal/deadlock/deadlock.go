// Package deadlock finds ranks that wait for each other.
//
// Each rank's detector tells rank 0 when its waits have stood still for a while. Rank 0 then holds rounds, in which every
// rank describes itself (state.go). It works out which ranks can never go on (judge.go), and reports them once a later round
// has shown that they have not moved (inquiry.go). Only the ranks that seem to be stuck are asked to dump their goroutines.
package deadlock

import (
	"encoding/json"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/watch"
)

// Job is how the ranks' detectors reach each other. Its methods never wait for another rank.
type Job interface {
	// Send sends data to a rank of the world, which may be this one. Messages to one rank keep their order.
	Send(rank int, data []byte)
	// Receive returns the next message that has come, if there is one.
	Receive() (rank int, data []byte, ok bool)
	// Traffic counts what this rank has sent and received for package mpi, other than through Send. The sums over all
	// ranks are equal only while nothing is on its way. moving says that a receive here has its message, which is being copied.
	Traffic() (sent, received uint64, moving bool)
}

const (
	tick      = 100 * time.Millisecond
	quickTick = 10 * time.Millisecond  // while rounds follow each other
	quickFor  = 100 * time.Millisecond // after a message
	// stillAfter is how long a rank's waits stand still before it says so.
	stillAfter = 250 * time.Millisecond
)

// message has one of its fields, or none if it says that the rank stands still.
type message struct {
	Query *query `json:",omitempty"`
	State *state `json:",omitempty"`
}

// detector is one rank's.
type detector struct {
	job     Job
	size    int      // of the world
	inquiry *inquiry // on rank 0

	stamp      stamp
	since      time.Duration // when that last changed
	goroutines int           // how many there were when rank 0 was told, or 0

	measured, used time.Duration // a time, and how much of the processors' the process had used by then
	hot            bool          // it had kept one busy since the time before
}

// Start starts this rank's detector. Every rank calls stop once all of them have reached the end of Finalize, and then
// no longer uses job.
func Start(rank, size int, job Job) (stop func()) {
	watch.SetReturned(false)
	d := &detector{job: job, size: size}
	if rank == 0 {
		d.inquiry = newInquiry(size, func(rank int, q query) { d.send(rank, message{Query: &q}) })
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go d.run(stopping, stopped)
	return sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
}

// Returned notes that this rank has called Finalize, and so will do nothing more for the others but close what is open.
func Returned() { watch.SetReturned(true) }

// connected is set once this process has had to do with another job.
var connected atomic.Bool

// Connected notes that a process of another job, which no detector can ask, may be the one to end a wait from now on.
func Connected() { connected.Store(true) }

func (d *detector) run(stopping <-chan struct{}, stopped chan<- struct{}) {
	defer close(stopped)
	timer := time.NewTimer(tick)
	defer timer.Stop()
	for quickUntil := time.Duration(0); ; {
		select {
		case <-stopping:
			return
		case <-timer.C:
		}
		d.notice()
		if d.receive() || d.inquiry != nil && d.inquiry.advance(progress.Now()) {
			quickUntil = progress.Now() + quickFor
		}
		if progress.Now() < quickUntil {
			timer.Reset(quickTick)
		} else {
			timer.Reset(tick)
		}
	}
}

// notice tells rank 0 when this rank has come to stand still, and again when a goroutine has ended that might have helped.
func (d *detector) notice() {
	now := progress.Now()
	if s := takeStamp(d.job); s != d.stamp {
		d.stamp, d.since, d.goroutines = s, now, 0
		d.measured, d.used, d.hot = now, processorTime(), false
	}
	if n := runtime.NumGoroutine(); d.still() && (d.goroutines == 0 || n < d.goroutines) {
		d.goroutines = n
		d.send(0, message{})
	}
}

func (d *detector) still() bool { return d.stamp.Waiting && progress.Now()-d.since >= stillAfter }

// receive deals with the messages that have come, and reports whether there were any.
func (d *detector) receive() (some bool) {
	for {
		rank, data, ok := d.job.Receive()
		if !ok {
			return some
		}
		var m message
		switch some = true; {
		case json.Unmarshal(data, &m) != nil: // another version of Weft has sent it
		case m.Query != nil:
			d.send(rank, message{State: d.describe(m.Query)})
		case d.inquiry == nil:
		case m.State != nil:
			d.inquiry.hear(rank, m.State, progress.Now())
		default:
			d.inquiry.alert(progress.Now())
		}
	}
}

func (d *detector) send(rank int, m message) {
	data, _ := json.Marshal(m) // it holds only numbers and strings
	d.job.Send(rank, data)
}
