package handle

import (
	"io"
	"runtime"
	"sync"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

func TestLastUserFreesAClosedHandleOnce(t *testing.T) {
	for range 200 {
		var mu sync.Mutex
		var ref Ref
		closes, frees := 0, 0
		check.Go(t, 8, func(g int) error {
			mu.Lock()
			defer mu.Unlock()
			switch {
			case g%4 == 3 && ref.Close():
				closes++
			case ref.Closed():
				return nil
			default:
				ref.Acquire()
			}
			mu.Unlock()
			runtime.Gosched()
			mu.Lock()
			check.Equal(t, "frees while in use", frees, 0)
			if ref.Release() {
				frees++
			}
			return nil
		})()
		check.Equal(t, "closes, frees and users", []int{closes, frees, ref.Users()}, []int{1, 1, 0})
	}
}

func TestListKeepsEachTypeOldestFirst(t *testing.T) {
	type even int
	type odd int
	check.Go(t, 4, func(int) error {
		for range 100 {
			h := new(odd)
			Add(h)
			Remove(h)
			Remove(h)
		}
		return nil
	})()
	for i := range 50 {
		h := even(2 * i)
		Add(&h)
	}
	check.Equal(t, "lengths", []int{Len[even](), Len[odd]()}, []int{50, 0})
	for i, h := range All[even]() {
		check.Equal(t, "handle", *h, even(2*i))
		Remove(h)
	}
}

func TestCloseAllRunsEveryStageInOrder(t *testing.T) {
	type file string
	type link string
	t.Cleanup(func() { clear(closers[:]) })
	var closed []string
	AtFinalize(Links, func(open []*link) error {
		for _, l := range open {
			closed = append(closed, string(*l))
			Remove(l)
		}
		return nil
	})
	AtFinalize(Files, func([]*file) error {
		closed = append(closed, "files")
		l := link("opened by an earlier stage")
		Add(&l)
		return io.ErrShortWrite
	})
	check.Is(t, CloseAll(), io.ErrShortWrite)
	check.Equal(t, "order", closed, []string{"files", "opened by an earlier stage"})
}

func TestEveryCloseReturnsAfterTheOneFree(t *testing.T) {
	var ref Ref
	frees := 0
	check.Go(t, 8, func(int) error {
		ref.CloseAndFree(func() {
			check.Equal(t, "closed before it is freed", ref.Closed(), true)
			runtime.Gosched()
			frees++
		})
		check.Equal(t, "frees", frees, 1)
		return nil
	})()
}

func TestSparesComeBackNewestFirst(t *testing.T) {
	var s Spares[int]
	for i := range 5 {
		s.Put(i)
	}
	s.Trim(3)
	var got []int
	for v, ok := s.Take(); ok; v, ok = s.Take() {
		got = append(got, v)
	}
	check.Equal(t, "spares", got, []int{2, 1, 0})
}
