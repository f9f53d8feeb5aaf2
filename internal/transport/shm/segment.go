package shm

import (
	"errors"
	"math/bits"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/weft-hpc/weft/internal/fault"
)

// A segment is mapped in windows that double in size, each when it is first used. So a process maps at most twice what
// its host has allocated, and an address never changes. Nothing that is allocated crosses from one window to the next.
const (
	firstWindow = 1 << 20
	maxWindows  = 28
)

// Segment is memory that is known by offsets: a sparse file that the ranks of a host share, or else Go's heap. Only the
// parts that have been committed may be touched. Any goroutine may use it.
type Segment struct {
	file    *os.File // nil on the heap
	mu      sync.Mutex
	windows [maxWindows]atomic.Pointer[byte]
}

func windowOf(offset uint64) int { return bits.Len64(offset / firstWindow) }

func windowBounds(i int) (start, end uint64) {
	return firstWindow << i >> 1 &^ (firstWindow - 1), firstWindow << i
}

// Bytes returns n bytes at an offset. It fails only if they cannot be mapped.
func (s *Segment) Bytes(offset uint64, n int) ([]byte, error) {
	i := windowOf(offset)
	if s.windows[i].Load() == nil {
		if err := s.mapWindow(i); err != nil {
			return nil, err
		}
	}
	return unsafe.Slice(At[byte](s, offset), n), nil
}

// At returns the value at an offset that Bytes or an Arena has given this process before.
func At[T any](s *Segment, offset uint64) *T {
	i := windowOf(offset)
	start, _ := windowBounds(i)
	return (*T)(unsafe.Add(unsafe.Pointer(s.windows[i].Load()), offset-start))
}

func (s *Segment) mapWindow(i int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	start, end := windowBounds(i)
	switch {
	case s.windows[i].Load() != nil:
	case s.file == nil:
		s.windows[i].Store(&make([]byte, end-start)[0])
	default:
		mem, err := syscall.Mmap(s.fd(), int64(start), int(end-start), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
		if err != nil {
			return fault.New(fault.ErrNoMemory, "cannot map %d more bytes: %v; see ulimit -v", end-start, err)
		}
		const dontDump = 16 // a core dump would otherwise read, and so commit, all of it
		_ = syscall.Madvise(mem, dontDump)
		s.windows[i].Store(&mem[0])
	}
	return nil
}

func (s *Segment) fd() int { return int(s.file.Fd()) }

// Commit backs n bytes at an offset with memory, and lengthens the file if it has to.
func (s *Segment) Commit(offset uint64, n int) error {
	// An interrupted call undoes its work, so a long one might never get through under a profiler.
	const step = 256 << 10
	for done := 0; done < n && s.file != nil; {
		switch err := syscall.Fallocate(s.fd(), 0, int64(offset)+int64(done), int64(min(step, n-done))); {
		case err == nil:
			done += step
		case errors.Is(err, syscall.EFBIG):
			s.discard(offset, done)
			return fault.New(fault.ErrNoMemory, "cannot commit %d bytes: %v; see ulimit -f", n, err)
		case !errors.Is(err, syscall.EINTR):
			s.discard(offset, done)
			return fault.New(fault.ErrNoMemory, "cannot commit %d bytes: %v; %s", n, err, Advice)
		}
	}
	return nil
}

// discard gives the memory behind n bytes back to the system.
func (s *Segment) discard(offset uint64, n int) {
	const keepSize, punchHole = 1, 2
	if s.file != nil {
		_ = syscall.Fallocate(s.fd(), keepSize|punchHole, int64(offset), int64(n)) // or else it stays committed
	}
}

// extend takes a range of offsets that nobody has had, from the counter in the segment's first word.
func (s *Segment) extend(size uint64) (uint64, error) {
	for next := At[atomic.Uint64](s, 0); ; {
		old := next.Load()
		start := old
		for windowOf(start) != windowOf(start+size-1) {
			_, start = windowBounds(windowOf(start))
		}
		if windowOf(start) >= maxWindows {
			return 0, fault.New(fault.ErrNoMemory, "%d bytes do not fit in what is left of the mesh's segment", size)
		}
		if _, err := s.Bytes(start, 0); err != nil {
			return 0, err
		}
		if next.CompareAndSwap(old, start+size) {
			return start, nil
		}
	}
}

func (s *Segment) close() (err error) {
	for i := range s.windows {
		if base := s.windows[i].Load(); base != nil {
			start, end := windowBounds(i)
			err = errors.Join(err, syscall.Munmap(unsafe.Slice(base, end-start)))
		}
	}
	return errors.Join(err, s.file.Close())
}

// stack is a list in a segment, to which any process may add and which one empties. Its items are offsets, at each of
// which lies the next. An item's lowest three bits are its user's. There is no ABA problem, since none is popped singly.
type stack struct{ top atomic.Uint64 }

// TagMask is the bits of an item that are not a part of its offset.
const TagMask = 7

func (k *stack) push(s *Segment, item uint64) {
	for link := At[atomic.Uint64](s, item&^TagMask); ; {
		top := k.top.Load()
		if link.Store(top); k.top.CompareAndSwap(top, item) {
			return
		}
	}
}

func (k *stack) empty() bool { return k.top.Load() == 0 }

// take empties the stack onto the end of items, the newest first.
func (k *stack) take(s *Segment, items []uint64) ([]uint64, error) {
	if k.empty() {
		return items, nil
	}
	for item := k.top.Swap(0); item != 0; item = At[atomic.Uint64](s, item&^TagMask).Load() {
		if _, err := s.Bytes(item&^TagMask, 0); err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}
