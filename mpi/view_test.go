package mpi_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// randomView returns an ascending view into 1,000 elements, and the indices that it picks.
func randomView(rng *rand.Rand) (v mpi.View, picked []int) { return randomViewIn(rng, ascending) }

func randomViewIn(rng *rand.Rand, o order) (v mpi.View, picked []int) {
	for {
		if m := viewIn(rng, o); m.length <= 1000 && m.view != (mpi.View{}) {
			return m.view, m.picked
		}
	}
}

func viewsMatchTheirIndices[T comparable](t *testing.T, c *mpi.Comm, of func(int) T) {
	ctx, rng := t.Context(), rand.New(rand.NewPCG(1, 2))
	src := make([]T, 1000)
	for i := range src {
		src[i] = of(i + 1)
	}
	for round := range 100 {
		from, sent := randomViewIn(rng, repeating)
		to, room := randomViewIn(rng, shuffled)
		if c.Rank() == 0 {
			check.Equal(t, "Len", from.Len(), len(sent))
			check.OK(t, mpi.SendView(c, src, from, 1, round))
			continue
		}
		got, want := make([]T, 1000), make([]T, 1000)
		status, err := mpi.RecvView(ctx, c, got, to, 0, round)
		for i, at := range room {
			if len(sent) > len(room) {
				want[at] = got[at] // undefined
			} else if i < len(sent) {
				want[at] = src[sent[i]]
			}
		}
		if check.Equal(t, "buffer", got, want); len(sent) > len(room) {
			check.Is(t, err, mpi.ErrTruncated)
		} else {
			check.Equal(t, "count", check.Must(status, err).Count, len(sent))
		}
	}
}

func TestViewsMoveTheElementsThatTheyPick(t *testing.T) {
	type cell struct {
		Kind int8
		Data [40]float32
	}
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		viewsMatchTheirIndices(t, c, func(i int) float64 { return float64(i) })
		viewsMatchTheirIndices(t, c, func(i int) cell { return cell{int8(i), [40]float32{39: float32(i)}} })
	})
}

func TestSendrecvViewRefusesExactlyTheViewsThatMeet(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		rng, refused := rand.New(rand.NewPCG(3, 4)), 0
		for range 3000 {
			out, sent := randomViewIn(rng, repeating)
			in, room := randomViewIn(rng, shuffled)
			if rng.IntN(4) == 0 { // two columns of one array
				a, b, width := rng.IntN(20), rng.IntN(20), 1+rng.IntN(3)
				out, in, sent, room = mpi.Strided(a, 2, width, 7), mpi.Strided(b, 2, width, 7), nil, nil
				for i := range 2 * width {
					sent, room = append(sent, a+i/width*7+i%width), append(room, b+i/width*7+i%width)
				}
			}
			meet := slices.ContainsFunc(sent, func(at int) bool { return slices.Contains(room, at) })
			buf := check.Sequence[int](0, 1000)
			_, err := mpi.SendrecvView(t.Context(), c, buf, out, 0, 0, in, 0, 0)
			if meet {
				refused++
				check.Is(t, err, mpi.ErrInvalid, "overlaps")
			} else if len(sent) <= len(room) {
				check.OK(t, err)
				for i, at := range sent {
					check.Equal(t, "element", buf[room[i]], at)
				}
			}
		}
		check.Equal(t, "both outcomes are common", refused > 500 && refused < 2500, true)
	})
}

