package mpi_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// eager and rendezvous are lengths of int32 messages on either side of every library's limit.
const eager, rendezvous = 4, 1 << 18

func TestMessagesOfEverySizeArriveWhole(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for tag, n := range []int{0, 1, 1023, 1024, 1025, 20000, rendezvous} {
			want := check.Sequence[int32](tag, n)
			if world.Rank() == 0 {
				check.OK(t, mpi.Send(world, want, 1, tag))
				continue
			}
			got := make([]int32, n+3)
			status := check.Must(mpi.Recv(t.Context(), world, got, mpi.AnySource, mpi.AnyTag))
			check.Equal(t, "status", status, mpi.Status{Source: 0, Tag: tag, Count: n})
			check.Equal(t, "payload", got, append(want, 0, 0, 0))
		}
	})
}

// roundTrip sends msg to this rank, and receives it into buf.
func roundTrip[T, U any](t *testing.T, c *mpi.Comm, msg []T, buf []U) (mpi.Status, error) {
	t.Helper()
	sent := check.Must(mpi.Isend(c, msg, c.Rank(), 0))
	status, err := mpi.Recv(t.Context(), c, buf, c.Rank(), 0)
	check.OK(t, check.Err(sent.Wait(t.Context())))
	return status, err
}

func TestElements(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		t.Run("nil and empty slices work", func(t *testing.T) {
			check.Equal(t, "count", check.Must(roundTrip(t, world, []int(nil), []int{})).Count, 0)
			check.Equal(t, "count", check.Must(roundTrip(t, world, []int{}, []int(nil))).Count, 0)
		})
		t.Run("padded structs arrive whole", func(t *testing.T) {
			type padded struct {
				A int8
				B float64
				C [3]int16
			}
			want, got := []padded{{1, 2.5, [3]int16{3, 4, 5}}, {6, 7.5, [3]int16{8, 9, 10}}}, make([]padded, 2)
			check.Equal(t, "count", check.Must(roundTrip(t, world, want, got)).Count, 2)
			check.Equal(t, "payload", got, want)
		})
		t.Run("an array inside a struct with pointers is a buffer", func(t *testing.T) {
			holder := &struct {
				name    *string
				out, in [2]int
			}{name: new(string), out: [2]int{1, 2}}
			check.Must(roundTrip(t, world, holder.out[:], holder.in[:]))
			check.Equal(t, "payload", holder.in, holder.out)
		})
		t.Run("a pointer is an error that names the field", func(t *testing.T) {
			bad := []struct{ Label string }{{}}
			check.Is(t, mpi.Send(world, bad, 0, 0), mpi.ErrInvalid, "Send", ".Label")
			check.Is(t, check.Err(mpi.Recv(t.Context(), world, bad, 0, 0)), mpi.ErrInvalid, ".Label")
			check.Is(t, check.Err(mpi.Isend(world, bad, 0, 0)), mpi.ErrInvalid, ".Label")
			check.Is(t, check.Err(mpi.Irecv(world, bad, 0, 0)), mpi.ErrInvalid, ".Label")
			check.Is(t, mpi.Bcast(world, bad, 0), mpi.ErrInvalid, ".Label")
			check.Is(t, mpi.Allreduce(world, bad, bad, nil), mpi.ErrInvalid, ".Label")
		})
		t.Run("RecvAppend keeps what the buffer held", func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			buf, _, err := mpi.RecvAppend(ctx, world, []int16{1}, 0, 0)
			check.Is(t, err, context.DeadlineExceeded, "RecvAppend")
			check.Must(mpi.Isend(world, []byte{9}, 0, 0))
			buf, _, err = mpi.RecvAppend(t.Context(), world, buf, 0, 0)
			check.Is(t, err, mpi.ErrType)
			for _, msg := range [][]int16{nil, {2, 3}} {
				check.Must(mpi.Isend(world, msg, 0, 0))
				buf, _, err = mpi.RecvAppend(t.Context(), world, buf, mpi.AnySource, mpi.AnyTag)
				check.OK(t, err)
			}
			check.Equal(t, "buffer", buf, []int16{1, 2, 3})
		})
		t.Run("a message of other elements is an error", func(t *testing.T) {
			check.Is(t, check.Err(roundTrip(t, world, make([]byte, 7), make([]int32, 2))), mpi.ErrType, "7 bytes")
		})
	})
}

