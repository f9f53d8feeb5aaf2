package mpi_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// reduces checks op against a model, out of place and in place. There are enough elements for a library's
// vector code.
func reduces[T comparable](t *testing.T, c *mpi.Comm, name string, op mpi.Op[T], model func(a, b T) T, value func(rank, i int) T) {
	t.Helper()
	const n = 150
	src, want := make([]T, n), make([]T, n)
	for i := range n {
		src[i], want[i] = value(c.Rank(), i), value(0, i)
		for rank := 1; rank < c.Size(); rank++ {
			want[i] = model(want[i], value(rank, i))
		}
	}
	dst := make([]T, n)
	check.OK(t, mpi.Allreduce(c, dst, src, op), mpi.Allreduce(c, src, src, op))
	if !slices.Equal(dst, want) || !slices.Equal(src, want) {
		t.Errorf("%s of %T:\nwant %v\ngot  %v\nand in place %v", name, dst[0], want[:6], dst[:6], src[:6])
	}
}

func reducesReals[T mpi.Real](t *testing.T, c *mpi.Comm, value func(rank, i int) T) {
	t.Helper()
	reduces(t, c, "Sum", mpi.Sum, func(a, b T) T { return a + b }, value)
	reduces(t, c, "Prod", mpi.Prod, func(a, b T) T { return a * b }, value)
	reduces(t, c, "Min", mpi.Min, func(a, b T) T { return min(a, b) }, value)
	reduces(t, c, "Max", mpi.Max, func(a, b T) T { return max(a, b) }, value)
}

func reducesIntegers[T mpi.Integer](t *testing.T, c *mpi.Comm) {
	t.Helper()
	// These set the top bit in about half of the values, and overflow.
	value := func(rank, i int) T { return T(uint64(i*7+rank*3+1) * 0x9e3779b97f4a7c15) }
	reducesReals(t, c, value)
	reduces(t, c, "BitAnd", mpi.BitAnd, func(a, b T) T { return a & b }, value)
	reduces(t, c, "BitOr", mpi.BitOr, func(a, b T) T { return a | b }, value)
	reduces(t, c, "BitXor", mpi.BitXor, func(a, b T) T { return a ^ b }, value)
}

func TestPredefinedReductionsAgreeWithGo(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		type named int16
		for _, f := range []func(*testing.T, *mpi.Comm){
			reducesIntegers[int], reducesIntegers[int8], reducesIntegers[named], reducesIntegers[int32], reducesIntegers[int64],
			reducesIntegers[uint], reducesIntegers[uint8], reducesIntegers[uint16], reducesIntegers[uint32],
			reducesIntegers[uint64], reducesIntegers[uintptr],
		} {
			f(t, c)
		}
		reducesReals(t, c, func(rank, i int) float32 { return float32(i%9-rank*5) / 2 })
		reducesReals(t, c, func(rank, i int) float64 { return float64(i%9-rank*5) / 2 })
		z := func(rank, i int) complex128 { return complex(float64(i+1), float64(rank+1)) }
		reduces(t, c, "Prod", mpi.Prod, func(a, b complex128) complex128 { return a * b }, z)
		reduces(t, c, "Sum", mpi.Sum, func(a, b complex64) complex64 { return a + b }, func(rank, i int) complex64 { return complex64(z(rank, i)) })
		bit := func(rank, i int) bool { return i>>rank&1 == 1 }
		reduces(t, c, "And", mpi.And, func(a, b bool) bool { return a && b }, bit)
		reduces(t, c, "Or", mpi.Or, func(a, b bool) bool { return a || b }, bit)
		reduces(t, c, "Xor", mpi.Xor, func(a, b bool) bool { return a != b }, bit)
	})
}

