package window

import (
	"math"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// recorder is a driver that notes the calls that reach it.
type recorder struct {
	soloDriver
	syncs         []libmpi.Sync
	displacements []int
}

func (d *recorder) sync(kind libmpi.Sync, _ int, _ []int, _ libmpi.Assert) error {
	d.syncs = append(d.syncs, kind)
	return nil
}

func (d *recorder) access(a libmpi.Access, wait bool) error {
	if a.Target == 2 && !wait { // rank 2 is slow
		return errWouldWait
	}
	d.displacements = append(d.displacements, a.Disp)
	return nil
}

// recorded returns rank 0's window among three ranks, which have 0, 4 and 8 elements, from byte 16 on.
func recorded() (*Window, *recorder) {
	w, d := newWindow(Spec{Layout: check.Must(layout.Of[int64]())}, 0, 3), new(recorder)
	w.use(d, nil)
	w.extents = []extent{{16, 0}, {16, 4}, {16, 8}}
	return w, d
}

func put(w *Window, rank, offset, n int) error {
	return w.Access("Put", libmpi.Access{Verb: libmpi.Put, Src: make([]byte, 8*n), Target: rank}, offset)
}

func TestOnlyAccessesWithinBoundsReachTheDriver(t *testing.T) {
	w, d := recorded()
	check.OK(t, w.LockAll(0), put(w, 1, 0, 4), put(w, 2, 7, 1), put(w, 1, 4, 0), put(w, libmpi.ProcNull, 99, 1))
	for _, c := range [][3]int{{0, 0, 1}, {1, 0, 5}, {1, 4, 1}, {1, 5, 0}, {2, -1, 1}, {2, math.MaxInt, 2}} {
		check.Is(t, put(w, c[0], c[1], c[2]), fault.ErrBounds)
	}
	check.Is(t, put(w, 3, 0, 1), nil)
	check.Equal(t, "displacements", d.displacements, []int{16, 16 + 7*8})
}

func TestCallsOutsideTheirEpochNeverReachTheDriver(t *testing.T) {
	w, d := recorded()
	refused := func(errs ...error) {
		t.Helper()
		for _, err := range errs {
			check.Is(t, err, fault.ErrEpoch)
		}
	}
	refused(put(w, 1, 0, 1), w.Complete(), w.Unlock(1), w.UnlockAll(), w.Sync(), w.Wait(t.Context()))
	check.OK(t, w.Fence(0), put(w, 1, 0, 1))
	refused(w.LockAll(0), w.Start([]int{1}, 0), w.Post([]int{1}, 0), w.Fence(libmpi.NoPrecede))
	check.OK(t, w.Fence(libmpi.NoSucceed), w.Start([]int{1}, 0), put(w, 1, 1, 1))
	refused(put(w, 2, 0, 1), w.Fence(0), w.Lock(t.Context(), "Lock", 1, false, 0))
	check.OK(t, w.Complete(), w.Lock(t.Context(), "Lock", 2, true, 0), put(w, 2, 2, 1))
	refused(put(w, 1, 0, 1), w.Flush("Flush", libmpi.Flush, 1), w.LockAll(0))
	check.Equal(t, "displacements", d.displacements, []int{16, 24, 32})
	check.Equal(t, "calls", d.syncs,
		[]libmpi.Sync{libmpi.Fence, libmpi.Fence, libmpi.Start, libmpi.Complete, libmpi.LockExclusive})
}

func TestGoroutinesShareALockAndClosingEndsItsWaiters(t *testing.T) {
	w, d := recorded()
	lock := func(exclusive bool) error { return w.Lock(t.Context(), "Lock", 1, exclusive, 0) }
	check.OK(t, lock(false), lock(false), w.Unlock(1))
	writer := check.Blocks(t, func() error { return lock(true) })
	w.markClosed()
	check.Is(t, writer(), fault.ErrClosed)
	check.Is(t, put(w, 1, 0, 1), fault.ErrClosed)
	check.OK(t, check.Err(w.quiesce(false)))
	check.Equal(t, "calls", d.syncs, []libmpi.Sync{libmpi.LockShared, libmpi.Flush, libmpi.Unlock})
}
