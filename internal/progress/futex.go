package progress

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const (
	futexWait = 0
	futexWake = 1
)

// An ordinary system call keeps its processor until the runtime's monitor takes it back, which can take
// 10 ms; with one processor, every goroutine stalls for that long. These hand it over at once. The runtime
// promises to keep both (go.dev/issue/67401).

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

//go:nosplit
//go:norace
//go:noinline
func block(word *atomic.Uint32, value uint32, timeout *syscall.Timespec) {
	entersyscallblock()
	// Every way to return means the same to the caller: look again.
	_, _, _ = syscall.RawSyscall6(syscall.SYS_FUTEX,
		uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(timeout)), 0, 0)
	exitsyscall()
}

// Bell lets one goroutine sleep until another, in any process that maps it, has news. The sleeper calls
// Arm, looks for news, and then calls Sleep or Disarm. The other side publishes its news and calls Ring.
type Bell struct{ armed atomic.Uint32 }

// Arm announces a Sleep.
func (b *Bell) Arm() { b.armed.Store(1) }

// Disarm takes the announcement back.
func (b *Bell) Disarm() { b.armed.Store(0) }

// Sleep holds an OS thread until the bell rings, or for a positive timeout. It may return early. Unlike a
// timer, it can wait for less than a millisecond.
func (b *Bell) Sleep(timeout time.Duration) {
	if timeout > 0 {
		limit := syscall.NsecToTimespec(int64(timeout))
		block(&b.armed, 1, &limit)
	} else {
		block(&b.armed, 1, nil)
	}
	b.Disarm()
}

// Ring wakes the sleeper. It costs one load when there is none.
func (b *Bell) Ring() {
	if b.armed.Load() == 1 && b.armed.Swap(0) == 1 {
		// Waking cannot fail on mapped memory.
		_, _, _ = syscall.RawSyscall(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(&b.armed)), futexWake, 1)
	}
}
