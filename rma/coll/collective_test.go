package coll_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// everyMesh runs f with shared memory, and through the transport. Under tests/bin/hosts, the first has two hosts.
func everyMesh(t *testing.T, c *mpi.Comm, f func(t *testing.T, m *rma.Mesh)) {
	t.Helper()
	for _, setting := range []string{"on", "off"} {
		t.Run("memory "+setting, func(t *testing.T) {
			t.Setenv("WEFT_SHARED_MEMORY", setting)
			m := check.Must(rma.NewMesh(c))
			f(t, m)
			meet(c)
			check.OK(t, m.Close())
		})
	}
}

// meet is a barrier that does not spin.
func meet(c *mpi.Comm) { check.Must(check.Must(c.Ibarrier()).Wait(context.Background())) }

func finish(r *mpi.Request, err error) error {
	if err == nil {
		_, err = r.Wait(context.Background())
	}
	return err
}

// A collective is each form of one, with how many blocks its buffers have: 0 stands for one for each rank.
type collective struct {
	name     string
	dst, src int
	blocking func(ctx context.Context, t *coll.Team, dst, src []int32, root int) error
	starting func(ctx context.Context, t *coll.Team, dst, src []int32, root int) (*mpi.Request, error)
	mpi      func(c *mpi.Comm, dst, src []int32, root int) (*mpi.Request, error)
}

type (
	ints    = []int32
	request = *mpi.Request
)

var collectives = []collective{
	{
		"Bcast", 1, 1,
		func(ctx context.Context, t *coll.Team, dst, _ ints, root int) error {
			return coll.Bcast(ctx, t, dst, root)
		},
		func(ctx context.Context, t *coll.Team, dst, _ ints, root int) (request, error) {
			return coll.Ibcast(ctx, t, dst, root)
		},
		func(c *mpi.Comm, dst, _ ints, root int) (request, error) { return mpi.Ibcast(c, dst, root) },
	},
	{
		"Reduce", 1, 1,
		func(ctx context.Context, t *coll.Team, dst, src ints, root int) error {
			return coll.Reduce(ctx, t, dst, src, mpi.Max, root)
		},
		func(ctx context.Context, t *coll.Team, dst, src ints, root int) (request, error) {
			return coll.Ireduce(ctx, t, dst, src, mpi.Max, root)
		},
		func(c *mpi.Comm, dst, src ints, root int) (request, error) {
			return mpi.Ireduce(c, dst, src, mpi.Max, root)
		},
	},
	{
		"Allreduce", 1, 1,
		func(ctx context.Context, t *coll.Team, dst, src ints, _ int) error {
			return coll.Allreduce(ctx, t, dst, src, mpi.Sum)
		},
		func(ctx context.Context, t *coll.Team, dst, src ints, _ int) (request, error) {
			return coll.Iallreduce(ctx, t, dst, src, mpi.Sum)
		},
		func(c *mpi.Comm, dst, src ints, _ int) (request, error) { return mpi.Iallreduce(c, dst, src, mpi.Sum) },
	},
	{"Gather", 0, 1, coll.Gather[int32], coll.Igather[int32], mpi.Igather[int32]},
	{"Scatter", 1, 0, coll.Scatter[int32], coll.Iscatter[int32], mpi.Iscatter[int32]},
	{
		"Allgather", 0, 1,
		func(ctx context.Context, t *coll.Team, dst, src ints, _ int) error {
			return coll.Allgather(ctx, t, dst, src)
		},
		func(ctx context.Context, t *coll.Team, dst, src ints, _ int) (request, error) {
			return coll.Iallgather(ctx, t, dst, src)
		},
		func(c *mpi.Comm, dst, src ints, _ int) (request, error) { return mpi.Iallgather(c, dst, src) },
	},
	{
		"Alltoall", 0, 0,
		func(ctx context.Context, t *coll.Team, dst, src ints, _ int) error {
			return coll.Alltoall(ctx, t, dst, src)
		},
		func(ctx context.Context, t *coll.Team, dst, src ints, _ int) (request, error) {
			return coll.Ialltoall(ctx, t, dst, src)
		},
		func(c *mpi.Comm, dst, src ints, _ int) (request, error) { return mpi.Ialltoall(c, dst, src) },
	},
}

