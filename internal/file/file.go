// Package file implements mpi.File. Unless every rank is known to run Weft, it makes only the MPI calls that a C rank
// would, so ranks in other languages can open a file together with Weft's.
package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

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
	name        string
	rank, ranks int
	mode        libmpi.Mode
	comm        *p2p.Comm      // for agreeing with the other ranks; nil if there are none, or they may not be Weft's
	meeting     *watch.Meeting // in check mode
	alias       *os.File       // keeps the name that the library was given valid, if that needs it

	parent   *p2p.Comm   // on which it was opened
	namesake atomic.Bool // see findNamesakes
	threaded bool        // every rank of comm may call MPI from any goroutine

	mu      sync.Mutex // lets one call at a time into the library, and guards these
	handle  libmpi.Handle
	ref     handle.Ref
	view    view
	disk    disk
	atomic  bool
	pointer pointer

	orderMu   sync.Mutex // guards these, which a call uses before it waits for mu
	order     p2p.Order
	closing   bool
	*requests // apart, so that mpi.File stays comparable
}

// requests is a file's non-blocking accesses.
type requests struct {
	alone, joint lane           // of the requests that need no other rank, and of those that do
	failed       []*p2p.Request // non-blocking writes, whose errors the program may not have seen
}

func init() { handle.AtFinalize(handle.Files, closeAll) }

func closeAll(files []*File) (err error) {
	for _, f := range files {
		err = errors.Join(err, f.close())
	}
	return err
}

func (f *File) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.200s: %w", f.name, err)
}

var (
	errNil    = fault.Invalid("the file is nil")
	errClosed = fault.Closed("file")
)

// enter makes a call that needs the file to be open with the given mode. It does not take mu.
func (f *File) enter(op string, collective bool, need libmpi.Mode, call func() error) (err error) {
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
	switch {
	case f.ref.Closed():
		return errClosed
	case need&^f.mode == libmpi.Read:
		return fault.Invalid("the file is not open for reading")
	case need&^f.mode == libmpi.Write:
		return fault.Invalid("the file is not open for writing")
	}
	return call()
}

// do is enter for a blocking call, which has the file to itself. A collective one comes after the open requests.
func (f *File) do(op string, collective bool, need libmpi.Mode, call func() error) error {
	return f.enter(op, collective, need, func() error {
		if watch.On() {
			subject := watch.Working
			if collective {
				subject = f.meeting.Next(op)
			}
			defer watch.Begin(context.Background(), subject).End()
		}
		if collective {
			f.awaitRequests()
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.ref.Closed() {
			return errClosed
		}
		return call()
	})
}

// Close closes the file, together with the other ranks.
func (f *File) Close() error {
	if f == nil || f.handle == 0 {
		return nil
	}
	if f.ref.Closed() {
		return f.close() // which waits for the goroutine that is closing it
	}
	done, err := job.BeginClose("File.Close", "file", f.name, f.ranks)
	if err != nil {
		return err
	}
	defer done()
	return f.close()
}

// close is Close, once it may wait.
func (f *File) close() error {
	f.orderMu.Lock()
	first := !f.closing
	f.closing = true
	f.orderMu.Unlock()
	if first && watch.On() {
		defer watch.Begin(context.Background(), f.meeting.Next("File.Close")).End()
	}
	f.awaitRequests()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.ref.Close() {
		return nil
	}
	handle.Remove(f)
	// Ranks that are in another call fail there, and come here in the end.
	_, err := f.meet("File.Close", 0)
	for errors.Is(err, errOtherCall) {
		_, err = f.meet("File.Close", 0)
	}
	f.pointer.remove()
	library.RLock()
	defer library.RUnlock()
	err = f.verify(cmp.Or(libmpi.FileClose(f.handle), err), true)
	return fault.Wrap("File.Close", fault.None, f.named(errors.Join(err, f.release())))
}

// release lets go of what a file holds besides the library's handle.
func (f *File) release() error {
	if f.alias != nil {
		_ = f.alias.Close() // nothing was written through it
	}
	_ = f.pointer.dir.Close() // it may be nil, and was not written to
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
	return f.do("File.Truncate", true, libmpi.Write, func() error {
		if err := checkSize(size); err != nil {
			return err
		}
		return f.together("File.Truncate", size, func() error { return f.resize(size) })
	})
}

func checkSize(size int) error {
	if size < 0 || size > layout.MaxBytes {
		return fault.Invalid("the size is %d", size)
	}
	return nil
}

func (f *File) resize(size int) error {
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
		return f.together("File.Sync", 0, func() error { return f.verify(libmpi.FileSync(f.handle), false) })
	})
}
