package trace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/weft-hpc/weft/internal/site"
)

// Writer writes one rank's file. It is not safe for concurrent use.
//
// Records go into the tail, which is a shared mapping of the file, so the kernel has them even if the process is
// killed. A full tail is appended to the file as a block, by a plain write, for which a full disk is only an error.
type Writer struct {
	file      *os.File
	front     []byte // the mapping
	used      int    // of front
	end       int64  // of the blocks
	limit     int64
	time      int64 // of the last record
	last      lastNumbers
	goroutine uint64
	calls     int64
	sites     []int64 // by ID, 1 more than a site's number in this file
	numbered  int64
	block     []byte
	err       error // why it has stopped
}

// Rank describes the rank that a file is of.
type Rank struct {
	Rank, Size int
	Job        uint64 // alike on all ranks of a job, or 0 if they could not agree on one
	Born       int64  // when the process started, by its host's wall clock
	Host       string
	Clock      Sync // the trace begins at its At
}

// Create makes a file, which must not exist.
func Create(path string, r Rank) (*Writer, error) {
	h := header{Version: version, Rank: uint32(r.Rank), Size: uint32(r.Size), Job: r.Job, Born: r.Born, First: r.Clock}
	h.Length, h.Alive = frontSize<<16, r.Clock.At
	copy(h.Magic[:], magic)
	copy(h.Host[:], r.Host)
	front := make([]byte, frontSize)
	_, _ = binary.Encode(front, le, &h) // it fits
	le.PutUint32(front[checksumAt:], checksum(front[:checksumAt]))

	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) // for InUse; some file systems have no locks
	if _, err = f.Write(front); err == nil {                        // which takes the room on the disk
		front, err = syscall.Mmap(int(f.Fd()), 0, frontSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
		err = os.NewSyscallError("mmap", err)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(path))
	}
	return &Writer{file: f, front: front, used: headerSize, end: frontSize, limit: MaxSize, time: r.Clock.At}, nil
}

// InUse reports whether a running rank is writing a file.
func InUse(path string) bool {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }() // nothing was written
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Enter records the start of a call, and returns the number with which to leave it.
func (w *Writer) Enter(time int64, goroutine uint64, s *site.Site) int64 {
	if int(s.ID) >= len(w.sites) || w.sites[s.ID] == 0 {
		w.define(time, s)
	}
	w.Record(time, goroutine, Entered, w.sites[s.ID]-1)
	w.calls++
	return w.calls
}

func (w *Writer) define(time int64, s *site.Site) {
	w.sites = append(w.sites, make([]int64, max(0, int(s.ID)+1-len(w.sites)))...)
	w.numbered++
	w.sites[s.ID] = w.numbered
	cut := func(text string) string { return text[max(0, len(text)-maxText):] }
	call, function, file := cut(s.Call), cut(s.Function), cut(s.File)
	w.add(time, newSite, call+function+file, int64(s.Line), int64(len(call)), int64(len(function)), int64(len(file)))
}

// Leave records the end of a call, which has run a collective unless k is nil.
func (w *Writer) Leave(time int64, goroutine uint64, call int64, k *Collective) {
	if k == nil {
		w.Record(time, goroutine, Left, w.calls-call)
	} else {
		w.Record(time, goroutine, LeftCollective, w.calls-call, k.Context, int64(k.Number), int64(k.Bytes), int64(k.Ranks))
	}
}

// Record adds a record, with the numbers that its kind takes.
func (w *Writer) Record(time int64, goroutine uint64, kind Kind, numbers ...int64) {
	if goroutine != w.goroutine {
		w.goroutine = goroutine
		w.add(time, newGoroutine, "", int64(goroutine))
	}
	w.add(time, kind, "", numbers...)
}

func (w *Writer) add(time int64, kind Kind, text string, numbers ...int64) {
	if w.used+maxRecord+len(text) > frontSize {
		w.flush()
	}
	if w.err != nil {
		return
	}
	time = max(time, w.time)
	b, last := w.front[w.used:], &w.last[kind]
	b[0] = byte(kind)
	size := 1 + binary.PutUvarint(b[1:], uint64(time-w.time))
	for i, n := range numbers {
		step := n - last[i]
		last[i] = n
		size += binary.PutUvarint(b[size:], uint64(step<<1^step>>63)) // unlike PutVarint, it is inlined
	}
	if text != "" {
		size += copy(b[size:], text)
	}
	w.time, w.used = time, w.used+size
	w.publish()
}

// publish takes one store, so a rank that is killed leaves whole records, and none of them twice.
func (w *Writer) publish() {
	le.PutUint64(w.front[lengthAt:], uint64(w.end)<<16|uint64(w.used-headerSize))
}

// flush moves the tail to a block. If it cannot, the tail stays, and the trace ends with it.
func (w *Writer) flush() {
	if w.err != nil || w.used == headerSize {
		return
	}
	tail := w.front[headerSize:w.used]
	w.block = append(le.AppendUint32(le.AppendUint32(w.block[:0], uint32(len(tail))), checksum(tail)), tail...)
	if w.end+int64(len(w.block)) > w.limit {
		w.fail(TooLong, fmt.Errorf("%s has reached the limit of %d MiB", w.file.Name(), w.limit>>20))
	} else if _, err := w.file.WriteAt(w.block, w.end); err != nil {
		w.fail(Unwritten, err)
	} else {
		w.end, w.used = w.end+int64(len(w.block)), headerSize
		w.publish()
	}
}

func (w *Writer) fail(ending Ending, err error) {
	w.err = err
	le.PutUint64(w.front[endingAt:], uint64(ending))
}

// Alive notes that the rank is still running, so that the wait in which it is killed has a length.
func (w *Writer) Alive(time int64) {
	if w.err == nil {
		le.PutUint64(w.front[aliveAt:], uint64(time))
	}
}

// Finish marks the trace as whole, unless it has stopped early. last is zero unless the clocks were compared again.
func (w *Writer) Finish(time int64, last Sync) {
	_, _ = binary.Encode(w.front[lastAt:], le, &last) // it fits
	w.flush()                                         // a block has a checksum, and the tail has none
	if w.Alive(time); w.err == nil {
		clear(w.front[headerSize:])
		le.PutUint64(w.front[endingAt:], uint64(Finished))
	}
}

// Close releases the file.
func (w *Writer) Close() error { return errors.Join(syscall.Munmap(w.front), w.file.Close()) }
