package trace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

// A file that goes beyond these is damaged. They keep sums of its numbers from overflowing, and its reader small.
const (
	maxSpan  = 1 << 55 // nanoseconds, which is over a year
	maxBytes = 1 << 48
	maxSites = 1 << 18
)

// File is one rank's trace. It holds no descriptor, since a job may have more ranks than a process may have of those.
type File struct {
	Rank
	Path   string
	Ending Ending
	Last   Sync // zero unless the clocks were compared again

	alive int64
	end   int64 // of the blocks
	tail  []byte
	drift float64
}

// Open reads a file's header. A rank may still be writing the file, which is then read as it is now.
func Open(path string) (*File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a trace: it is not a regular file", path)
	}
	front := make([]byte, min(info.Size(), frontSize))
	if err := readAt(path, front, 0); err != nil {
		return nil, err
	}
	switch n := min(len(front), len(magic)); {
	case n == 0:
		return nil, fmt.Errorf("%s is empty", path)
	case string(front[:n]) != magic[:n]:
		return nil, fmt.Errorf("%s is not a trace of Weft's", path)
	case len(front) >= len(magic)+4 && le.Uint32(front[n:]) > version:
		return nil, fmt.Errorf("%s has version %d of the format, and this weft reads up to version %d; use a newer weft",
			path, le.Uint32(front[n:]), version)
	case len(front) < frontSize:
		return nil, fmt.Errorf("%s is truncated: it has %d bytes, and a trace has at least %d", path, len(front), frontSize)
	}
	var h header
	_, _ = binary.Decode(front, le, &h) // it is long enough
	f := &File{Path: path, Ending: Ending(h.Ending), Last: h.Last, alive: h.Alive, end: int64(h.Length >> 16)}
	f.Rank = Rank{int(h.Rank), int(h.Size), h.Job, h.Born, string(bytes.TrimRight(h.Host[:], "\x00")), h.First}
	used := int(h.Length & 0xffff)
	if h.Last != (Sync{}) {
		f.drift = float64(h.Last.Offset-h.First.Offset) / float64(max(1, h.Last.At-h.First.At))
	}
	switch {
	case h.Checksum != checksum(front[:checksumAt]) || h.Version == 0 || h.Rank >= h.Size || h.Size > maxRanks || used > tailSize ||
		f.end < frontSize || f.Ending > Unwritten || uint64(h.Alive-h.First.At) > maxSpan || uint64(h.First.At+h.First.Offset) > 1<<62:
		return nil, f.damaged("its header is not valid")
	case math.Abs(f.drift) > 0.001:
		f.drift = 0 // no clock drifts so fast: the job was too short for the comparisons to show its drift
	}
	if info, err = os.Stat(path); err == nil && info.Size() < f.end { // it may have grown
		err = fmt.Errorf("%s is truncated: it has %d bytes of %d", path, info.Size(), f.end)
	}
	f.tail = bytes.Clone(front[headerSize:][:used])
	return f, err
}

func readAt(path string, b []byte, offset int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	if _, err = file.ReadAt(b, offset); errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s is truncated", path)
	}
	return errors.Join(err, file.Close())
}

func (f *File) damaged(why string) error { return fmt.Errorf("%s is damaged: %s", f.Path, why) }

// jobTime converts a time that has passed since the trace began.
func (f *File) jobTime(passed int64) int64 {
	return f.Clock.At + f.Clock.Offset + passed + int64(f.drift*float64(passed))
}

// Start returns when the trace begins. Like all times that are read, it is on the job's clock, in nanoseconds since 1970.
func (f *File) Start() int64 { return f.jobTime(0) }

// Alive returns a time at which the rank was still running. Unless it has finished, some events may be later.
func (f *File) Alive() int64 { return f.jobTime(f.alive - f.Clock.At) }

// Site is a line of the program that calls Weft. Only Call is set for a call on a goroutine of Weft's own.
type Site struct {
	Call, Function, File string
	Line                 int
}

// Event is a record. Its kind says which of the fields after Goroutine are set.
type Event struct {
	Kind      Kind
	Time      int64
	Goroutine uint64 // a later goroutine may have the same
	Call      int64  // counts the calls that have been entered
	Site      int    // an index in Reader.Sites
	Context   int64
	Peer      int
	Tag       int64
	Bytes     int64
	Number    uint64 // of a collective
	Ranks     int    // that take part in it
}