func TestReductionsWrittenInGo(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		type digits struct {
			Value int64
			Scale int16
		}
		join := func(a, b digits) digits { return digits{a.Value*int64(b.Scale) + b.Value, a.Scale * b.Scale} }
		op := mpi.NewOp(func(dst, src []digits) {
			for i := range dst {
				dst[i] = join(src[i], dst[i])
			}
		}, false)
		reduces(t, world, "joining in rank order", op, join, func(rank, i int) digits { return digits{int64(rank+i) % 10, 10} })

		comms := []*mpi.Comm{check.Must(world.Dup()), check.Must(world.Dup())}
		check.Go(t, len(comms), func(g int) error {
			add := func(a, b int) int { return a + b + g }
			for range 5 {
				reduces(t, comms[g], fmt.Sprint("op ", g), mpi.NewOp(func(dst, src []int) {
					for i := range dst {
						dst[i] = add(src[i], dst[i])
					}
				}, true), add, func(rank, i int) int { return rank * i })
			}
			return nil
		})()
	})
}

func TestPanicInAReductionReachesTheCaller(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		panicked := []bool{false}
		func() {
			defer func() { panicked[0] = recover() == "boom" }()
			check.OK(t, mpi.Allreduce(world, []int{0}, []int{1}, mpi.NewOp(func(_, _ []int) { panic("boom") }, true)))
		}()
		check.OK(t, mpi.Allreduce(world, panicked, panicked, mpi.Or)) // the library chooses which ranks reduce
		check.Equal(t, "some rank panicked", panicked[0], true)

		err := await(mpi.Iallreduce(world, []int{0}, []int{1}, mpi.NewOp(func(_, _ []int) { panic("boom") }, true)))
		if err != nil {
			check.Is(t, err, nil, "Iallreduce", "panicked: boom")
		}
		check.Equal(t, "some request failed", check.Must(mpi.AllreduceOne(world, err != nil, mpi.Or)), true)
	})
}

func locates[T mpi.Real](t *testing.T, c *mpi.Comm) {
	t.Helper()
	value := func(rank, i int) mpi.Loc[T] {
		return mpi.Loc[T]{Value: T(i>>rank&1*100 - i%3), Index: int32((rank + i) % c.Size())}
	}
	pick := func(better func(a, b T) bool) func(a, b mpi.Loc[T]) mpi.Loc[T] {
		return func(a, b mpi.Loc[T]) mpi.Loc[T] {
			if better(a.Value, b.Value) || a.Value == b.Value && a.Index < b.Index {
				return a
			}
			return b
		}
	}
	reduces(t, c, "MinLoc", mpi.MinLoc, pick(func(a, b T) bool { return a < b }), value)
	reduces(t, c, "MaxLoc", mpi.MaxLoc, pick(func(a, b T) bool { return a > b }), value)
}

func TestMinLocAndMaxLocBreakTiesByIndex(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		for _, f := range []func(*testing.T, *mpi.Comm){
			locates[int], locates[int8], locates[int16], locates[int32], locates[int64], locates[uint32], locates[uint64],
			locates[float32], locates[float64],
		} {
			f(t, c)
		}
		best := check.Must(mpi.AllreduceOne(c, mpi.Loc[float64]{Value: float64(c.Rank() % 2), Index: int32(c.Rank())}, mpi.MaxLoc))
		check.Equal(t, "AllreduceOne", best, mpi.Loc[float64]{Value: 1, Index: 1})
	})
}

func TestNaNWinsOnEveryRank(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		for holder := range c.Size() {
			v, zero := float32(c.Rank()), 0.0
			if c.Rank() == holder {
				v, zero = float32(math.NaN()), math.Copysign(0, -1)
			}
			loc := mpi.Loc[float32]{Value: v, Index: int32(c.Rank())}
			got := fmt.Sprint(
				check.Must(mpi.AllreduceOne(c, v, mpi.Max)), check.Must(mpi.AllreduceOne(c, float64(v), mpi.Min)),
				check.Must(mpi.AllreduceOne(c, loc, mpi.MaxLoc)), check.Must(mpi.AllreduceOne(c, loc, mpi.MinLoc)),
				check.Must(mpi.AllreduceOne(c, zero, mpi.Max)), check.Must(mpi.AllreduceOne(c, zero, mpi.Min)))
			check.Equal(t, "the results", got, fmt.Sprintf("NaN NaN {NaN %d} {NaN %[1]d} 0 -0", holder))
		}
	})
}
