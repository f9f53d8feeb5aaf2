// Package file implements mpi.File. It makes only the MPI calls that a C rank would, so ranks in other
// languages can open a file together with Weft's.
package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
	"github.com/weft-hpc/weft/internal/watch"
)

// File is an open file.
type File struct {
	name  string
	ranks int
	mode  native.Mode

	mu     sync.Mutex    // lets one call at a time into the library, and guards these
	handle native.Handle // null once closed
	view   view
	order  engine.Order // guarded by open
}

// open lists the open files, oldest first.
var open struct {
	sync.Mutex
	files []*File
}

func init() { engine.AtFinalize(closeAll) }

func closeAll() (err error) {
	open.Lock()
	files := slices.Clone(open.files)
	open.Unlock()
	for _, f := range files {
		f.mu.Lock()
		err = errors.Join(err, f.close())
		f.mu.Unlock()
	}
	return err
}

// Open opens a file with the flags of package os, as one collective on c.
func Open(c *engine.Comm, name string, flags int, hints native.Hints) (*File, error) {
	f := &File{name: name, ranks: c.Size()}
	err := c.Collective("OpenFile", func() (err error) {
		if f.mode, err = modeOf(flags); name == "" || strings.ContainsRune(name, 0) || len(name) > 4000 {
			err = fault.Invalid("the name is empty or too long, or holds NUL")
		}
		if err = cmp.Or(err, c.CheckIntra()); err == nil {
			f.handle, err = native.FileOpen(c.Handle(), literal(name), f.mode, hints)
			err = diagnose(err, name, flags)
		}
		if err != nil {
			return f.named(err)
		}
		if flags&os.O_TRUNC != 0 {
			if err := f.resize(0); err != nil {
				return f.named(errors.Join(err, native.FileClose(f.handle)))
			}
		}
		open.Lock()
		defer open.Unlock()
		open.files = append(open.files, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// diagnose adds the cause of a failed open. MPICH can lose it on its way from the rank that tried first.
func diagnose(err error, name string, flags int) error {
	if !errors.Is(err, native.ErrLibrary) {
		return err
	}
	if _, missing := os.Stat(name); missing == nil && flags&os.O_EXCL != 0 {
		return fs.ErrExist
	} else if flags&os.O_CREATE != 0 {
		name = filepath.Dir(name)
	}
	if _, cause := os.Stat(name); cause != nil && !strings.Contains(name, ":") {
		return errors.Unwrap(cause)
	}
	return err
}

// literal keeps MPICH from taking what comes before a colon for a kind of file system, as in "lustre:", if it
// cannot be one.
func literal(name string) string {
	prefix, _, found := strings.Cut(name, ":")
	if found && !native.IsOpenMPI() && strings.Trim(prefix, "abcdefghijklmnopqrstuvwxyz2") != "" {
		return "ufs:" + name
	}
	return name
}

func modeOf(flags int) (mode native.Mode, err error) {
	const access, changes = os.O_WRONLY | os.O_RDWR, os.O_CREATE | os.O_EXCL | os.O_TRUNC
	switch {
	case flags&^(access|changes) != 0 || flags&access == access:
		return 0, fault.Invalid("the flags are %#x; MPI-IO takes O_RDONLY, O_WRONLY or O_RDWR, with O_CREATE, O_EXCL and O_TRUNC", flags)
	case flags&access == os.O_RDONLY && flags&changes != 0:
		return 0, fault.Invalid("O_RDONLY goes with no other flag")
	case flags&(os.O_CREATE|os.O_EXCL) == os.O_EXCL:
		return 0, fault.Invalid("O_EXCL needs O_CREATE")
	}
	if flags&os.O_WRONLY == 0 {
		mode |= native.Read
	}
	if flags&access != 0 {
		mode |= native.Write
	}
	if flags&os.O_CREATE != 0 {
		mode |= native.CreateFile
	}
	if flags&os.O_EXCL != 0 {
		mode |= native.Exclusive
	}
	return mode, nil
}

func (f *File) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.200s: %w", f.name, err)
}

var errNil = fault.Invalid("the file is nil")

// do makes a call on the open file, which must have been opened with the given mode.
func (f *File) do(op string, collective bool, need native.Mode, call func() error) (err error) {
	if watch.On() {
		defer watch.Begin(watch.Nothing).End()
	}
	if f == nil || f.name == "" {
		return fault.Wrap(op, fault.None, errNil)
	}
	defer func() { err = fault.Wrap(op, fault.None, f.named(err)) }()
	if collective {
		open.Lock()
		err = f.order.Enter(op, "file, which can run no more")
		open.Unlock()
		if err != nil {
			return err
		}
		defer func() {
			open.Lock()
			defer open.Unlock()
			err = f.order.Leave(err)
		}()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.handle == 0:
		return fault.Closed("file")
	case need&^f.mode == native.Read:
		return fault.Invalid("the file is not open for reading")
	case need&^f.mode == native.Write:
		return fault.Invalid("the file is not open for writing")
	}
	return call()
}

// Close closes the file, together with the other ranks.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.handle == 0 {
		return nil
	}
	done, err := engine.BeginClose("File.Close", "file", f.name, f.ranks)
	if err != nil {
		return err
	}
	defer done()
	return f.close()
}

// close is Close with mu held.
func (f *File) close() error {
	h := f.handle
	if f.handle = 0; h == 0 {
		return nil
	}
	open.Lock()
	open.files = slices.DeleteFunc(open.files, func(other *File) bool { return other == f })
	open.Unlock()
	return fault.Wrap("File.Close", fault.None, f.named(native.FileClose(h)))
}

// Size returns the file's length.
func (f *File) Size() (size int, err error) {
	err = f.do("File.Size", false, 0, func() (err error) {
		size, err = native.FileSize(f.handle)
		return err
	})
	return size, err
}

// Info returns the hints that the library goes by.
func (f *File) Info() (hints native.Hints, err error) {
	err = f.do("File.Info", false, 0, func() (err error) {
		hints, err = native.FileInfo(f.handle)
		return err
	})
	return hints, err
}

// Truncate sets the file's length, together with the other ranks.
func (f *File) Truncate(size int) error {
	return f.do("File.Truncate", true, native.Write, func() error { return f.resize(size) })
}

func (f *File) resize(size int) error {
	if size < 0 || size > layout.MaxBytes {
		return fault.Invalid("the size is %d", size)
	}
	return native.FileResize(f.handle, size)
}

// Sync writes the file out, together with the other ranks.
func (f *File) Sync() error {
	return f.do("File.Sync", true, 0, func() error {
		if f.mode&native.Write == 0 { // which some libraries refuse
			return nil
		}
		return native.FileSync(f.handle)
	})
}
