package mpi_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestRequests(t *testing.T) {
	bothMatchers(t, 1, func(t *testing.T, c *mpi.Comm) {
		buf := []int{0}
		t.Run("ten goroutines get the same result", func(t *testing.T) {
			r := check.Must(mpi.Irecv(c, buf, mpi.AnySource, 4))
			wait := check.Go(t, 10, func(int) error {
				status, err := r.Wait(t.Context())
				check.Equal(t, "result", []any{status, buf[0]}, []any{mpi.Status{Tag: 4, Count: 1}, 9})
				return err
			})
			time.Sleep(10 * time.Millisecond)
			check.OK(t, mpi.Send(c, []int{9}, 0, 4))
			wait()
		})
		t.Run("a request outlives the context of a Wait, and works in select", func(t *testing.T) {
			r := check.Must(mpi.Irecv(c, buf, 0, 5))
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			check.Is(t, check.Err(r.Wait(ctx)), context.DeadlineExceeded)
			_, done, err := r.Test()
			check.Equal(t, "Test before", []any{done, err}, []any{false, nil})
			check.OK(t, mpi.Send(c, []int{10}, 0, 5))
			<-r.Done()
			status, done, err := r.Test()
			check.Equal(t, "Test after", []any{status.Count, done, err, buf[0]}, []any{1, true, nil, 10})
			check.OK(t, r.Cancel(), check.Err(r.Wait(ctx)))
		})
		t.Run("after Cancel the next receive gets the message", func(t *testing.T) {
			r := check.Must(mpi.Irecv(c, buf, 0, 6))
			check.OK(t, r.Cancel(), r.Cancel())
			check.Is(t, check.Err(r.Wait(t.Context())), context.Canceled)
			check.Must(mpi.Isend(c, []int{11}, 0, 6))
			check.Must(mpi.Recv(t.Context(), c, buf, 0, 6))
			check.Equal(t, "message", buf[0], 11)
		})
	})
}

func TestRequestAdvancesWhileNobodyWaits(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		sent := os.Getenv("SENT")
		buf := check.Sequence[int32](world.Rank(), rendezvous)
		if world.Rank() == 0 {
			r := check.Must(mpi.Issend(world, buf, 1, 0))
			check.Is(t, r.Cancel(), mpi.ErrInvalid, "cannot withdraw")
			check.OK(t, world.Barrier())
			check.Equal(t, "status", check.Must(r.Wait(t.Context())), mpi.Status{Count: rendezvous})
			check.OK(t, os.WriteFile(sent, nil, 0o600))
			return
		}
		check.OK(t, world.Barrier())
		r := check.Must(mpi.Irecv(world, buf, 0, 0))
		for check.Err(os.Stat(sent)) != nil { // no call to Weft, though the send needs this side to take part
			time.Sleep(time.Millisecond)
		}
		check.Must(r.Wait(t.Context()))
		check.Equal(t, "payload", buf, check.Sequence[int32](0, rendezvous))
	}, mpitest.Env("SENT="+filepath.Join(t.TempDir(), "sent")))
}

