// Package trace records a rank's calls, waits and messages for WEFT_TRACE, and reads them back.
package trace

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/site"
)

// aliveInterval is how much of its last wait a killed rank's trace may lack.
const aliveInterval = 100 * time.Millisecond

var on atomic.Bool

var recorder struct {
	sync.Mutex // no other lock is taken under it
	*Writer    // nil unless a trace has been started
	warn       func(error)
}

// On reports whether this rank is being traced. The other functions may be called only if it is, or has been.
func On() bool { return on.Load() }

// Start makes w the writer of this rank's trace. warn is called if the trace has to end early.
func Start(w *Writer, warn func(error)) {
	recorder.Lock()
	defer recorder.Unlock()
	recorder.Writer, recorder.warn = w, warn
	on.Store(true)
	keepAlive(w)
}

func keepAlive(w *Writer) {
	time.AfterFunc(aliveInterval, func() {
		defer unlock(lock())
		if On() && recorder.Writer == w {
			w.Alive(Now())
			keepAlive(w)
		}
	})
}

// Stop ends the trace, if there is one. last is zero unless the clocks have been compared again.
func Stop(last Sync) (err error) {
	defer unlock(lock())
	w := recorder.Writer
	if w == nil {
		return nil
	}
	defer func() {
		recorder.Writer, err = nil, w.Close()
		if on.Swap(false) && w.err != nil {
			recorder.warn(w.err)
		}
		forgetGroups()
	}()
	w.Finish(Now(), last)
	return nil
}

// lock also turns a fault in the mapping into a panic, for unlock to recover from. The kernel sends SIGBUS if the file
// has been truncated, or if a file system that copies on write is full.
func lock() (panicked bool) {
	recorder.Lock()
	return debug.SetPanicOnFault(true)
}

// unlock must be deferred. It switches the trace off if that has failed.
func unlock(panicked bool) {
	debug.SetPanicOnFault(panicked)
	w := recorder.Writer
	if cause := recover(); cause != nil {
		if _, fault := cause.(interface{ Addr() uintptr }); !fault {
			panic(cause)
		}
		if w != nil && w.err == nil {
			w.err = fmt.Errorf("%s has been truncated, or its file system has failed", w.file.Name())
		}
	}
	if w != nil && w.err != nil && on.Swap(false) {
		recorder.warn(w.err)
	}
	recorder.Unlock()
}

// Call is a call of the API that is in progress. Leaving the zero Call does nothing.
type Call struct {
	writer *Writer
	number int64
}

// Enter begins a call, whose site it finds. The same goroutine must leave it, even if it panics.
func Enter() Call {
	s := site.Here()
	defer unlock(lock())
	if !On() {
		return Call{}
	}
	return Call{recorder.Writer, recorder.Enter(Now(), site.Goroutine(), s)}
}

// Leave ends a call.
func (c Call) Leave() {
	if c.writer != nil {
		c.leave(nil)
	}
}

// Collective is one rank's part in a collective.
type Collective struct {
	Context int64  // as in Message
	Number  uint64 // counts the collectives in that context, alike on all its ranks
	Bytes   int    // what this rank contributes
	Ranks   int    // how many take part
}

// LeaveCollective ends a call that has run or started a collective.
func (c Call) LeaveCollective(k Collective) {
	if c.writer != nil {
		c.leave(&k)
	}
}

func (c Call) leave(k *Collective) {
	defer unlock(lock())
	if On() && recorder.Writer == c.writer {
		recorder.Leave(Now(), site.Goroutine(), c.number, k)
	}
}

// Message is one end of a point-to-point message.
type Message struct {
	Context int64 // names the communicator alike on all its ranks, or is -1 if they have no name for it
	Peer    int   // a rank of the world, or -1 if it is outside that
	Tag     int
	Bytes   int

	// Goroutine is the one that started a receive, or 0 for this one.
	Goroutine uint64
}

// Sent records that a send has been started.
func Sent(m Message) { m.record(Send) }

func (m *Message) record(kind Kind) {
	record(m.Goroutine, kind, m.Context, int64(m.Peer), int64(m.Tag), int64(m.Bytes))
}

// Sending calls send, which sends m unless it fails or panics, and records that as a call.
func Sending(m Message, send func() error) error {
	call, sent := Enter(), false
	defer func() {
		if !sent {
			m.record(Unsend)
		}
		call.Leave()
	}()
	Sent(m)
	err := send()
	sent = err == nil
	return err
}

// Received records that a receive has completed.
func Received(m Message) { m.record(Receive) }

// AwaitingSend records that this goroutine's call begins to wait for a send that an earlier call has started.
func AwaitingSend(m Message) { m.record(AwaitSend) }

// AwaitingCollective is AwaitingSend for a collective.
func AwaitingCollective(context int64, number uint64) {
	record(0, AwaitCollective, context, int64(number))
}

// Accessed records the bytes that an access to a window, or a collective, writes to a rank of the world, and reads from it.
func Accessed(peer, written, read int) {
	if written > 0 {
		record(0, Put, int64(peer), int64(written))
	}
	if read > 0 {
		record(0, Get, int64(peer), int64(read))
	}
}

func record(goroutine uint64, kind Kind, numbers ...int64) {
	if goroutine == 0 {
		goroutine = site.Goroutine()
	}
	defer unlock(lock())
	if On() {
		recorder.Record(Now(), goroutine, kind, numbers...)
	}
}
