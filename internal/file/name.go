package file

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/p2p"
)

// This file works around libmpi.ShortNamesOnly and libmpi.ColonMeansDriver, by giving the library another name for
// the file. Open MPI makes the names of helper files by adding to it: 4.1 in a buffer of 256 bytes, and every version
// to its last part, which must be the same on all ranks.

const (
	maxName = 235
	maxBase = 215
	// openPath is O_PATH, which needs no permission to read.
	openPath = 0x200000
)

// ROMIO's drivers, which a prefix such as "lustre:" chooses. Those of the first kind take the system's paths.
var (
	mountedDrivers = []string{"gpfs", "lustre", "nfs", "panfs", "ufs", "xfs"}
	otherDrivers   = []string{"daos", "ime", "pvfs2", "quobyte", "testfs"}
)

// pathOf returns the path under which the system knows a file, or "" if Weft cannot tell.
func pathOf(name string) string {
	switch driver, rest, found := strings.Cut(name, ":"); {
	case found && slices.Contains(mountedDrivers, driver) && libmpi.Has(libmpi.ColonMeansDriver):
		return rest
	case found && (slices.Contains(mountedDrivers, driver) || slices.Contains(otherDrivers, driver)):
		return "" // in Open MPI, it depends on the component whether the prefix is a part of the path
	}
	return name
}

func throughDescriptor(f *os.File) string { return fmt.Sprint("/proc/self/fd/", f.Fd()) }

// needsDescriptor reports whether no name that ends as path does is safe. Open MPI may use ROMIO, or not, and so a
// colon cannot be escaped there.
func needsDescriptor(path string) bool {
	return libmpi.IsOpenMPI() && (len(filepath.Base(path)) > maxBase || strings.Contains(path, ":"))
}

// shorten returns a name that ends as path does. It may lead through a directory, which must then stay open.
func shorten(name, path string) (_ string, dir *os.File, err error) {
	if path == "" {
		return name, nil, nil
	}
	prefix := name[:len(name)-len(path)]
	if parent, base := filepath.Split(path); len(path) > maxName && parent != "" {
		if dir, err = os.OpenFile(parent, openPath|syscall.O_DIRECTORY, 0); err != nil {
			return "", nil, errors.Unwrap(err) // the caller names the file
		}
		path = throughDescriptor(dir) + "/" + base
	}
	if len(path) == 1 {
		path = "./" + path
	}
	if prefix == "" && strings.Contains(path, ":") && libmpi.Has(libmpi.ColonMeansDriver) {
		prefix = "ufs:"
	}
	return prefix + path, dir, nil
}

// nameForLibrary returns a name by which the library can open the file. prepared says that the file exists on all ranks.
func (f *File) nameForLibrary(prepared bool, path string) (name string, err error) {
	switch {
	case prepared && path != "" && (f.onAnyRank(needsDescriptor(path)) || libmpi.IsOpenMPI() && f.pathsDiffer(path)):
		if f.alias, err = f.commonDescriptor(path); err != nil {
			return "", err
		}
		return throughDescriptor(f.alias), nil
	case libmpi.IsOpenMPI() && len(filepath.Base(path)) > maxBase:
		return "", fault.Invalid("unless every rank is known to run Weft, Open MPI takes %d bytes after a name's last slash", maxBase)
	}
	name, f.alias, err = shorten(f.name, path)
	return name, err
}

// pathsDiffer reports whether the ranks reach the file by different paths. Across hosts, Open MPI would then hang.
func (f *File) pathsDiffer(path string) bool {
	path, _ = filepath.Abs(path) // with no working directory, it is empty
	all, err := f.meet("OpenFile", int(crc32.ChecksumIEEE([]byte(path))))
	return err == nil && slices.Min(all) != slices.Max(all) // if that fails, so does the agreement that follows
}

// onAnyRank reports whether something holds here or on another rank.
func (f *File) onAnyRank(here bool) bool {
	if f.comm == nil {
		return here
	}
	all, _ := p2p.Allgather(f.comm, here) // if that fails, so does the agreement that follows
	return slices.Contains(all, true)
}

// commonDescriptor opens the file under a descriptor that has the same number on every rank.
func (f *File) commonDescriptor(path string) (*os.File, error) {
	fd, err := syscall.Open(path, openPath|syscall.O_CLOEXEC, 0)
	for {
		all := []int{fd}
		if err = f.agree(err); err == nil && f.comm != nil {
			all, err = p2p.Allgather(f.comm, fd)
		}
		if err != nil {
			_ = syscall.Close(fd) // it is -1 if it never opened
			return nil, err
		}
		highest := slices.Max(all)
		if slices.Min(all) == highest {
			return os.NewFile(uintptr(fd), path), nil
		}
		if fd < highest {
			fd, err = moveUp(fd, highest)
		}
	}
}

// moveUp replaces a descriptor by the lowest free one from some number on.
func moveUp(fd, from int) (int, error) {
	moved, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_DUPFD_CLOEXEC, uintptr(from))
	if errno != 0 {
		return fd, errno
	}
	return int(moved), syscall.Close(fd)
}
