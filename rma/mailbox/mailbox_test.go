package mailbox_test

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/mailbox"
)

// inOrder has each of two goroutines on every rank post n values to every rank, and checks that each one's come in order.
func inOrder[T any](t *testing.T, mesh *rma.Mesh, n int, value func(stream, i int) T, streamOf func(T) int) {
	t.Helper()
	next := make([]int, 2*mesh.Size())
	box := check.Must(mailbox.New(mesh, 1, func(_ *mailbox.Outbox[T], from int, v T) {
		stream := streamOf(v)
		if stream/2 != from || !reflect.DeepEqual(v, value(stream, next[stream])) {
			t.Errorf("rank %d has sent %.50v as value %d", from, v, next[stream])
		}
		next[stream]++
	}))
	check.Go(t, 2, func(goroutine int) (err error) {
		for i := 0; i < n*mesh.Size() && err == nil; i++ {
			err = box.Post(t.Context(), i%mesh.Size(), value(2*mesh.Rank()+goroutine, i/mesh.Size()))
		}
		return err
	})()
	check.OK(t, box.Quiesce(t.Context()), box.Close())
	check.Equal(t, "values of each goroutine", next, slices.Repeat([]int{n}, len(next)))
}

func TestValuesOfAnyTypeArriveOnceAndInOrder(t *testing.T) {
	type record struct {
		Stream int
		Words  []string
	}
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		mesh := check.Must(rma.NewMesh(world))
		inOrder(t, mesh, 6000, func(stream, i int) [7]int16 { return [7]int16{int16(stream), int16(i)} }, func(v [7]int16) int { return int(v[0]) })
		inOrder(t, mesh, 40, func(stream, i int) string { return fmt.Sprint(stream, strings.Repeat("x", i*i*i)) }, func(v string) int { return int(v[0] - '0') })
		inOrder(t, mesh, 1000, func(stream, i int) record { return record{stream, []string{fmt.Sprint(i)}} }, func(v record) int { return v.Stream })
	})
}

func TestALoneValueArrivesAndHandlersPostToAnyDepth(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		mesh, peer, arrived := check.Must(rma.NewMesh(world)), 1-world.Rank(), make(chan struct{})
		lone := check.Must(mailbox.New(mesh, 1, func(*mailbox.Outbox[struct{}], int, struct{}) { close(arrived) }))
		check.OK(t, lone.Post(t.Context(), peer, struct{}{}))
		<-arrived

		const doublings, chain = 18, 2000 // the first overflows every queue
		handled := 0
		box := check.Must(mailbox.New(mesh, 2, func(out *mailbox.Outbox[int], from, depth int) {
			if handled++; depth > 0 && depth <= doublings {
				check.Must(0, out.Post(from, depth-1))
			}
			if depth > 0 {
				check.Must(0, out.Post(from, depth-1))
			}
		}))
		check.OK(t, box.Post(t.Context(), peer, doublings+chain), box.Quiesce(t.Context()))
		check.Equal(t, "handled", handled, chain+2<<doublings-1)
	})
}

func TestAFailureOnOneRankFailsQuiesceOnAll(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		ctx, mesh := t.Context(), check.Must(rma.NewMesh(world))
		for id, fail := range []func(){func() { panic("out of cheese") }, runtime.Goexit} {
			box := check.Must(mailbox.New(mesh, id, func(*mailbox.Outbox[int], int, int) { fail() }))
			for i := 0; i < 100_000 && world.Rank() != 1; i++ { // more than its credit
				check.OK(t, box.Post(ctx, 1, i))
			}
			check.Is(t, box.Quiesce(ctx), nil, "the handler on rank 1 has panicked", []string{"out of cheese", "Goexit"}[id], "mailbox_test.go")
			check.Is(t, box.Post(ctx, 0, 0), nil, "has panicked")
			check.OK(t, box.Close(), box.Close())
			check.Is(t, box.Post(ctx, 0, 0), mpi.ErrClosed)
			check.Is(t, box.Quiesce(ctx), mpi.ErrClosed)
		}

		if world.Rank() == 0 {
			box := check.Must(mailbox.New(mesh, 2, func(*mailbox.Outbox[float64], int, float64) {}))
			check.OK(t, box.Post(ctx, 1, 1))
			check.Is(t, box.Quiesce(ctx), mpi.ErrType, "has another type") // either rank may notice first
		} else {
			box := check.Must(mailbox.New(mesh, 2, func(*mailbox.Outbox[int], int, int) { t.Error("a float64 has been handled as an int") }))
			check.Is(t, box.Quiesce(ctx), mpi.ErrType, "has another type")
		}
	})
}

