package window

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/weft-hpc/weft/internal/combine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/progress"
)

// local is a rank's memory, where Weft carries out accesses itself.
type local struct {
	memory []byte
	mapped bool

	mu       progress.Mutex // guards the rest, and is held during each access
	attached [][]byte
}

var errDetached = fault.New(fault.ErrBounds, "the memory was detached during an access")

// use takes the program's memory, or maps its own if that is not of the given size.
func (l *local) use(mem []byte, size int) (err error) {
	if l.memory, l.mapped = mem, len(mem) != size; l.mapped {
		// Unlike make, this fails with an error.
		l.memory, err = syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	}
	if err != nil {
		l.mapped = false
		return fault.New(fault.ErrNoMemory, "cannot map %d bytes: %v", size, err)
	}
	return nil
}

// find returns the n bytes at a displacement, or nil.
func (l *local) find(disp, n int) []byte {
	mem := l.memory
	for _, region := range l.attached {
		if off := disp - int(layout.Address(region)); off >= 0 && off < len(region) {
			mem, disp = region, off
			break
		}
	}
	if disp < 0 || disp > len(mem)-n {
		return nil
	}
	return mem[disp : disp+n]
}

// at is find for one byte, without mu.
func (l *local) at(disp int) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.find(disp, 1)
}

// carryOut makes an access, with mu held.
func (l *local) carryOut(a *libmpi.Access) error {
	mem := l.find(a.Disp, a.Span())
	if mem == nil {
		return errDetached
	}
	if a.Views == nil {
		return applyAnywhere(mem, a)
	}
	return eachPiece(a, func(piece libmpi.Access) error {
		return applyAnywhere(mem[piece.Disp-a.Disp:][:piece.Len()], &piece)
	})
}

// eachPiece cuts an access that has views into those that have none.
func eachPiece(a *libmpi.Access, f func(piece libmpi.Access) error) error {
	v := a.Views
	for p := range layout.Pieces(v.Local, v.Remote, v.Count) {
		piece, n := *a, p.Len*v.ElemSize
		if piece.Views, piece.Disp = nil, a.Disp+p.B*v.ElemSize; a.Verb == libmpi.Get {
			piece.Dst = a.Dst[p.A*v.ElemSize:][:n]
		} else {
			piece.Src = a.Src[p.A*v.ElemSize:][:n]
		}
		if err := f(piece); err != nil {
			return err
		}
	}
	return nil
}

// apply carries out an access on mem, which is as long as its buffers.
func apply(mem []byte, a *libmpi.Access) {
	if a.Verb == libmpi.CompareAndSwap && len(mem) == 8 && layout.Address(mem)%8 == 0 {
		swapWord(&layout.Elements[uint64](mem)[0], a)
		return
	}
	copy(a.Dst, mem)
	switch {
	case a.Verb == libmpi.Get, a.Op == libmpi.NoOp:
	case a.Verb == libmpi.CompareAndSwap && !bytes.Equal(mem, a.Compare):
	case a.Verb == libmpi.Put, a.Verb == libmpi.CompareAndSwap, a.Op == libmpi.Replace:
		store(mem, a.Src)
	default:
		combine.Of(a.Op, a.Kind)(mem, a.Src, mem)
	}
}

// store is copy, and atomic for a word, which the program may be polling.
func store(mem, src []byte) {
	switch n, order := len(mem), binary.NativeEndian; {
	case n == 8 && layout.Address(mem)%8 == 0:
		atomic.StoreUint64(&layout.Elements[uint64](mem)[0], order.Uint64(src))
	case n == 4 && layout.Address(mem)%4 == 0:
		atomic.StoreUint32(&layout.Elements[uint32](mem)[0], order.Uint32(src))
	default:
		copy(mem, src)
	}
}

// swapWord makes a compare-and-swap with the processor's own instruction, as swapFix needs.
func swapWord(word *uint64, a *libmpi.Access) {
	order := binary.NativeEndian
	for {
		old := atomic.LoadUint64(word)
		if old != order.Uint64(a.Compare) || atomic.CompareAndSwapUint64(word, old, order.Uint64(a.Src)) {
			order.PutUint64(a.Dst, old)
			return
		}
	}
}

func (l *local) access(a libmpi.Access, _ bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.carryOut(&a)
}

func (l *local) putEpoch(int, libmpi.Buffer) error { return errors.ErrUnsupported } // a Channel's window is MPI's
func (l *local) stop()                             {}

func (l *local) shared(int, int) ([]byte, error) { return l.memory, nil } //nolint:unparam // for the interface
func (l *local) setName(string) error            { return nil }

func (l *local) attach(mem []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attached = append(l.attached, mem)
	return nil
}

func (l *local) detach(mem []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attached = slices.DeleteFunc(l.attached, func(region []byte) bool { return &region[0] == &mem[0] })
	return nil
}

func (l *local) free() error {
	if l.mapped {
		return syscall.Munmap(l.memory)
	}
	return nil
}