func TestBadAddressesAreErrorsThatNameTheCause(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		buf := []int{0}
		err := mpi.Send(world, buf, 2, 0)
		check.Is(t, err, mpi.ErrInvalid, "rank 2 is outside 0 to 1")
		var e *mpi.Error
		if !errors.As(err, &e) {
			t.Fatalf("%T is not an *mpi.Error", err)
		}
		check.Equal(t, "fields", []any{e.Op, e.Rank, e.Peer}, []any{"Send", world.Rank(), 2})

		check.Is(t, mpi.Send(world, buf, mpi.AnySource, 0), mpi.ErrInvalid, "rank -1")
		check.Is(t, mpi.Send(world, buf, 0, mpi.AnyTag), mpi.ErrInvalid, "tag -1")
		check.Is(t, mpi.Send(world, buf, 0, 1<<32), mpi.ErrInvalid, "tag 4294967296")
		check.Is(t, check.Err(mpi.Isend(world, buf, 1<<32, 0)), mpi.ErrInvalid, "rank 4294967296")
		check.Is(t, check.Err(mpi.Recv(t.Context(), world, buf, mpi.Root, 0)), mpi.ErrInvalid, "rank -3")
		check.Is(t, check.Err(mpi.Irecv(world, buf, 0, -2)), mpi.ErrInvalid, "tag -2")
		for _, c := range []*mpi.Comm{nil, {}} {
			check.Is(t, mpi.Send(c, buf, 0, 0), mpi.ErrInvalid, "nil")
			check.Is(t, check.Err(mpi.Recv(t.Context(), c, buf, 0, 0)), mpi.ErrInvalid, "nil")
			check.Is(t, c.Barrier(), mpi.ErrInvalid, "nil")
			check.OK(t, c.Close())
		}
		check.Is(t, check.Err((*mpi.Request)(nil).Wait(t.Context())), mpi.ErrInvalid, "nil")
	})
}

// crowd posts receives that nothing matches, so that the next ones on c are matched in Go.
func crowd(t *testing.T, c *mpi.Comm) {
	for i := range 70 {
		r := check.Must(mpi.Irecv(c, []int{0}, c.Rank(), 32000+i))
		t.Cleanup(func() { check.OK(t, r.Cancel()) })
	}
}

// bothMatchers runs f on a communicator where MPI matches, and on one where Go does.
func bothMatchers(t *testing.T, ranks int, f func(t *testing.T, c *mpi.Comm)) {
	t.Helper()
	mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		t.Run("in MPI", func(t *testing.T) { f(t, world) })
		c := check.Must(world.Dup())
		crowd(t, c)
		t.Run("in Go", func(t *testing.T) { f(t, c) })
	})
}

func TestTruncationIsAnErrorAndTheNextMessageArrives(t *testing.T) {
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		for _, lengths := range [][2]int{{1, 0}, {eager, 2}, {3000, 1500}, {rendezvous, 0}, {rendezvous, 2}, {rendezvous, rendezvous - 1}} {
			n, room := lengths[0], lengths[1]
			for _, late := range []bool{false, true} {
				if c.Rank() == 0 {
					if late { // so that the receive has parked
						time.Sleep(10 * time.Millisecond)
					}
					check.OK(t, mpi.Send(c, check.Sequence[int32](1, n), 1, 5), mpi.Send(c, []int32{42}, 1, 5))
					continue
				}
				buf := make([]int32, n)
				check.Is(t, check.Err(mpi.Recv(t.Context(), c, buf[:room], 0, 5)), mpi.ErrTruncated, "Recv", "tag 5")
				check.Equal(t, "past the buffer", buf[room:], make([]int32, n-room))
				check.Must(mpi.Recv(t.Context(), c, buf[:1], 0, 5))
				check.Equal(t, "next message", buf[0], 42)
			}
		}
	})
}

