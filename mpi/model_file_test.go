package mpi_test

// This file models a file as a slice of bytes, of which every rank keeps a copy.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"reflect"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/mpi"
)

type modelFile struct {
	*step
	f       *mpi.File
	name    string
	content []byte // in which a hole is zeros
}

// playFile opens a file, and accesses it through a few sets of views.
func playFile(s *step) {
	if s.inter() || s.shared.IntN(3) > 0 {
		return
	}
	m := &modelFile{step: s, name: fmt.Sprintf("%s/file %x of %d", s.dir, s.salt, s.local()[0])}
	hints := oneOf(s.shared, nil, map[string]string{"cb_buffer_size": "4096"}) // which takes several rounds to fill
	s.begin("OpenFile with hints %v", hints)
	var err error
	m.f, err = mpi.OpenFile(s.c, m.name, os.O_RDWR|os.O_CREATE|os.O_EXCL, hints)
	s.ok(err)
	for range 2 {
		oneOf(s.shared, accessThroughViews[byte], accessThroughViews[[3]byte], accessThroughViews[int32], accessThroughViews[[5]uint64])(m)
	}
	s.begin("File.Close")
	if s.ok(errors.Join(m.f.Close(), s.c.Barrier())); s.c.Rank() == 0 {
		s.ok(os.Remove(m.name))
	}
}

// fileView is one rank's view of the file.
type fileView struct {
	modelView
	disp, elemSize int
}

// position returns the byte of the file that is byte i of the view.
func (v fileView) position(i int) int {
	n := i / v.elemSize
	return v.disp + (n/len(v.picked)*v.period+v.picked[n%len(v.picked)])*v.elemSize + i%v.elemSize
}

// chooseViews returns a view for each rank. They are unrelated, or else they interleave.
func (m *modelFile) chooseViews(elemSize int) []fileView {
	views, rng := make([]fileView, m.c.Size()), m.shared
	unrelated, disp, count, length, gap := coin(rng), rng.IntN(20), 1+rng.IntN(5), 1+rng.IntN(20), rng.IntN(2)
	for i, place := range rng.Perm(len(views)) {
		v := stridedView(place*length, count, length, len(views)*length+gap)
		if unrelated {
			v, disp = anyView(rng), rng.IntN(2000)*rng.IntN(2)
		}
		if v.view == (mpi.View{}) {
			v = wholeView(1)
		}
		views[i] = fileView{v, disp, elemSize}
	}
	return views
}

// fileAccess is one rank's part in a read or a write.
type fileAccess struct {
	offset   int
	memory   modelView
	buf      []byte
	inBuf    []int // for each byte that moves, where it is in buf
	position []int // and where it is in the file
}

func chooseAccess(rng *rand.Rand, v fileView, memory modelView) fileAccess {
	for memory.length*v.elemSize > 64<<10 {
		memory = anyView(rng)
	}
	a := fileAccess{offset: rng.IntN(100) * rng.IntN(2), memory: memory, buf: make([]byte, memory.length*v.elemSize)}
	for i := range a.buf {
		a.buf[i] = byte(1 + rng.IntN(255))
	}
	if len(v.picked) > 0 {
		for i := range len(memory.picked) * v.elemSize {
			a.inBuf = append(a.inBuf, memory.picked[i/v.elemSize]*v.elemSize+i%v.elemSize)
			a.position = append(a.position, v.position(a.offset*v.elemSize+i))
		}
	}
	return a
}

