package window

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/native"
)

// soloDriver is a window of one rank, which Open MPI may refuse to make. Every access completes at once.
type soloDriver struct {
	memory []byte
	mapped bool

	mu               sync.Mutex // guards the rest
	attached         [][]byte
	exposed, started bool // to itself
}

func newSolo(mem []byte, size int) (*soloDriver, error) {
	if len(mem) == size {
		return &soloDriver{memory: mem}, nil
	}
	// Unlike make, this fails with an error.
	mem, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, fault.New(fault.ErrNoMemory, "cannot map %d bytes: %v", size, err)
	}
	return &soloDriver{memory: mem, mapped: true}, nil
}

func (d *soloDriver) sync(kind native.Sync, _ int, group []int, _ native.Assert) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case kind == native.Post:
		d.exposed = len(group) > 0
	case kind == native.Start:
		d.started = len(group) > 0
	case kind == native.Complete && d.started:
		d.exposed = false
	}
	return nil
}

func (d *soloDriver) test(int) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.exposed, nil
}

func (d *soloDriver) access(a native.Access, _ bool) (native.Handle, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	mem, at := d.memory, a.Disp
	for _, region := range d.attached {
		if off := a.Disp - int(layout.Address(region)); off >= 0 && off < len(region) {
			mem, at = region, off
		}
	}
	if at+a.Span() > len(mem) {
		return 0, fault.New(fault.ErrBounds, "the memory was detached during the access")
	}
	v := a.Views
	if v == nil {
		return 0, apply(mem[at:at+a.Len()], a)
	}
	for p := range layout.Pieces(v.Local, v.Remote, v.Count) {
		piece, n := a, p.Len*v.ElemSize
		if a.Verb == native.Get {
			piece.Dst = a.Dst[p.A*v.ElemSize:][:n]
		} else {
			piece.Src = a.Src[p.A*v.ElemSize:][:n]
		}
		if err := apply(mem[at+p.B*v.ElemSize:][:n], piece); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

// apply carries out an access on mem, which is as long as its buffers.
func apply(mem []byte, a native.Access) error {
	if a.Verb == native.CompareAndSwap && len(mem) == 8 && layout.Address(mem)%8 == 0 {
		swapWord(&layout.Elements[uint64](mem)[0], a)
		return nil
	}
	copy(a.Dst, mem)
	switch {
	case a.Verb == native.Get, a.Op == native.NoOp:
	case a.Verb == native.CompareAndSwap && !bytes.Equal(mem, a.Compare):
	case a.Verb == native.Put, a.Verb == native.CompareAndSwap, a.Op == native.Replace:
		copy(mem, a.Src)
	default:
		for at := 0; at < len(mem); at += engine.ReduceStep {
			end := min(at+engine.ReduceStep, len(mem))
			if err := native.ReduceLocal(native.BufferOf(mem[at:end], a.Kind), a.Src[at:end], a.Op.Handle()); err != nil {
				return err
			}
		}
	}
	return nil
}

// swapWord makes a compare-and-swap with the processor's own instruction, as swapFix needs.
func swapWord(word *uint64, a native.Access) {
	order := binary.NativeEndian
	for {
		old := atomic.LoadUint64(word)
		if old != order.Uint64(a.Compare) || atomic.CompareAndSwapUint64(word, old, order.Uint64(a.Src)) {
			order.PutUint64(a.Dst, old)
			return
		}
	}
}

func (d *soloDriver) shared(int, int) ([]byte, error) { return d.memory, nil }
func (d *soloDriver) setName(string) error            { return nil }

func (d *soloDriver) attach(mem []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attached = append(d.attached, mem)
	return nil
}

func (d *soloDriver) detach(mem []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attached = slices.DeleteFunc(d.attached, func(region []byte) bool { return &region[0] == &mem[0] })
	return nil
}

func (d *soloDriver) free() error {
	if d.mapped {
		return syscall.Munmap(d.memory)
	}
	return nil
}