func TestCancelledReceiveLosesNothing(t *testing.T) {
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		buf := []int{0}
		for _, source := range []int{1 - c.Rank(), mpi.AnySource} {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			check.Is(t, check.Err(mpi.Recv(ctx, c, buf, source, 1)), context.DeadlineExceeded, "Recv")
			cancel()
		}
		check.OK(t, c.Barrier())

		// Deadlines now race with the messages.
		const messages = 500
		for i := 0; i < messages && c.Rank() == 0; i++ {
			if i%2 == 0 {
				time.Sleep(time.Duration(i) * time.Microsecond)
			}
			check.OK(t, mpi.Send(c, []int{i}, 1, 1))
		}
		for i, try := 0, 0; i < messages && c.Rank() == 1; try++ {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(try%400)*time.Microsecond)
			_, err := mpi.Recv(ctx, c, buf, mpi.AnySource, 1)
			if cancel(); !errors.Is(err, context.DeadlineExceeded) {
				check.OK(t, err)
				check.Equal(t, "message", buf[0], i)
				i++
			}
		}
	})
}

func TestMessagesOfUnknownLengthReachGoroutinesOnceAndWhole(t *testing.T) {
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		const goroutines, each = 16, 20
		length := func(i int) int { return 1 + i*i%20000 }
		seen := make([]int, goroutines*each)
		check.Go(t, goroutines, func(g int) error {
			var buf []int32
			for i := g * each; i < (g+1)*each; i++ {
				if c.Rank() == 0 {
					seen[i]++
					if err := mpi.Send(c, check.Sequence[int32](i, length(i)), 1, 3); err != nil {
						return err
					}
					continue
				}
				msg, status, err := mpi.RecvAppend(t.Context(), c, buf[:0], 0, 3)
				if err != nil {
					return err
				}
				id := int(msg[0])
				seen[id]++
				check.Equal(t, "message", []any{msg, status}, []any{check.Sequence[int32](id, length(id)), mpi.Status{Tag: 3, Count: length(id)}})
				buf = msg
			}
			return nil
		})()
		for id, n := range seen {
			if n != 1 {
				t.Errorf("message %d came %d times", id, n)
			}
		}
	})
}

func TestSendAndRecvDoNotAllocate(t *testing.T) {
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		type point struct{ X, Y float32 }
		ctx, peer := t.Context(), 1-c.Rank()
		for _, n := range []int{1, 1 << 14} {
			buf := make([]point, n)
			check.NoAllocs(t, "a round trip", func() {
				if c.Rank() == 0 {
					check.Must(0, mpi.Send(c, buf, peer, 0))
				}
				check.Must(mpi.Recv(ctx, c, buf, peer, 0))
				if c.Rank() == 1 {
					check.Must(0, mpi.Send(c, buf, peer, 0))
				}
			})
		}
	})
}

func TestDroppedRequestKeepsItsBufferFromReuse(t *testing.T) {
	bothMatchers(t, 2, func(t *testing.T, c *mpi.Comm) {
		const n = 1000
		var fresh [][]int32
		if c.Rank() == 1 {
			check.Must(mpi.Irecv(c, make([]int32, n), 0, 0))
			for range 3 {
				runtime.GC()
				for range 500 {
					fresh = append(fresh, make([]int32, n))
				}
			}
		}
		check.OK(t, c.Barrier())
		if c.Rank() == 0 {
			check.OK(t, mpi.Send(c, check.Sequence[int32](1, n), 1, 0), mpi.Send(c, []int32{7}, 1, 0))
			return
		}
		next := []int32{0}
		check.Must(mpi.Recv(t.Context(), c, next, 0, 0))
		check.Equal(t, "the message after the dropped one", next[0], 7)
		runtime.GC()
		for _, buf := range fresh {
			if buf[0] != 0 {
				t.Fatal("the message landed in memory that had been reused")
			}
		}
	})
}