// A model of MPI's matching says which message each receive must get, as receives and messages come in a
// random order, and their number swings across the point where Go takes over.
func TestMatchingFollowsMPIsOrder(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		type receive struct {
			tag     int
			buf     []int
			request *mpi.Request
		}
		type message struct{ tag, id int }
		for seed := range uint64(16) {
			c, rng := check.Must(world.Dup()), rand.New(rand.NewPCG(seed, 0))
			tags := []int{12, 100}[seed%2] // few enough to ask MPI for each, or not
			if seed%4 >= 2 {
				check.Must(mpi.ToFortran(c)) // Go then matches only what it must
			}
			var receives []*receive
			var messages []message
			matched := func(r *receive, m message) {
				status := check.Must(r.request.Wait(t.Context()))
				if r.buf[0] != m.id || status.Tag != m.tag {
					t.Fatalf("seed %d: the receive for tag %d got message %d, want %d", seed, r.tag, r.buf[0], m.id)
				}
			}
			for id := range 2000 {
				receiving := []int{80, 20}[id/250%2] > rng.IntN(100)
				switch tag := rng.IntN(tags); {
				case len(receives) > 0 && rng.IntN(20) == 0:
					i := rng.IntN(len(receives))
					check.OK(t, receives[i].request.Cancel())
					check.Is(t, check.Err(receives[i].request.Wait(t.Context())), context.Canceled)
					receives = slices.Delete(receives, i, i+1)
				case receiving:
					r := &receive{tag: tag}
					if rng.IntN(12) == 0 {
						r.tag = mpi.AnyTag
					}
					if rng.IntN(10) == 0 {
						r.request = check.Must(mpi.IrecvAppend(c, &r.buf, -rng.IntN(2), r.tag))
					} else {
						r.buf = []int{-1}
						r.request = check.Must(mpi.Irecv(c, r.buf, -rng.IntN(2), r.tag))
					}
					if i := slices.IndexFunc(messages, func(m message) bool { return r.tag == mpi.AnyTag || r.tag == m.tag }); i >= 0 {
						matched(r, messages[i])
						messages = slices.Delete(messages, i, i+1)
					} else {
						receives = append(receives, r)
					}
				default:
					check.Must(mpi.Isend(c, []int{id}, 0, tag))
					if i := slices.IndexFunc(receives, func(r *receive) bool { return r.tag == mpi.AnyTag || r.tag == tag }); i >= 0 {
						matched(receives[i], message{tag, id})
						receives = slices.Delete(receives, i, i+1)
					} else {
						messages = append(messages, message{tag, id})
					}
				}
			}
			for _, m := range messages {
				r := &receive{tag: m.tag, buf: []int{-1}}
				r.request = check.Must(mpi.Irecv(c, r.buf, 0, m.tag))
				matched(r, m)
			}
			for _, r := range receives {
				check.OK(t, r.request.Cancel())
			}
			check.OK(t, c.Close())
		}
	})
}

func TestTwentyThousandWaitersTakeFewThreads(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		const waiters = 20000
		if world.Rank() == 1 {
			check.Must(mpi.Recv(t.Context(), world, []int{}, 0, 0))
			for tag := waiters - 1; tag >= 0; tag-- {
				check.OK(t, mpi.Send(world, []int{tag}, 0, tag))
			}
			return
		}
		before, started := check.Threads(), make(chan struct{}, waiters)
		wait := check.Go(t, waiters, func(tag int) error {
			buf := []int{-1}
			started <- struct{}{}
			_, err := mpi.Recv(t.Context(), world, buf, 1, tag)
			if buf[0] != tag {
				t.Errorf("tag %d got %d", tag, buf[0])
			}
			return err
		})
		for range waiters {
			<-started
		}
		check.OK(t, mpi.Send(world, []int{}, 1, 0))
		wait()
		if more := check.Threads() - before; more > 16 {
			t.Errorf("the waiters took %d more threads, want at most 16", more)
		}
	})
}

func TestErrorsKeepTheCauseOfAContextAndTheClassOfTheLibrary(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		cause, r := errors.New("the user is waiting"), check.Must(mpi.Irecv(c, []int{}, 0, 1))
		for _, wait := range []func(context.Context) error{
			func(ctx context.Context) error { return check.Err(mpi.Recv(ctx, c, []int{}, 0, 0)) },
			func(ctx context.Context) error { return check.Err(mpi.Probe[int](ctx, c, 0, 0)) },
			func(ctx context.Context) error { return mpi.WaitAll(ctx, r, r) },
		} {
			ctx, cancel := context.WithTimeoutCause(t.Context(), 5*time.Millisecond, cause)
			for range 2 { // while it waits, and then before it begins
				err := wait(ctx)
				check.Is(t, err, cause, "the user is waiting")
				check.Equal(t, "a timeout", errors.Is(err, context.DeadlineExceeded) && os.IsTimeout(err), true)
			}
			cancel()
		}
		class := func(err error) (name string) {
			if failure := new(mpi.Error); errors.As(err, &failure) && !os.IsTimeout(err) {
				return failure.Class()
			}
			return "no such error"
		}
		check.OK(t, mpi.Send(c, []int{1}, 0, 1))
		check.Equal(t, "the classes", []string{class(check.Err(r.Wait(t.Context()))), class(mpi.Send(c, []int{}, 1, 0))}, []string{"MPI_ERR_TRUNCATE", ""})
	})
}