func TestNobodyWaitsForARankThatHasClosedOrGivenUp(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		ctx, mesh, ignore := t.Context(), check.Must(rma.NewMesh(world)), func(*mailbox.Outbox[int], int, int) {}
		closed, abandoned := check.Must(mailbox.New(mesh, 1, ignore)), check.Must(mailbox.New(mesh, 2, ignore))
		if world.Rank() == 1 {
			ended, cancel := context.WithCancel(ctx)
			cancel()
			check.OK(t, closed.Close())
			check.Is(t, abandoned.Quiesce(ended), context.Canceled)
			check.OK(t, world.Barrier(), mesh.Close())
			check.Is(t, abandoned.Quiesce(ctx), nil)
			return
		}
		var err error
		for err == nil {
			err = closed.Post(ctx, 1, 0)
		}
		check.Is(t, err, rma.ErrPeerClosed)
		check.Is(t, closed.Quiesce(ctx), rma.ErrPeerClosed)
		check.Is(t, abandoned.Quiesce(ctx), context.Canceled)
		check.OK(t, world.Barrier())

		check.Is(t, closed.Post(ctx, 2, 0), mpi.ErrInvalid, "rank 2 is outside")
		check.Is(t, check.Err(mailbox.New(mesh, 2, ignore)), rma.ErrInUse)
		check.Is(t, check.Err(mailbox.New(nil, 3, ignore)), mpi.ErrInvalid, "nil")
		check.Is(t, check.Err(mailbox.New[int](mesh, 3, nil)), mpi.ErrInvalid, "nil")
		check.Is(t, check.Err(mailbox.New(mesh, 3, func(*mailbox.Outbox[func()], int, func()) {})), mpi.ErrInvalid, "func()")
		check.Is(t, (*mailbox.Box[int])(nil).Post(ctx, 0, 0), mpi.ErrInvalid, "nil")
	})
}

// handledOfABatch returns how many values of one batch are handled, if the first ends the box.
func handledOfABatch[T any](t *testing.T, mesh *rma.Mesh, closing bool) (handled int) {
	t.Helper()
	var v T
	ctx, end := context.WithCancel(t.Context())
	defer end()
	box := check.Must(mailbox.New(mesh, 1, func(out *mailbox.Outbox[T], _ int, _ T) {
		handled++
		end()
		for out.Post(0, v) == nil {
			runtime.Gosched()
		}
	}, mailbox.FlushAfter(time.Hour)))
	for range 100 {
		check.OK(t, box.Post(ctx, 0, v))
	}
	if closing {
		context.AfterFunc(ctx, func() { _ = box.Close() })
		check.Is(t, box.Quiesce(t.Context()), mpi.ErrClosed)
	} else {
		check.Is(t, box.Quiesce(ctx), context.Canceled)
	}
	check.OK(t, box.Close())
	return handled
}

func TestABoxThatHasEndedDropsTheRestOfItsBatch(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		for _, closing := range []bool{false, true} {
			check.Equal(t, "numbers", handledOfABatch[int](t, check.Must(rma.NewMesh(world)), closing), 1)
			check.Equal(t, "strings", handledOfABatch[string](t, check.Must(rma.NewMesh(world)), closing), 1)
		}
	})
}
