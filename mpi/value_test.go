package mpi_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

type tree struct {
	Name     string
	Children []*tree
	Sizes    map[string]int
}

func treeOf(rank int) tree {
	return tree{fmt.Sprint("rank ", rank), []*tree{{Name: "leaf"}}, map[string]int{"n": rank}}
}

// shouting is a codec for strings.
type shouting struct{}

func (shouting) Marshal(v any) ([]byte, error) { return []byte(*v.(*string) + "!"), nil }

func (shouting) Unmarshal(data []byte, v any) error {
	*v.(*string) = string(data)
	return nil
}

func TestValuesTravelThroughTheCodec(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		ctx, me, peer := t.Context(), world.Rank(), 1-world.Rank()
		check.OK(t, mpi.SendValue(world, treeOf(me), peer, 4), await(mpi.IsendValue[any](world, me, peer, 5)), mpi.SendValue(world, "text", peer, 6))
		got, status, err := mpi.RecvValue[tree](ctx, world, mpi.AnySource, mpi.AnyTag)
		check.Equal(t, "struct", []any{got, status.Source, status.Tag, err}, []any{treeOf(peer), peer, 4, nil})
		boxed, _, err := mpi.RecvValue[any](ctx, world, peer, 5)
		check.Equal(t, "interface", check.Must(boxed, err), any(peer))
		_, _, err = mpi.RecvValue[tree](ctx, world, peer, 6)
		check.Is(t, err, mpi.ErrType, "RecvValue", "cannot decode mpi_test.tree")
		check.Is(t, mpi.SendValue(world, func() {}, peer, 0), mpi.ErrInvalid, "cannot encode func()")
		check.Is(t, mpi.SendValue(world, (*tree)(nil), peer, 0), mpi.ErrInvalid, "nil pointer")
		none, _, err := mpi.RecvValue[int](ctx, world, mpi.ProcNull, 0)
		check.Equal(t, "from ProcNull", check.Must(none, err), 0)

		check.OK(t, world.SetCodec(mpi.JSON{}))
		c := check.Must(world.Dup())
		check.OK(t, world.SetCodec(shouting{}), mpi.SendValue(c, []int{1, 2}, peer, 0))
		raw, _, err := mpi.RecvAppend(ctx, c, []byte{}, peer, 0)
		check.Equal(t, "the inherited codec's bytes", string(check.Must(raw, err)), "[1,2]")
		check.Equal(t, "a user's codec", check.Must(mpi.AllgatherValue(world, "hi")), []string{"hi!", "hi!"})
	})
}

type reply struct {
	Count *int
	Err   error
}

func TestBinaryCarriesWhatGobCannotAndRefusesOtherTypes(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, peer, got, other := t.Context(), 1-c.Rank(), reply{}, struct{ Count *int }{}
		check.OK(t, c.SetCodec(mpi.Binary{}))
		first, second := check.Must(mpi.IrecvValue(c, &got, peer, 0)), check.Must(mpi.IrecvValue(c, &other, peer, 0))
		sent := reply{new(int), fmt.Errorf("step 3: %w", mpi.ErrTruncated)}
		check.OK(t, mpi.SendValue(c, sent, peer, 0), mpi.SendValue(c, sent, peer, 0), mpi.SendValue(c, (*tree)(nil), peer, 1))
		<-first.Done()
		check.Equal(t, "a pointer to 0", got.Count, sent.Count)
		check.Is(t, got.Err, mpi.ErrTruncated, "step 3: ")
		check.Is(t, check.Err(second.Wait(ctx)), mpi.ErrType, "IrecvValue", "another type")
		none, _, err := mpi.RecvValue[*tree](ctx, c, peer, 1)
		check.Equal(t, "a nil pointer", check.Must(none, err), nil)

		waiting := check.Must(mpi.IrecvValue(c, &got, peer, 2))
		check.OK(t, waiting.Cancel())
		check.Is(t, check.Err(waiting.Wait(ctx)), context.Canceled)
		check.Is(t, check.Err(mpi.IrecvValue[int](c, nil, peer, 0)), mpi.ErrInvalid, "nil")
	})
}

