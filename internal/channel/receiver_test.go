package channel_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
)

// stalling stops its sender in the middle of a message, since Send asks a context for its error between pieces.
type stalling struct {
	context.Context
	asked           int
	stalled, resume chan struct{}
}

func (c *stalling) Err() error {
	if c.asked++; c.asked == 3 {
		close(c.stalled)
		<-c.resume
	}
	return nil
}

func TestStalledSenderHoldsUpNothingAndLosesNothing(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		for id, ranks := range [][]int{{1}, {1, 2}} {
			long := check.Sequence[uint8](id, 5<<20)
			in, s := check.Must(j.ranks[0].NewInboxFrom(bytesLayout, id, ranks)), j.sender(1, 0, id)
			ctx := &stalling{Context: t.Context(), stalled: make(chan struct{}), resume: make(chan struct{})}
			resume := sync.OnceFunc(func() { close(ctx.resume) })
			defer resume()
			sent := check.Go(t, 1, func(int) error { return s.Send(ctx, long) })
			<-ctx.stalled
			for _, buf := range [][]byte{make([]byte, 0, len(long)), nil} {
				soon, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
				_, _, err := in.Recv(soon, buf)
				cancel()
				check.Is(t, err, context.DeadlineExceeded)
				clear(buf[:cap(buf)])
			}
			if len(ranks) > 1 {
				j.once(2, id, "healthy")
				check.Equal(t, "the other's message", check.Must(j.next(in)), "2:healthy")
			}
			resume()
			msg, from, err := in.Recv(t.Context(), []byte{7})
			check.Equal(t, "the stalled message", []any{bytes.Equal(msg, append([]byte{7}, long...)), from, err}, []any{true, 1, nil})
			sent()
		}
	})
}

func TestInboxHearsASenderThatHasLongBeenIdle(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		in := check.Must(j.ranks[0].NewInboxFrom(bytesLayout, 1, []int{0, 1, 2}))
		busy, idle := j.sender(0, 0, 1), j.sender(1, 0, 1)
		for round := range 5 {
			for range 10000 {
				check.OK(t, busy.Send(t.Context(), nil))
				_, _, err := in.Recv(t.Context(), nil)
				check.OK(t, err)
			}
			check.OK(t, idle.Send(t.Context(), fmt.Append(nil, round)))
			eventually(t, "the idle sender is heard beside the busy one", func() bool {
				check.OK(t, busy.Send(t.Context(), nil))
				return check.Must(j.next(in)) == fmt.Sprint("1:", round)
			})
			check.Equal(t, "the busy one's last", check.Must(j.next(in)), "0:")
		}
	})
}

// BenchmarkInbox times a message of one busy sender beside idle ones.
func BenchmarkInbox(b *testing.B) {
	for _, idle := range []int{0, 31, 310} {
		b.Run(fmt.Sprint(idle, " idle senders"), func(b *testing.B) {
			j := start(b, slices.Repeat([]int{0}, 2+idle)...)
			in, s := check.Must(j.ranks[0].NewInbox(bytesLayout, 1, 1+idle)), j.sender(1, 0, 1)
			for rank := range idle {
				j.sender(2+rank, 0, 1)
			}
			for buf := make([]byte, 8); b.Loop(); {
				check.Must(0, s.Send(context.Background(), buf))
				_, _, err := in.Recv(context.Background(), buf[:0])
				check.Must(0, err)
			}
		})
	}
}

// BenchmarkQueuedSenders times each of many senders that have closed before their inbox opens.
func BenchmarkQueuedSenders(b *testing.B) {
	for _, n := range []int{10000, 100000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			j := start(b, 0, 0)
			for b.Loop() {
				for range n {
					j.once(1, 1, "x")
				}
				j.drain(check.Must(j.ranks[0].NewInbox(bytesLayout, 1, n)))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/sender")
		})
	}
}
