package file

import (
	"cmp"
	"io"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/watch"
)

// A non-blocking access is a blocking one on another goroutine. The libraries' own hand their work to the system's aio,
// which leaves no errno to show a write that they have lost.

// lane runs a file's requests in the order in which they were started. orderMu guards it.
type lane struct {
	waiting []func()
	last    chan struct{} // is closed when the newest request has finished
	running bool
}

// Start starts a.
func (f *File) Start(op string, a Access) (r *p2p.Request, err error) {
	err = f.enter(op, a.All, a.need(), func() error {
		if err := cmp.Or(a.check(), job.CheckThread()); err != nil {
			return err
		}
		r, err = f.start(op, &a)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (f *File) start(op string, a *Access) (*p2p.Request, error) {
	l, subject := &f.alone, watch.Working
	a.alone = !a.All || !f.threaded
	mem, _ := a.View.Of(a.Buf, a.Layout.Size) // it has been checked
	f.orderMu.Lock()
	defer f.orderMu.Unlock()
	if f.closing {
		return nil, errClosed
	}
	r, err := p2p.Delegate(op, audit.Region{Mem: mem, View: a.View.Gapped(), ElemSize: a.Layout.Size, Written: !a.Write}, func() watch.Subject { return subject })
	if err != nil {
		return nil, err
	}
	if !a.alone {
		if l = &f.joint; watch.On() {
			subject = f.meeting.Next(op)
		}
	}
	done := make(chan struct{})
	l.last, l.waiting = done, append(l.waiting, func() {
		defer close(done)
		count, err := a.result(f.background(op, a))
		if err != io.EOF { //nolint:errorlint // result's own, which users compare with ==
			err = fault.Wrap(op, fault.None, f.named(err))
		}
		if err != nil && a.Write {
			f.orderMu.Lock()
			f.failed = append(f.failed, r)
			f.orderMu.Unlock()
		}
		r.Complete(count, err)
	})
	if l.running {
		return r, nil
	}
	if l.running = true; job.Threaded() {
		go f.run(l)
	} else { // no other goroutine may call MPI
		f.orderMu.Unlock()
		f.run(l)
		f.orderMu.Lock()
	}
	return r, nil
}

// run runs a lane until it is empty.
func (f *File) run(l *lane) {
	f.orderMu.Lock()
	defer f.orderMu.Unlock()
	for len(l.waiting) > 0 {
		next := l.waiting[0]
		l.waiting[0], l.waiting = nil, l.waiting[1:]
		f.orderMu.Unlock()
		next()
		f.orderMu.Lock()
	}
	l.running = false
}

// background carries out the access of a request. It holds no lock while it waits for the other ranks to start theirs.
func (f *File) background(op string, a *Access) (int, error) {
	if a.apart = a.alone; !a.alone {
		if _, err := f.meet(op, 0); err != nil {
			return 0, err
		}
		free := library.TryLock()
		if a.apart = f.onAnyRank(!free); free && a.apart {
			library.Unlock()
		} else if free {
			defer library.Unlock()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	a.refusal = a.place(&f.view)
	return f.transfer(a)
}

// awaitRequests comes before a blocking collective. If the ranks cannot meet, that may keep every file's requests from
// the library for as long as it waits, so it waits for them all. None of them needs another rank then.
func (f *File) awaitRequests() {
	if f.awaitLanes(); f.agrees() {
		return
	}
	for _, other := range handle.All[File]() {
		if !other.threaded {
			other.awaitLanes()
		}
	}
}

// awaitLanes waits for the requests that have been started on f.
func (f *File) awaitLanes() {
	f.orderMu.Lock()
	newest := [...]chan struct{}{f.alone.last, f.joint.last}
	f.orderMu.Unlock()
	for _, done := range newest {
		if done != nil {
			<-done
		}
	}
}

// unseenFailure returns the error of a non-blocking write whose result the program has not asked for, and forgets them all.
func (f *File) unseenFailure() error {
	f.orderMu.Lock()
	failed := f.failed
	f.failed = nil
	f.orderMu.Unlock()
	for _, r := range failed {
		if err := r.Unseen(); err != nil {
			return err
		}
	}
	return nil
}