// Reader reads a file's events in the order of their times. It holds one block.
type Reader struct {
	Event
	Sites []Site // those that have come so far
	Err   error  // why Next has failed, unless the file has ended

	file   *File
	offset int64 // of the next block, or past the end once the tail has been taken
	block  []byte
	rest   []byte
	last   lastNumbers
	passed int64
	calls  int64
}

// Reader returns a reader that starts at the first event.
func (f *File) Reader() *Reader { return &Reader{file: f, offset: frontSize} }

// Next reads the next event, and reports whether there is one.
func (r *Reader) Next() bool {
	for r.Err == nil {
		switch {
		case len(r.rest) > 0:
			if !r.decode() {
				r.Err = r.file.damaged("it has a record that is not valid")
			} else if r.Kind >= Entered {
				return true
			}
		case r.offset < r.file.end:
			r.Err = r.load()
		case r.offset == r.file.end:
			r.rest, r.offset = r.file.tail, r.offset+1
		default:
			return false
		}
	}
	return false
}

func (r *Reader) load() error {
	most := int(min(blockHead+tailSize, r.file.end-r.offset))
	if cap(r.block) < most {
		r.block = make([]byte, most)
	}
	b := r.block[:most]
	if err := readAt(r.file.Path, b, r.offset); err != nil {
		return err
	}
	if most < blockHead || int64(le.Uint32(b)) > int64(most-blockHead) || le.Uint32(b) == 0 ||
		checksum(b[blockHead:][:le.Uint32(b)]) != le.Uint32(b[4:]) {
		return r.file.damaged(fmt.Sprintf("the block at byte %d does not match its checksum", r.offset))
	}
	r.rest = b[blockHead:][:le.Uint32(b)]
	r.offset += int64(blockHead + len(r.rest))
	return nil
}

// decode takes one record, and reports whether it is valid.
func (r *Reader) decode() bool {
	kind := Kind(r.rest[0])
	if kind == 0 || int(kind) >= len(numbers) {
		return false
	}
	since, size := binary.Uvarint(r.rest[1:])
	if size <= 0 || since > uint64(maxSpan-r.passed) {
		return false
	}
	r.rest, r.passed = r.rest[1+size:], r.passed+int64(since)
	n, valid := &r.last[kind], true
	for i := range numbers[kind] {
		step, size := binary.Varint(r.rest)
		if size <= 0 {
			return false
		}
		r.rest, n[i] = r.rest[size:], n[i]+step
	}
	r.Event = Event{Kind: kind, Time: r.file.jobTime(r.passed), Goroutine: r.Goroutine}
	switch kind {
	case newSite:
		var names [3]string
		for i, size := range n[1:4] {
			if size < 0 || size > int64(min(maxText, len(r.rest))) {
				return false
			}
			names[i], r.rest = string(r.rest[:size]), r.rest[size:]
		}
		r.Sites = append(r.Sites, Site{names[0], names[1], names[2], int(n[0])})
		valid = len(r.Sites) <= maxSites
	case newGoroutine:
		r.Goroutine = uint64(n[0])
	case Entered:
		r.calls++
		r.Call, r.Site, valid = r.calls, int(n[0]), uint64(n[0]) < uint64(len(r.Sites))
	case Left, LeftCollective:
		r.Call, r.Context, r.Number, r.Bytes, valid = r.calls-n[0], n[1], uint64(n[2]), n[3], uint64(n[0]) < uint64(r.calls)
		r.Ranks = int(n[4])
	case Send, Unsend, Receive, AwaitSend:
		r.Context, r.Peer, r.Tag, r.Bytes = n[0], int(n[1]), n[2], n[3]
	case AwaitCollective:
		r.Context, r.Number = n[0], uint64(n[1])
	case Put, Get:
		r.Peer, r.Bytes = int(n[0]), n[1]
	}
	if r.Peer < 0 {
		r.Peer = -1
	}
	r.Bytes = max(r.Bytes, 0)
	return valid && r.Peer < r.file.Size && r.Bytes <= maxBytes
}
