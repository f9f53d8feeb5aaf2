// Package file implements mpi.File. Unless every rank is known to run Weft, it makes only the MPI calls that a C rank
// would, so ranks in other languages can open a file together with Weft's.
package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/internal/watch"
)

// File is an open file.
type File struct {
	name    string
	ranks   int
	mode    libmpi.Mode
	comm    *p2p.Comm      // for agreeing with the other ranks; nil if there are none, or they may not be Weft's
	meeting *watch.Meeting // in check mode
	alias   *os.File       // keeps the name that the library was given valid, if that needs it

	mu     sync.Mutex // lets one call at a time into the library, and guards these
	handle libmpi.Handle
	ref    handle.Ref
	view   view
	disk   disk

	orderMu sync.Mutex // guards order, which a collective enters before it waits for mu
	order   p2p.Order
}

func init() { handle.AtFinalize(handle.Files, closeAll) }

func closeAll(files []*File) (err error) {
	for _, f := range files {
		f.mu.Lock()
		err = errors.Join(err, f.close())
		f.mu.Unlock()
	}
	return err
}

func (f *File) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.200s: %w", f.name, err)
}

var errNil = fault.Invalid("the file is nil")

// do makes a call on the open file, which must have been opened with the given mode.
func (f *File) do(op string, collective bool, need libmpi.Mode, call func() error) (err error) {
	if f == nil || f.name == "" {
		return fault.Wrap(op, fault.None, errNil)
	}
	defer func() { err = fault.Wrap(op, fault.None, f.named(err)) }()
	if collective {
		f.orderMu.Lock()
		err = f.order.Enter(op, "file, which can run no more")
		f.orderMu.Unlock()
		if err != nil {
			return err
		}
		defer func() {
			f.orderMu.Lock()
			defer f.orderMu.Unlock()
			err = f.order.Leave(err)
		}()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.ref.Closed():
		return fault.Closed("file")
	case need&^f.mode == libmpi.Read:
		return fault.Invalid("the file is not open for reading")
	case need&^f.mode == libmpi.Write:
		return fault.Invalid("the file is not open for writing")
	}
	if watch.On() {
		subject := watch.Working
		if collective {
			subject = f.meeting.Next(formOf(op))
		}
		defer watch.Begin(context.Background(), subject).End()
	}
	return call()
}

// formOf returns the kind of a collective call. Ranks may read or write together by calls of different names.
func formOf(op string) string {
	switch {
	case strings.Contains(op, "Read"):
		return "Read"
	case strings.Contains(op, "Write"):
		return "Write"
	}
	return op
}

// Close closes the file, together with the other ranks.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ref.Closed() || f.handle == 0 {
		return nil
	}
	done, err := job.BeginClose("File.Close", "file", f.name, f.ranks)
	if err != nil {
		return err
	}
	defer done()
	return f.close()
}

// close is Close with mu held.
func (f *File) close() error {
	if !f.ref.Close() {
		return nil
	}
	handle.Remove(f)
	if watch.On() {
		defer watch.Begin(context.Background(), f.meeting.Next("Close")).End()
	}
	err := f.verify(libmpi.FileClose(f.handle), true)
	return fault.Wrap("File.Close", fault.None, f.named(errors.Join(err, f.release())))
}

// release lets go of what a file holds besides the library's handle.
func (f *File) release() error {
	if f.alias != nil {
		_ = f.alias.Close() // nothing was written through it
	}
	f.meeting.Close()
	return errors.Join(f.disk.close(), f.comm.Close())
}

// agree gives every rank an error if any has one, where they can agree.
func (f *File) agree(err error) error {
	if f.comm == nil {
		return err
	}
	return p2p.Agree(f.comm, err)
}

// Size returns the file's length.
func (f *File) Size() (size int, err error) {
	err = f.do("File.Size", false, 0, func() (err error) {
		size, err = libmpi.FileSize(f.handle)
		return err
	})
	return size, err
}

// Info returns the hints that the library goes by.
func (f *File) Info() (hints libmpi.Hints, err error) {
	err = f.do("File.Info", false, 0, func() (err error) {
		hints, err = libmpi.FileInfo(f.handle)
		return err
	})
	return hints, err
}

// Truncate sets the file's length, together with the other ranks.
func (f *File) Truncate(size int) error {
	return f.do("File.Truncate", true, libmpi.Write, func() error { return f.resize(size) })
}

func (f *File) resize(size int) error {
	if size < 0 || size > layout.MaxBytes {
		return fault.Invalid("the size is %d", size)
	}
	err := libmpi.FileResize(f.handle, size)
	if err != nil {
		err = cmp.Or(checkSizeLimit(size), err)
	} else {
		f.disk.end = min(f.disk.end, size)
	}
	return f.agree(err)
}

// Sync writes the file out, together with the other ranks.
func (f *File) Sync() error {
	return f.do("File.Sync", true, 0, func() error {
		if f.mode&libmpi.Write == 0 { // which some libraries refuse
			return nil
		}
		return f.verify(libmpi.FileSync(f.handle), false)
	})
}