// trial is one call, and what MPI makes of it.
type trial struct {
	collective
	dst, src, want ints
	root           int
}

func (tr trial) String() string {
	return fmt.Sprintf("%s of %d into %d, root %d", tr.name, len(tr.src), len(tr.dst), tr.root)
}

func trials(c *mpi.Comm) (all []trial) {
	random := rand.New(rand.NewPCG(uint64(c.Rank()), 1))
	buffer := func(n, blocks int) ints {
		buf := make(ints, n*[]int{c.Size(), 1}[blocks])
		for i := range buf {
			buf[i] = int32(random.Uint32())
		}
		return buf
	}
	var requests []request
	for _, k := range collectives {
		for i, n := range []int{0, 1, 24, 25, 20_001} {
			tr := trial{collective: k, dst: buffer(n, k.dst), src: buffer(n, k.src), root: (2*i + len(k.name)) % c.Size()}
			tr.want = slices.Clone(tr.dst)
			all, requests = append(all, tr), append(requests, check.Must(k.mpi(c, tr.want, tr.src, tr.root)))
		}
	}
	check.Must(0, mpi.WaitAll(context.Background(), requests...))
	return all
}

func TestCollectivesGiveWhatMPIDoes(t *testing.T) {
	sizes := []int{1, 2, 3, 4, 5, 6, 7, 8, 9}
	if testing.Short() {
		sizes = []int{2, 5}
	}
	for _, size := range sizes {
		mpitest.Run(t, size, func(t *testing.T, world *mpi.Comm) {
			all, ctx := trials(world), t.Context()
			everyMesh(t, world, func(t *testing.T, m *rma.Mesh) {
				team := check.Must(coll.NewTeam(m, 1, nil, coll.Scratch(64<<10)))
				var requests []request
				var results []ints
				for _, tr := range all {
					dst := slices.Clone(tr.dst)
					check.OK(t, tr.blocking(ctx, team, dst, tr.src, tr.root))
					check.Equal(t, tr.String(), dst, tr.want)
				}
				for _, tr := range all {
					dst := slices.Clone(tr.dst)
					results, requests = append(results, dst), append(requests, check.Must(tr.starting(ctx, team, dst, tr.src, tr.root)))
				}
				check.OK(t, team.Barrier(ctx), finish(team.Ibarrier(ctx)), mpi.WaitAll(ctx, requests...))
				for i, tr := range all {
					check.Equal(t, "started "+tr.String(), results[i], tr.want)
				}
			})
		})
	}
}

// agrees compares a reduction with MPI's, on enough elements for vector instructions and a remainder.
func agrees[T any](t *testing.T, c *mpi.Comm, team *coll.Team, element func(i int) T, ops ...mpi.Op[T]) {
	t.Helper()
	src := make([]T, 301)
	for i := range src {
		src[i] = element((i*7+c.Rank()*c.Rank())%11 - 3)
	}
	for i, op := range ops {
		got, want := slices.Clone(src), make([]T, len(src))
		check.OK(t, finish(mpi.Iallreduce(c, want, src, op)), coll.Allreduce(t.Context(), team, got, got, op))
		check.Equal(t, fmt.Sprintf("reduction %d of %T", i, src), got, want)
	}
}

func integers[T mpi.Integer](t *testing.T, c *mpi.Comm, team *coll.Team) {
	t.Helper()
	agrees(t, c, team, func(i int) T { return T(i) }, mpi.Sum, mpi.Min, mpi.Max, mpi.BitAnd, mpi.BitOr, mpi.BitXor)
}

func reals[T mpi.Real](t *testing.T, c *mpi.Comm, team *coll.Team) {
	t.Helper()
	agrees(t, c, team, func(i int) T { return T(i + 4) }, mpi.Sum, mpi.Prod, mpi.Min, mpi.Max)
	agrees(t, c, team, func(i int) mpi.Loc[T] { return mpi.Loc[T]{Value: T(i & 1), Index: int32(c.Rank())} }, mpi.MinLoc, mpi.MaxLoc)
}