func TestBadViewsAreErrorsWhereTheyAreUsed(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		for phrase, v := range map[string]mpi.View{
			"needs 11 elements, and the buffer has 10": mpi.Strided(0, 3, 1, 5),
			"overlap":                 mpi.Strided(0, 2, 3, 2),
			"count -1":                mpi.Strided(0, -1, 1, 1),
			"reaches too far":         mpi.Strided(0, 1<<62, 1, 4),
			"2 dimensions, 1":         mpi.Subarray([]int{2, 5}, []int{0}, []int{1, 1}),
			"3 elements from 3":       mpi.Subarray([]int{2, 5}, []int{0, 3}, []int{1, 3}),
			"which no array can":      mpi.Subarray([]int{1 << 40, 1 << 40}, []int{0, 0}, []int{1, 1}),
			"needs 12 elements":       mpi.Indexed([]uint8{11, 0}),
			"3 offsets and 2 lengths": mpi.Indexed([]int{0, 1, 2}, 1, 1),
			"block 1 of Indexed has 1 elements at offset -1": mpi.Indexed([]int32{0, -1}),
			"has -2 elements":                mpi.Indexed([]int{0, 4}, -2),
			"at offset 18446744073709551615": mpi.Indexed([]uint64{1<<64 - 1}),
			"MPI takes 2147483647":           mpi.Indexed([]int{0, 1 << 40}, 1<<31),
			"1 blocks":                       mpi.BlockCyclic([]int{2, 5}, []int{1}, []int{1, 1}, []int{0, 0}),
			"in blocks of -1":                mpi.BlockCyclic([]int{10}, []int{-1}, []int{2}, []int{0}),
			"coordinate 2 in dimension 0":    mpi.BlockCyclic([]int{10}, []int{1}, []int{2}, []int{2}),
			"the grid has 0 ranks":           mpi.BlockCyclic([]int{10}, []int{0}, []int{0}, []int{0}),
			"no array can have":              mpi.BlockCyclic([]int{1 << 40, 1 << 40}, []int{1, 1}, []int{2, 2}, []int{0, 0}),
		} {
			check.Is(t, check.Err(mpi.IsendView(c, make([]int, 10), v, 0, 0)), mpi.ErrInvalid, "IsendView", phrase)
			check.Is(t, check.Err(mpi.IrecvView(c, make([]int, 10), v, 0, 0)), mpi.ErrInvalid, "IrecvView", phrase)
		}
		twice := mpi.Indexed([]int{6, 0, 5}, 2)
		check.Is(t, check.Err(mpi.IrecvView(c, make([]int, 10), twice, 0, 0)), mpi.ErrInvalid, "picks element 6 twice")
		check.Is(t, check.Err(mpi.RecvInit(c, make([]int, 10), twice, 0, 0)), mpi.ErrInvalid, "picks element 6 twice")
	})
}

func TestWaitingReceivesKeepTheirViewsWhileOthersComeAndGo(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		const n = 600 // more datatypes than are kept
		var requests []*mpi.Request
		got := make([]int, 2*n)
		for i := range n {
			requests = append(requests, check.Must(mpi.IrecvView(c, got, mpi.Strided(i, 2, 1, 2*(n-i)-1), 0, i)))
		}
		src := check.Sequence[int](0, 2*n)
		for i := range n {
			check.OK(t, mpi.SendView(c, src, mpi.Strided(i, 2, 1, 2*(n-i)-1), 0, i))
		}
		check.OK(t, mpi.WaitAll(t.Context(), requests...))
		check.Equal(t, "buffer", got, src)
	})
}

func TestMessageToItselfIsTruncatedInAView(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		buf := make([]byte, 8)
		r := check.Must(mpi.IrecvView(c, buf, mpi.Strided(0, 2, 2, 4), 0, 0))
		check.OK(t, mpi.Send(c, []byte("12345"), 0, 0))
		check.Is(t, check.Err(r.Wait(t.Context())), mpi.ErrTruncated)
		check.Equal(t, "the gaps", []byte{buf[2], buf[3], buf[6], buf[7]}, make([]byte, 4))
	})
}

func TestLongListsMoveInTheirOwnOrder(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		n := 1 << 20
		if testing.Short() {
			n = 1 << 16
		}
		order, peer := rand.New(rand.NewPCG(5, 6)).Perm(2*n), 1-c.Rank()
		out, in := mpi.Indexed(order[:n]), mpi.Indexed(order[n:])
		buf, want := check.Sequence[int32](c.Rank(), 2*n), check.Sequence[int32](c.Rank(), 2*n)
		for i, at := range order[n:] {
			want[at] = int32(peer + order[i])
		}
		check.Must(mpi.SendrecvView(t.Context(), c, buf, out, peer, 0, in, peer, 0))
		check.Equal(t, "the buffer is right", slices.Equal(buf, want), true)
	})
}
