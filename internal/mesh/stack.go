package mesh

import (
	"sync/atomic"
	"unsafe"
)

// stack is a list, in memory that processes share, to which any may add and which one empties. Its items
// are offsets into that memory, at each of which lies the next. It has no ABA problem, since none is
// popped singly.
type stack struct{ top atomic.Uint64 }

func at[T any](mem []byte, offset uint64) *T { return (*T)(unsafe.Pointer(&mem[offset])) }

func (s *stack) push(mem []byte, item uint64) {
	for {
		top := s.top.Load()
		at[atomic.Uint64](mem, item).Store(top)
		if s.top.CompareAndSwap(top, item) {
			return
		}
	}
}

func (s *stack) empty() bool { return s.top.Load() == 0 }

// take empties the stack onto the end of items, the newest first.
func (s *stack) take(mem []byte, items []uint64) []uint64 {
	if s.empty() {
		return items
	}
	for item := s.top.Swap(0); item != 0; item = at[atomic.Uint64](mem, item).Load() {
		items = append(items, item)
	}
	return items
}
