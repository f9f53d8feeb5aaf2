package p2p

import (
	"errors"
	"runtime"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file keeps what persistent collectives and partitioned messages hold between their requests, until they are closed
// or their communicator is freed. All of it is guarded by mu.

// kept is that for one communicator.
type kept struct {
	open  map[*lasting]struct{}
	wire  *Comm             // carries the messages of its schedules
	wired bool              // the ranks have found out whether it can have one
	tags  int               // how many of the wire's tags they have taken
	pairs map[pairKey]int64 // how many partitioned messages have been made with each peer and tag
}

var keptBy = map[*Comm]*kept{}

func (c *Comm) kept() *kept {
	if keptBy[c] == nil {
		keptBy[c] = &kept{open: map[*lasting]struct{}{}, pairs: map[pairKey]int64{}}
	}
	return keptBy[c]
}

// freeKept comes when the last use of c has ended, before its handle is freed.
func (c *Comm) freeKept() {
	if k := keptBy[c]; k != nil {
		for l := range k.open {
			late = errors.Join(late, fault.Wrap(l.op, fault.None, l.free()))
		}
		if delete(keptBy, c); k.wire != nil && k.wire.direct == nil {
			k.wire.close()
		}
	}
}

// lasting is what the two kinds of operation have in common.
type lasting struct {
	comm    *Comm
	op      string
	native  libmpi.Handle // MPI's persistent request, if it has one
	pin     runtime.Pinner
	last    *Request // the latest that native has been started for
	release func()   // if set, it lets go of the rest
}

// keep has l freed with its communicator.
func (l *lasting) keep() { l.comm.kept().open[l] = struct{}{} }

func (l *lasting) free() (err error) {
	if l.last != nil && l.last.r != nil && errors.Is(l.last.r.err, errOutlived) { // MPI still has it
		abandoned, l.pin = append(abandoned, l.pin), runtime.Pinner{}
		return nil
	}
	if l.native != 0 {
		err = libmpi.RequestFree(l.native)
	}
	if l.pin.Unpin(); l.release != nil {
		l.release()
	}
	return err
}

// Close frees the operation, whose last request has completed.
func (l *lasting) Close() error {
	mu.Lock()
	defer mu.Unlock()
	k := keptBy[l.comm]
	if k == nil {
		return nil
	}
	if err := job.CheckThread(); err != nil {
		return err
	}
	if _, open := k.open[l]; !open {
		return nil
	}
	delete(k.open, l)
	return l.free()
}

// newRequest returns the operation for one start, which keeps the communicator in use.
func (l *lasting) newRequest(peer, bytes int) *operation {
	r := reusableOperation(l.op, peer)
	l.comm.ref.Acquire()
	r.comm, r.buf.Size = l.comm, bytes
	return r
}

// moveBytes starts a send, or a receive of known length, on a communicator on which Go matches nothing. It returns nil if that
// has succeeded within the tries, and otherwise a borrowed request, which need not be given back.
func moveBytes(comm libmpi.Handle, mem []byte, peer, tag int, receive bool, tries int) *operation {
	b, o := receiveBuffer(mem), libmpi.Outcome{}
	var h libmpi.Handle
	if receive {
		h, o = libmpi.Irecv(comm, b, peer, tag, &firstPin, tries)
	} else {
		h, o.Err = libmpi.Isend(comm, b, peer, tag, false, &firstPin, tries)
	}
	if h == 0 && o.Err == nil {
		return nil
	}
	r := borrow("Persistent.Start", peer)
	r.buf, r.pin, firstPin = b, firstPin, r.pin
	if r.started(h, o.Err); r.stage == held {
		r.enlist()
		r.leave()
	}
	return r
}
