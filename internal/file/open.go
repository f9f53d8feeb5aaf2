package file

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

const (
	accessFlags = os.O_WRONLY | os.O_RDWR
	// stallAfter is how long an open that cannot succeed may wait for the other ranks before it says so.
	stallAfter = 5 * time.Second
)

// Open opens a file with the flags of package os, as one collective on c.
func Open(c *p2p.Comm, name string, flags int, hints libmpi.Hints) (*File, error) {
	f := &File{name: name, parent: c, rank: c.Rank(), ranks: c.Size(), requests: new(requests)}
	err := c.Collective("OpenFile", func() error {
		if err := f.open(c, flags, hints); err != nil {
			return f.named(errors.Join(err, f.release()))
		}
		f.meeting = c.Meeting().Derive()
		f.findNamesakes()
		handle.Add(f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) open(c *p2p.Comm, flags int, hints libmpi.Hints) (err error) {
	if err = c.CheckIntra(); err == nil && c.AllWeft() && f.ranks > 1 {
		f.comm, err = c.Private(false)
	}
	if err != nil {
		return err
	}
	f.mode, err = modeOf(flags)
	if err := f.agree(cmp.Or(checkName(f.name), err, libmpi.CheckHints(hints))); err != nil {
		return err
	}
	if err := f.checkSameFlags(flags); err != nil {
		return err
	}
	f.threaded = f.agrees() && !f.onAnyRank(!job.Threaded())
	if !f.agrees() {
		if f.awaitRequests(); flags&os.O_APPEND != 0 && checkPointerName(f.name) != nil {
			return checkPointerName(f.name)
		}
	}
	library.RLock()
	defer library.RUnlock()
	path, mode := pathOf(f.name), f.mode
	if path != "" && c.AllWeft() {
		if err := f.prepare(path, flags, hints); err != nil {
			return err
		}
		mode &^= libmpi.CreateFile | libmpi.Exclusive | libmpi.AppendFile
	} else if cause := tryOpening(path, flags); path != "" && cause != nil && flags&os.O_CREATE == 0 {
		defer time.AfterFunc(stallAfter, func() {
			job.Warn("OpenFile has waited %v, and this rank cannot open %.200s: %v. MPI hangs if only some ranks can.", stallAfter, f.name, cause)
		}).Stop()
	}
	name, err := f.nameForLibrary(c.AllWeft(), path)
	if err = f.agree(err); err != nil {
		return err
	}
	// If only some ranks have the file, they cannot close it.
	f.handle, err = libmpi.FileOpen(c.Handle(), name, mode, hints)
	if err = f.agree(diagnose(err, path, flags)); err != nil {
		return err
	}
	if f.mode&libmpi.Write != 0 {
		f.disk.open(path, f.ranks)
	}
	if err = f.findPointer(path); err == nil && flags&os.O_TRUNC != 0 && !f.disk.device {
		err = f.resize(0)
	}
	if err == nil && flags&os.O_APPEND != 0 && (f.agrees() || flags&os.O_TRUNC != 0) {
		_, err = f.seek(0, io.SeekEnd)
	}
	if err != nil {
		return errors.Join(err, libmpi.FileClose(f.handle))
	}
	return nil
}

func checkName(name string) error {
	switch {
	case name == "" || strings.ContainsRune(name, 0):
		return fault.Invalid("the name is empty, or holds NUL")
	case len(name) >= syscall.PathMax:
		return fault.Invalid("the name is too long")
	}
	return nil
}

// Delete deletes a file. The library does so only where Weft cannot tell which file the name stands for.
func Delete(name string) (err error) {
	if err = checkName(name); err == nil {
		err = p2p.Running()
	}
	if path := pathOf(name); err == nil && path != "" {
		err = syscall.Unlink(path)
	} else if err == nil {
		err = libmpi.FileDelete(name)
	}
	return fault.Wrap("DeleteFile", fault.None, (&File{name: name}).named(err))
}

// prepare works around libmpi.OpenHangs. It creates the file if it is asked to, and sees that every rank can open it.
func (f *File) prepare(path string, flags int, hints libmpi.Hints) (err error) {
	created := false
	if flags&os.O_CREATE != 0 {
		if f.rank == 0 {
			created, err = f.create(path, flags, hints)
		}
		if err = f.agree(err); err != nil {
			return err
		}
	}
	if err = cmp.Or(f.checkSameFile(path), f.agree(tryOpening(path, flags))); err != nil && created {
		_ = os.Remove(path) // an empty file is all that could be left
	}
	return err
}

// create creates the file unless it exists, and reports whether it has. The library does it where it can, since the
// hints decide how a new file is striped.
func (f *File) create(path string, flags int, hints libmpi.Hints) (bool, error) {
	_, err := os.Lstat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if !missing || needsDescriptor(path) { // a link may lead to a file that is missing
		return missing, closeAtOnce(os.OpenFile(path, flags&^os.O_TRUNC|syscall.O_NONBLOCK, 0o666))
	}
	name, dir, err := shorten(f.name, path)
	if err != nil {
		return false, err
	}
	defer func() { _ = dir.Close() }() // it may be nil, and was not written to
	return true, p2p.Alone(func(self libmpi.Handle) error {
		h, err := libmpi.FileOpen(self, name, f.mode&^libmpi.AppendFile, hints)
		if err != nil {
			return diagnose(err, path, flags)
		}
		return libmpi.FileClose(h)
	})
}

// tryOpening returns why this rank cannot open a file that exists.
func tryOpening(path string, flags int) error {
	return closeAtOnce(os.OpenFile(path, flags&accessFlags|syscall.O_NONBLOCK, 0))
}

func closeAtOnce(f *os.File, err error) error {
	if err != nil {
		return errors.Unwrap(err) // the caller names the file
	}
	return f.Close()
}

// diagnose adds the cause of a failed open. MPICH can lose it on its way from the rank that tried first.
func diagnose(err error, path string, flags int) error {
	if !errors.Is(err, libmpi.ErrLibrary) || path == "" {
		return err
	}
	if _, missing := os.Stat(path); missing == nil && flags&os.O_EXCL != 0 {
		return fs.ErrExist
	} else if flags&os.O_CREATE != 0 {
		path = filepath.Dir(path)
	}
	if _, cause := os.Stat(path); cause != nil {
		return errors.Unwrap(cause)
	}
	return err
}

func modeOf(flags int) (mode libmpi.Mode, err error) {
	const access, changes = accessFlags, os.O_CREATE | os.O_EXCL | os.O_TRUNC | os.O_APPEND
	switch {
	case flags&^(access|changes) != 0 || flags&access == access:
		return 0, fault.Invalid("the flags are %#x; MPI-IO takes O_RDONLY, O_WRONLY or O_RDWR, with O_CREATE, O_EXCL, O_TRUNC and O_APPEND", flags)
	case flags&access == os.O_RDONLY && flags&changes != 0:
		return 0, fault.Invalid("the flags need O_WRONLY or O_RDWR; without either they mean O_RDONLY, which goes with no other flag")
	case flags&(os.O_CREATE|os.O_EXCL) == os.O_EXCL:
		return 0, fault.Invalid("O_EXCL needs O_CREATE")
	}
	if flags&os.O_WRONLY == 0 {
		mode |= libmpi.Read
	}
	if flags&access != 0 {
		mode |= libmpi.Write
	}
	if flags&os.O_CREATE != 0 {
		mode |= libmpi.CreateFile
	}
	if flags&os.O_EXCL != 0 {
		mode |= libmpi.Exclusive
	}
	if flags&os.O_APPEND != 0 {
		mode |= libmpi.AppendFile
	}
	return mode, nil
}