func TestCollectivesOfValues(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		me, all := c.Rank(), []tree{treeOf(0), treeOf(1), treeOf(2)}
		check.Equal(t, "BcastValue", check.Must(mpi.BcastValue(c, all[me], 1)), all[1])
		check.Equal(t, "AllgatherValue", check.Must(mpi.AllgatherValue(c, all[me])), all)
		gathered := check.Must(mpi.GatherValue(c, all[me], 2))
		check.Equal(t, "GatherValue", gathered, all[:me/2*3])
		check.Equal(t, "ScatterValue", check.Must(mpi.ScatterValue(c, gathered, 2)), all[me])
		check.Equal(t, "AlltoallValue", check.Must(mpi.AlltoallValue(c, all)), slices.Repeat(all[me:me+1], 3))
		nest := func(a, b string) string { return "(" + a + b + ")" }
		check.Equal(t, "AllreduceValue", check.Must(mpi.AllreduceValue(c, fmt.Sprint(me), nest)), "((01)2)")
		check.Is(t, check.Err(mpi.AllreduceValue(c, "", nil)), mpi.ErrInvalid, "combine is nil")

		// One rank's failure reaches those that wait for its value.
		mine := &all[me]
		if me == 1 {
			mine = nil
		}
		phrase := []string{"rank 1 had nothing", "nil pointer", "rank 1 had nothing"}[me]
		check.Is(t, check.Err(mpi.BcastValue(c, mine, 1)), nil, phrase)
		check.Is(t, check.Err(mpi.AllgatherValue(c, mine)), nil, phrase)
		check.Is(t, check.Err(mpi.AllreduceValue(c, mine, func(a, _ *tree) *tree { return a })), nil, "AllreduceValue")
		check.Equal(t, "GatherValue fails", check.Err(mpi.GatherValue(c, mine, 0)) != nil, me < 2)
		check.Is(t, check.Err(mpi.ScatterValue(c, all[:2], 0)), nil, []string{"2 slices, for 3 ranks", "rank 0 had", "rank 0 had"}[me])
		check.Is(t, check.Err(mpi.BcastValue(c, 0, 3)), mpi.ErrInvalid, "rank 3")
		check.Is(t, check.Err(mpi.BcastValue(nil, 0, mpi.Undefined)), mpi.ErrInvalid, "nil")
	})
}

func TestSlicesFormsWorkOutTheCounts(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		me := c.Rank()
		block := func(from, to int) []float64 {
			return check.Sequence[float64](from*10+to, []int{0, 1, 30000, 7}[(from+2*to)%4])
		}
		var out, in, column [][]float64
		for rank := range c.Size() {
			out, in, column = append(out, block(me, rank)), append(in, block(rank, me)), append(column, block(rank, 1))
		}
		got := check.Must(mpi.AlltoallSlices(c, out))
		_ = append(got[0], -1) // must not reach the next slice
		check.Equal(t, "AlltoallSlices", got, in)
		check.Equal(t, "AllgatherSlices", check.Must(mpi.AllgatherSlices(c, out[1])), column)
		check.Equal(t, "GatherSlices", check.Must(mpi.GatherSlices(c, out[1], 1)), column[:me%2*3])
		check.Equal(t, "ScatterSlices", check.Must(mpi.ScatterSlices(c, out, 2)), in[2])
		check.Equal(t, "nothing at all", check.Must(mpi.AlltoallSlices(c, make([][]int, 3))), make([][]int, 3))

		check.Is(t, check.Err(mpi.AlltoallSlices(c, slices.Repeat(out, 1+me%2))), nil, []string{"rank 1 had", "6 slices", "rank 1 had"}[me])
		check.Is(t, check.Err(mpi.AllgatherSlices(c, []string{""})), mpi.ErrInvalid, "pointer")
		if me == 0 {
			check.Must(mpi.AllgatherSlices(c, []byte{1, 2, 3}))
		} else {
			check.Is(t, check.Err(mpi.AllgatherSlices(c, []int16{1})), mpi.ErrType, "rank 0 sent 3 bytes")
		}
	})
}
