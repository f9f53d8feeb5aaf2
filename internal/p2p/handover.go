package p2p

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// Below MPI_THREAD_MULTIPLE, nothing can poll while a thread is in a blocking call of MPI's. A receive that Go matches
// would stand still then, and so would its sender, which MPI's progress rule forbids. So this file gives such receives
// to MPI after all. One of unknown length gets a vast buffer, of which only the pages that the message fills take memory.

// maxVast bounds the vast buffers to half of the addresses that a process has.
const maxVast = 1024

// vastCount is how many there are. Guarded by mu.
var vastCount int

// vastSize is the host's memory, up to 64 GiB. It is 0 on Slingshot, which pins all of a buffer when it is posted.
var vastSize = sync.OnceValue(func() int {
	var host syscall.Sysinfo_t
	if _, err := os.Stat("/dev/cxi0"); err == nil || syscall.Sysinfo(&host) != nil {
		return 0
	}
	return min(int(host.Totalram)*int(host.Unit), 64<<30)
})

var spansHosts = sync.OnceValue(func() bool {
	_, local, _ := launch.Host(worldSize) // 0 if the launcher does not say
	return local != worldSize
})

// canHandOver reports whether MPI can be trusted with a deferred receive.
func (r *operation) canHandOver() bool {
	if r.buf.OnDevice() || r.peer == libmpi.Any && libmpi.Has(libmpi.LosesAnySource) && spansHosts() {
		return false
	}
	return r.grown == nil || vastCount < maxVast && vastSize() > 0
}

// handOver posts a deferred receive, and before it all that are older, as far as it can. mu is held.
func (c *Comm) handOver(last *operation) {
	if err := c.pull(); err != nil || last.stage != deferred || !last.canHandOver() {
		late = errors.Join(late, fault.Wrap(last.op, last.peer, err))
		return
	}
	for _, r := range c.matcher.Receives() {
		if !r.canHandOver() || !c.post(r) {
			return
		}
	}
}

// post gives a deferred receive to MPI, and reports whether it could.
func (c *Comm) post(r *operation) bool {
	b, o := r.buf, libmpi.Outcome{}
	if r.grown != nil {
		if r.vast = libmpi.Reserve(vastSize()); r.vast == nil {
			return false
		}
		vastCount++
		r.buf = receiveBuffer(r.vast)
		b = r.buf
	} else if b.NeedsGuard() {
		b, o.Err = b.Guarded()
	}
	c.undefer(r)
	var h libmpi.Handle
	if o.Err == nil {
		h, o = libmpi.Irecv(c.handle, b, r.peer, r.tag, &r.pin, 0)
	}
	if r.started(h, o.Err); r.stage == held {
		r.posted = true
		c.posted++
		r.enlist()
	}
	return true
}

// leaveVast appends the message, if one has come, and lets go of the vast buffer.
func (r *operation) leaveVast(received bool) {
	if size := r.status.Count * r.elemSize; received {
		r.whole = append(layout.Grow(r.whole, size), r.vast[:size]...)
	}
	libmpi.Unreserve(r.vast)
	r.vast = nil
	vastCount--
}
