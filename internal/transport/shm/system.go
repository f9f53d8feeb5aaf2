package shm

import (
	"errors"
	"fmt"
	"hash/fnv"
	"os"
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

// Reserve is the part of /dev/shm, as one in so many, that Weft takes only for what it cannot do without. An MPI library
// dies of SIGBUS if it finds /dev/shm full.
const Reserve = 16

// Roomy reports whether more than one part in n of /dev/shm would be free once size bytes have been taken.
func Roomy(n, size int) bool {
	total, free, _ := Space() // with no answer, there is no room
	return free-size > total/n
}

// HostID returns a number that is the same in processes that share the file system.
var HostID = sync.OnceValue(func() uint64 {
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
