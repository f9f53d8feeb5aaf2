package mpi_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// randomView returns a view into 1,000 elements, and the indices that it picks.
func randomView(rng *rand.Rand) (v mpi.View, picked []int) {
	if rng.IntN(3) == 0 {
		offset, count, length := rng.IntN(50), rng.IntN(10), rng.IntN(20)
		stride := length + rng.IntN(3)*rng.IntN(30)
		for i := range count {
			picked = append(picked, check.Sequence[int](offset+i*stride, length)...)
		}
		return mpi.Strided(offset, count, length, stride), picked
	}
	var dims, start, size []int
	picked = []int{0}
	for range 1 + rng.IntN(3) {
		dim := 1 + rng.IntN(10)
		first := rng.IntN(dim) * rng.IntN(2)
		n := max(dim-first-rng.IntN(dim)*rng.IntN(2), 0)
		dims, start, size = append(dims, dim), append(start, first), append(size, n)
		var next []int
		for _, at := range picked {
			next = append(next, check.Sequence[int](at*dim+first, n)...)
		}
		picked = next
	}
	return mpi.Subarray(dims, start, size), picked
}

func viewsMatchTheirIndices[T comparable](t *testing.T, c *mpi.Comm, of func(int) T) {
	ctx, rng := t.Context(), rand.New(rand.NewPCG(1, 2))
	src := make([]T, 1000)
	for i := range src {
		src[i] = of(i + 1)
	}
	for round := range 100 {
		from, sent := randomView(rng)
		to, room := randomView(rng)
		if c.Rank() == 0 {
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
			out, sent := randomView(rng)
			in, room := randomView(rng)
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
			"overlap":            mpi.Strided(0, 2, 3, 2),
			"count -1":           mpi.Strided(0, -1, 1, 1),
			"reaches too far":    mpi.Strided(0, 1<<62, 1, 4),
			"2 dimensions, 1":    mpi.Subarray([]int{2, 5}, []int{0}, []int{1, 1}),
			"3 elements from 3":  mpi.Subarray([]int{2, 5}, []int{0, 3}, []int{1, 3}),
			"which no array can": mpi.Subarray([]int{1 << 40, 1 << 40}, []int{0, 0}, []int{1, 1}),
		} {
			check.Is(t, check.Err(mpi.IsendView(c, make([]int, 10), v, 0, 0)), mpi.ErrInvalid, "IsendView", phrase)
			check.Is(t, check.Err(mpi.IrecvView(c, make([]int, 10), v, 0, 0)), mpi.ErrInvalid, "IrecvView", phrase)
		}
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
