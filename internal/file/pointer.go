package file

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// Where the ranks can agree, Weft keeps the shared pointer itself, because the libraries' are unreliable and do not say
// where an access has gone. An access at the pointer is then one at an offset, with the same defences as any other.
//
// Between two collective calls the pointer only grows. So it is the furthest place to which any rank has moved it, and a
// collective call finds it by an exchange. Independent calls take their places from a counter in a hidden file, which
// the first of them creates.

// pointer is this rank's part of the shared pointer.
type pointer struct {
	at    int // the furthest place that this rank knows it to have reached, in bytes of the view
	epoch int // counts the collective calls that have set it; a counter from before the last is out of date

	unusable error // why it cannot be used with this view
	rewound  bool  // SetView has taken it away from the end of a file that is being appended to

	dir     *os.File // of the hidden file, which is that of the file; nil if that is not known
	name    string
	counter *os.File
}

// findPointer settles where the hidden file will be, if it is ever needed.
func (f *File) findPointer(path string) error {
	if f.comm == nil {
		return nil
	}
	ids, err := p2p.Allgather(f.comm, [16]byte([]byte(rand.Text())))
	if target, missing := filepath.EvalSymlinks(path); err == nil && path != "" && missing == nil {
		f.pointer.name = fmt.Sprintf(".weft-pointer-%s", ids[0])
		f.pointer.dir, _ = os.OpenFile(filepath.Dir(target), openPath|syscall.O_DIRECTORY, 0) // advance reports its lack
	}
	return err
}

func (p *pointer) path() string { return throughDescriptor(p.dir) + "/" + p.name }

// remove removes the hidden file, once all ranks have come to Close.
func (p *pointer) remove() {
	if p.counter != nil {
		_ = p.counter.Close()   // what it holds is of no more use
		_ = os.Remove(p.path()) // another rank may have been first
	}
}

func (p *pointer) set(at int) { p.at, p.epoch = at, p.epoch+1 }

// advance moves the pointer on by n bytes, and returns where it was.
func (f *File) advance(n int) (at int, err error) {
	p := &f.pointer
	if at = p.at; f.ranks > 1 {
		if at, err = p.count(n); err != nil {
			return 0, fmt.Errorf("the shared pointer, which is kept in a file in the same directory: %w", err)
		}
	}
	p.at = min(at+n, layout.MaxBytes)
	return at, nil
}

// count is advance by the counter.
func (p *pointer) count(n int) (at int, err error) {
	if p.dir == nil {
		return 0, fault.New(errors.ErrUnsupported, "the name does not tell which directory that is")
	}
	if p.counter == nil {
		if p.counter, err = os.OpenFile(p.path(), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600); err != nil {
			return 0, errors.Unwrap(err)
		}
	}
	// A network file system also brings the file up to date as it grants the lock, and writes it out as that is released.
	if err := lock(p.counter, waitForOwnLock, syscall.F_WRLCK, 0); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, lock(p.counter, waitForOwnLock, syscall.F_UNLCK, 0)) }()
	var record [16]byte
	if _, err := p.counter.ReadAt(record[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, errors.Unwrap(err)
	}
	order := binary.LittleEndian
	if at = p.at; int(order.Uint64(record[:])) == p.epoch {
		at = max(at, int(order.Uint64(record[8:])))
	}
	if n > 0 {
		_, err = p.counter.WriteAt(order.AppendUint64(order.AppendUint64(record[:0], uint64(p.epoch)), uint64(min(at+n, layout.MaxBytes))), 0)
	}
	return at, errors.Unwrap(err)
}

// resetPointer completes a SetView.
func (f *File) resetPointer() error {
	p := &f.pointer
	p.set(0)
	p.rewound, p.unusable = f.mode&libmpi.AppendFile != 0, nil
	views, err := f.meet("SetView", f.view.hash())
	if err == nil && slices.Min(views) != slices.Max(views) {
		p.unusable = fault.Invalid("the shared pointer needs the same view on all ranks")
	}
	return err
}

// Position returns the shared pointer.
func (f *File) Position() (at int, err error) {
	err = f.do("File.SharedOffset", false, 0, func() (err error) {
		if err = f.checkPointer(); err == nil && f.agrees() {
			at, err = f.advance(0)
		} else if err == nil {
			at, err = f.libraryPosition()
		}
		return err
	})
	return at, err
}

// Seek moves the shared pointer, together with the other ranks.
func (f *File) Seek(offset, whence int) (at int, err error) {
	const op, whences = "File.SeekShared", io.SeekEnd + 1
	err = f.do(op, true, 0, func() error {
		if whence < 0 || whence >= whences || offset < -layout.MaxBytes || offset > layout.MaxBytes {
			return fault.Invalid("the offset is %d, and whence is %d", offset, whence)
		}
		return f.together(op, offset*whences+whence, func() (err error) {
			if err = f.checkPointer(); err == nil {
				at, err = f.seek(offset, whence)
			}
			f.pointer.rewound = f.pointer.rewound && err != nil
			return err
		})
	})
	return at, err
}

// seek is Seek once the ranks have met.
func (f *File) seek(offset, whence int) (at int, err error) {
	switch {
	case whence == io.SeekEnd:
		at, err = libmpi.FileSize(f.handle)
		at, err = f.view.visible(at), f.agree(err)
	case whence == io.SeekCurrent && f.agrees():
		at = f.pointer.at
	case whence == io.SeekCurrent:
		at, err = f.libraryPosition()
	}
	if err != nil {
		return 0, err
	}
	all, err := f.meet("File.SeekShared", at) // a client of a network file system may know of only its own writes
	if err != nil {
		return 0, err
	}
	if at = slices.Max(all) + offset; at < 0 || at > f.view.visible(layout.MaxBytes) {
		return 0, fault.Invalid("the offset %d is outside the file's view", at)
	}
	if !f.agrees() {
		return f.librarySeek(at, offset, whence)
	}
	f.pointer.set(at)
	return at, nil
}

// shared carries out an access at the shared pointer, and returns the number of bytes that it has moved.
func (f *File) shared(op string, a *Access) (moved int, err error) {
	switch err = f.checkPointer(); {
	case err != nil:
	case f.pointer.rewound && a.Write:
		err = fault.Invalid("the file was opened with O_APPEND, but SetView has put the shared pointer at the start; call SeekShared first")
	case !f.agrees():
		return f.libraryShared(a)
	case a.All:
		a.start, err = f.lineUp(op, a.bytes())
		library.RLock()
		defer library.RUnlock()
	case a.wanted > 0:
		a.start, err = f.advance(a.bytes())
	}
	if err != nil {
		return 0, err
	}
	if a.Shared = false; a.start+a.bytes() > f.view.visible(layout.MaxBytes) {
		a.Offset = a.start / a.Layout.Size
		a.start, a.refusal = 0, a.empty()
	}
	return f.transfer(a)
}

// lineUp moves the pointer past n bytes of each rank's, and returns where this rank's begin.
func (f *File) lineUp(op string, n int) (start int, err error) {
	lengths, err := f.meet(op, n)
	if err != nil {
		return 0, err
	}
	places, err := f.meet(op, f.pointer.at)
	if err != nil {
		return 0, err
	}
	at := slices.Max(places)
	for rank, n := range lengths {
		if rank == f.rank {
			start = at
		}
		at = min(at+n, layout.MaxBytes)
	}
	f.pointer.set(at)
	return start, nil
}