func TestReductionsGiveWhatMPIsDo(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		team := check.Must(coll.NewTeam(check.Must(rma.NewMesh(c)), 0, nil))
		for _, f := range []func(*testing.T, *mpi.Comm, *coll.Team){
			integers[int8], integers[uint16], integers[int32], integers[uint64], reals[float32], reals[float64], reals[int], reals[uint32],
		} {
			f(t, c, team)
		}
		agrees(t, c, team, func(i int) complex64 { return complex(float32(i), 1) }, mpi.Sum, mpi.Prod)
		agrees(t, c, team, func(i int) bool { return i > 0 }, mpi.And, mpi.Or, mpi.Xor)
		agrees(t, c, team, func(i int) [3]int32 { return [3]int32{int32(i), 2, int32(c.Rank())} }, mpi.NewOp(func(dst, src [][3]int32) {
			for i, s := range src {
				dst[i] = [3]int32{s[0] * dst[i][0], s[0]*dst[i][1] + s[1], s[2]}
			}
		}, false))
	})
}

func TestFloatingPointSumsHaveTheSameBitsEverywhereAndEveryTime(t *testing.T) {
	mpitest.Run(t, 5, func(t *testing.T, c *mpi.Comm) {
		random := rand.New(rand.NewPCG(uint64(c.Rank()), 2))
		src := make([]float32, 50_000)
		for i := range src {
			src[i] = float32(random.NormFloat64() * math.Pow(10, float64(random.IntN(9))))
		}
		everyMesh(t, c, func(t *testing.T, m *rma.Mesh) {
			var first []float32
			for _, n := range []int{len(src), 3, 700, len(src)} {
				team := check.Must(coll.NewTeam(m, 0, nil, coll.Scratch(16<<10+8*n)))
				sum := make([]float32, n)
				check.OK(t, coll.Allreduce(t.Context(), team, sum, src[:n], mpi.Sum), team.Close())
				if first == nil {
					first = slices.Clone(sum)
					check.OK(t, finish(mpi.Ibcast(c, first, 0)))
				}
				check.Equal(t, "sums", sum, first[:n])
			}
		})
	})
}

func TestOverlappingTeamsRunSideBySide(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		lists := [][]int{{0, 1, 2, 3}, {3, 1, 0, 2}, {2, 0}, {1, 3, 2}, {c.Rank()}, {c.Rank() | 1, c.Rank() &^ 1}}
		everyMesh(t, c, func(t *testing.T, m *rma.Mesh) {
			check.Go(t, 3*len(lists), func(id int) error {
				ranks := lists[id%len(lists)]
				if !slices.Contains(ranks, c.Rank()) {
					return nil
				}
				team := check.Must(coll.NewTeam(m, id, ranks))
				check.Equal(t, "rank and size", []int{ranks[team.Rank()], team.Size()}, []int{c.Rank(), len(ranks)})
				for round := range 30 {
					got, sum := make([]int, len(ranks)), []int{id + round}
					err := errors.Join(coll.Allgather(t.Context(), team, got, []int{c.Rank()}), coll.Allreduce(t.Context(), team, sum, sum, mpi.Sum))
					if err != nil {
						return err
					}
					check.Equal(t, "members and sum", append(got, sum...), append(slices.Clone(ranks), len(ranks)*(id+round)))
				}
				return team.Close()
			})()
		})
	})
}

func TestBlockingCallsDoNotAllocate(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		team, ctx := check.Must(coll.NewTeam(check.Must(rma.NewMesh(c)), 0, nil)), t.Context()
		dst, src := make(ints, 20_000), make(ints, 20_000)
		check.NoAllocs(t, "a round of all", func() {
			for _, k := range collectives {
				check.Must(0, k.blocking(ctx, team, dst[:len(dst)>>k.dst], src[:len(src)>>k.src], 1))
			}
			check.Must(0, team.Barrier(ctx))
		})
	})
}