func accessThroughViews[T any](m *modelFile) {
	views := m.chooseViews(int(reflect.TypeFor[T]().Size()))
	v := views[m.c.Rank()]
	through := fmt.Sprintf("%s of %v from byte %d", v.name, reflect.TypeFor[T](), v.disp)
	m.begin("SetView to %s", through)
	m.ok(mpi.SetView[T](m.f, int64(v.disp), v.view))
	call := func(name string, f func(*mpi.File, []T, mpi.View, int64) (int, error), a fileAccess) (int, error) {
		m.begin("%s of %s at %d, through %s, in %d bytes", name, a.memory.name, a.offset, through, len(m.content))
		return f(m.f, layout.Elements[T](a.buf), a.memory.view, int64(a.offset))
	}
	wait := func(start func(*mpi.File, []T, mpi.View, int64) (*mpi.Request, error)) func(*mpi.File, []T, mpi.View, int64) (int, error) {
		return func(f *mpi.File, buf []T, v mpi.View, offset int64) (int, error) {
			status, err := check.Must(start(f, buf, v, offset)).Wait(context.Background())
			return status.Count, err
		}
	}
	for range 4 {
		switch m.shared.IntN(13) {
		case 9:
			m.write(views, func(a fileAccess) (int, error) { return call("IwriteAt", wait(mpi.IwriteAt[T]), a) })
		case 10:
			m.write(views, func(a fileAccess) (int, error) { return call("IwriteAtAll", wait(mpi.IwriteAtAll[T]), a) })
		case 11:
			m.read(v, func(a fileAccess) (int, error) { return call("IreadAt", wait(mpi.IreadAt[T]), a) })
		case 12:
			m.read(v, func(a fileAccess) (int, error) { return call("IreadAtAll", wait(mpi.IreadAtAll[T]), a) })
		case 0, 1:
			m.write(views, func(a fileAccess) (int, error) { return call("WriteAt", mpi.WriteAt[T], a) })
		case 2, 3:
			m.write(views, func(a fileAccess) (int, error) { return call("WriteAtAll", mpi.WriteAtAll[T], a) })
		case 4, 5:
			m.read(v, func(a fileAccess) (int, error) { return call("ReadAt", mpi.ReadAt[T], a) })
		case 6, 7:
			m.read(v, func(a fileAccess) (int, error) { return call("ReadAtAll", mpi.ReadAtAll[T], a) })
		default:
			size := m.shared.IntN(len(m.content)*3/2 + 100)
			m.begin("Truncate from %d to %d bytes", len(m.content), size)
			m.ok(errors.Join(m.c.Barrier(), m.f.Truncate(int64(size))))
			m.grow(size)
			m.content = m.content[:size]
			m.checkContent()
		}
	}
}

func (m *modelFile) grow(size int) {
	m.content = append(m.content, make([]byte, max(size-len(m.content), 0))...)
}

// write has all ranks write at once. A rank writes nothing if it would overlap another, or its view is empty.
func (m *modelFile) write(views []fileView, call func(fileAccess) (int, error)) {
	accesses, taken := make([]fileAccess, len(views)), map[int]bool{}
	for rank, v := range views {
		a := chooseAccess(m.shared, v, viewIn(m.shared, repeating))
		fits := len(a.position) > 0 && a.position[len(a.position)-1] < 1<<20
		for _, at := range a.position {
			fits = fits && !taken[at]
		}
		if !fits {
			a = chooseAccess(m.shared, v, oneOf(m.shared, wholeView(0), stridedView(1, 0, 2, 3)))
		}
		for _, at := range a.position {
			taken[at] = true
		}
		accesses[rank] = a
	}
	m.ok(m.c.Barrier()) // no rank is still reading
	mine := accesses[m.c.Rank()]
	n, err := call(mine)
	m.ok(err)
	m.equal("the count", n, len(mine.memory.picked))
	for _, a := range accesses {
		for i, at := range a.position {
			m.grow(at + 1)
			m.content[at] = a.buf[a.inBuf[i]]
		}
	}
	m.checkContent()
}

func (m *modelFile) read(v fileView, call func(fileAccess) (int, error)) {
	a := chooseAccess(m.own, v, viewIn(m.own, shuffled))
	want, count := append([]byte(nil), a.buf...), 0
	n, err := call(a)
	for count < len(a.position)/v.elemSize && a.position[(count+1)*v.elemSize-1] < len(m.content) {
		count++
	}
	for i, at := range a.inBuf {
		if want[at] = a.buf[at]; i < count*v.elemSize { // the elements past the end of the file are undefined
			want[at] = m.content[a.position[i]]
		}
	}
	if !errors.Is(err, io.EOF) {
		m.ok(err)
	}
	m.equal("the count, and whether the file has ended", []any{n, err != nil}, []any{count, count < len(a.memory.picked)})
	m.compareBytes("the buffer", a.buf, want)
}

// checkContent compares the model with the file, as the operating system has it.
func (m *modelFile) checkContent() {
	m.ok(errors.Join(m.f.Sync(), m.c.Barrier(), m.f.Sync()))
	size, err := m.f.Size()
	m.equal("Size", []any{int(size), err}, []any{len(m.content), nil})
	content := check.Must(os.ReadFile(m.name))
	m.compareBytes("the file", content, m.content)
	m.content = content // so that a fault is reported once
}

func (m *modelFile) compareBytes(what string, got, want []byte) {
	typedStep[byte]{step: m.step, element: integerElement[byte]()}.compare(what, got, want)
}
