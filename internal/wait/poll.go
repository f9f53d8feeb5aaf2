package wait

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// Descriptors is a Bell whose sleeper also wakes when one of some descriptors is readable.
type Descriptors struct {
	state atomic.Int32
	event int
	list  []pollFD // the event's comes first
	limit syscall.Timespec
}

type pollFD struct {
	fd              int32
	events, revents int16
}

const (
	awake = iota
	rung
	asleep
	pollIn = 1
)

// NewDescriptors returns one that watches nothing yet.
func NewDescriptors() (*Descriptors, error) {
	fd, _, errno := syscall.RawSyscall(syscall.SYS_EVENTFD2, 0, syscall.O_CLOEXEC|syscall.O_NONBLOCK, 0)
	if errno != 0 {
		return nil, errno
	}
	return &Descriptors{event: int(fd), list: []pollFD{{fd: int32(fd), events: pollIn}}}, nil
}

// Reset forgets the descriptors and any ring. The sleeper then looks for news.
func (d *Descriptors) Reset() {
	d.list = d.list[:1]
	d.state.Store(awake)
}

// Watch adds a descriptor.
func (d *Descriptors) Watch(fd int) { d.list = append(d.list, pollFD{fd: int32(fd), events: pollIn}) }

// Sleep holds an OS thread for at most timeout, unless there has been a ring since Reset.
func (d *Descriptors) Sleep(timeout time.Duration) {
	if !d.state.CompareAndSwap(awake, asleep) {
		return
	}
	d.limit = syscall.NsecToTimespec(int64(timeout))
	if ppoll(&d.list[0], len(d.list), &d.limit); d.list[0].revents != 0 {
		var count [8]byte
		_, _ = syscall.Read(d.event, count[:]) // only to clear it
	}
}

//go:nosplit
//go:norace
//go:noinline
func ppoll(list *pollFD, n int, timeout *syscall.Timespec) {
	entersyscallblock()
	// Every way to return means the same to the caller: look again.
	_, _, _ = syscall.RawSyscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(list)), uintptr(n), uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
	exitsyscall()
}

var one = [8]byte{1}

// Ring wakes the sleeper.
func (d *Descriptors) Ring() {
	if d.state.Swap(rung) == asleep {
		_, _ = syscall.Write(d.event, one[:]) // cannot fail before the count overflows
	}
}
