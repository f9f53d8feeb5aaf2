// Package shm deals with the host's shared memory, so that running out of it is an error and never SIGBUS.
package shm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
)

const dir = "/dev/shm"

// Advice is what to tell a user who has run out.
const Advice = "make " + dir + " larger (in Docker: --shm-size)"

// Space returns the size of the file system, and how much of it is free.
func Space() (total, free int, err error) {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(dir, &fs); err != nil {
		return 0, 0, fmt.Errorf("%s: %w", dir, err)
	}
	if fs.Blocks == 0 { // mounted without a limit
		return 1 << 50, 1 << 50, nil
	}
	return int(fs.Blocks) * int(fs.Bsize), int(fs.Bavail) * int(fs.Bsize), nil
}

// Host returns a number that is the same in processes that share the file system.
var Host = sync.OnceValue(func() uint64 {
	// Whatever cannot be read is left out, by every process alike.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	var st syscall.Stat_t
	_ = syscall.Stat(dir, &st)
	h := fnv.New64a()
	_, _ = fmt.Fprintf(h, "%s %d", boot, st.Dev)
	return h.Sum64()
})

// TryLock takes the host's lock on making shared memory, or returns nil if another process has it. The
// kernel drops the lock if its holder dies.
func TryLock() (unlock func()) {
	fd, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return func() {} // then nobody can hold it
	}
	unlock = func() { _ = syscall.Close(fd) } // nothing was written
	if errors.Is(syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		unlock()
		return nil
	}
	return unlock
}

// Populate commits the pages of mem, which another library has mapped. Before Linux 5.14 it does nothing.
func Populate(mem []byte) error {
	if len(mem) == 0 {
		return nil
	}
	const populateWrite = 23
	start := uintptr(unsafe.Pointer(&mem[0]))
	slop := start % uintptr(os.Getpagesize())
	for {
		switch _, _, errno := syscall.Syscall(syscall.SYS_MADVISE, start-slop, uintptr(len(mem))+slop, populateWrite); errno {
		case syscall.EINTR:
		case syscall.EFAULT, syscall.ENOMEM:
			return fault.New(fault.ErrNoMemory, "cannot commit %d bytes; %s", len(mem), Advice)
		default:
			return nil
		}
	}
}

// Name identifies a File among the processes of a host.
type Name [16]byte

// NewName returns a name that no other job has, nor can guess.
func NewName() (name Name) {
	_, _ = rand.Read(name[:]) // never fails
	return name
}

func (n Name) path() string { return filepath.Join(dir, fmt.Sprintf("weft-%x", n[:])) }

// Remove removes the name. The memory lives until the last process has closed its File.
func (n Name) Remove() error { return os.Remove(n.path()) }

// File is a sparse file in shared memory, mapped whole. Only parts that were committed may be touched.
type File struct {
	Mem  []byte
	file *os.File
}

// Open maps the named file, and creates it first if asked to.
func Open(name Name, size int, create bool) (*File, error) {
	flags := os.O_RDWR
	if create {
		flags |= os.O_CREATE | os.O_EXCL
	}
	file, err := os.OpenFile(name.path(), flags, 0o600)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	if create {
		err = file.Truncate(int64(size))
	}
	if err == nil {
		f.Mem, err = syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("mapping %d sparse bytes in %s: %w", size, dir, err), file.Close())
	}
	// A core dump would otherwise read, and so commit, all of it.
	const dontDump = 16
	_ = syscall.Madvise(f.Mem, dontDump)
	return f, nil
}

// Commit backs n bytes at off with memory.
func (f *File) Commit(off, n int) error {
	// An interrupted call undoes its work, so a long one might never get through under a profiler.
	const step = 256 << 10
	for done := 0; done < n; {
		switch err := syscall.Fallocate(int(f.file.Fd()), 0, int64(off+done), int64(min(step, n-done))); {
		case err == nil:
			done += step
		case !errors.Is(err, syscall.EINTR):
			f.Discard(off, done)
			return fault.New(fault.ErrNoMemory, "cannot commit %d bytes: %v; %s", n, err, Advice)
		}
	}
	return nil
}

// Discard gives the memory behind n bytes at off back to the system, if it can.
func (f *File) Discard(off, n int) {
	const keepSize, punchHole = 1, 2
	_ = syscall.Fallocate(int(f.file.Fd()), keepSize|punchHole, int64(off), int64(n)) // else it stays committed
}

// Close unmaps the file.
func (f *File) Close() error { return errors.Join(syscall.Munmap(f.Mem), f.file.Close()) }
