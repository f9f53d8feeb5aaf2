package rma_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

// record identifies a message, whose elements count up from its Serial.
type record struct{ Serial, Length int }

// dice makes the random choices of one end.
type dice struct{ *rand.Rand }

func (d dice) length() int { return 1 + d.IntN([]int{3, 60, 3000, 20000, 400000}[d.IntN(41)/10]) }

// context returns one that is live, has ended, or is about to.
func (d dice) context(parent context.Context) (context.Context, context.CancelFunc) {
	if d.IntN(3) > 0 {
		return context.WithCancel(parent)
	}
	return context.WithTimeout(parent, time.Duration(d.IntN(300)-30)*time.Microsecond)
}

// dawdle sometimes pauses for long enough that the other end parks.
func (d dice) dawdle() {
	if d.IntN(25) == 0 {
		time.Sleep(time.Millisecond)
	}
}

// maybeClose sometimes closes an end from another goroutine, at a random moment.
func (d dice) maybeClose(end io.Closer) {
	if d.IntN(5) == 0 {
		time.AfterFunc(time.Duration(d.IntN(5000))*time.Microsecond, func() { check.Must(0, end.Close()) })
	}
}

// sendAtRandom returns the plain queue: the messages that were accepted, in order.
func sendAtRandom(ctx context.Context, d dice, s *rma.Sender[int32]) (queue []record, err error) {
	d.maybeClose(s)
	for serial := range d.IntN(120) {
		d.dawdle()
		r, sent := record{serial << 20, d.length()}, true
		if msg := check.Sequence[int32](r.Serial, r.Length); d.IntN(4) == 0 && r.Length <= 1<<18 {
			sent, err = s.TrySend(msg)
		} else {
			ctx, cancel := d.context(ctx)
			err = s.Send(ctx, msg)
			cancel()
		}
		switch {
		case err == nil && sent:
			queue = append(queue, r)
		case errors.Is(err, mpi.ErrClosed), errors.Is(err, rma.ErrPeerClosed):
			return queue, s.Close()
		case err != nil && !errors.Is(err, context.DeadlineExceeded):
			return nil, err
		}
	}
	return queue, s.Close()
}

// receiveAtRandom returns the messages that came, and whether it read to the end.
func receiveAtRandom(ctx context.Context, d dice, r *rma.Receiver[int32]) (got []record, toEnd bool, err error) {
	// A receiver that closed before it met its sender would leave that sender to the next receiver.
	for buf := []int32(nil); ; d.dawdle() {
		if d.IntN(10) == 0 {
			buf = make([]int32, d.IntN(5))
		}
		ctx, cancel := d.context(ctx)
		buf, err = r.Recv(ctx, buf[:0])
		switch cancel(); {
		case errors.Is(err, io.EOF), errors.Is(err, mpi.ErrClosed):
			return got, errors.Is(err, io.EOF), r.Close()
		case errors.Is(err, context.DeadlineExceeded):
		case err != nil:
			return nil, false, err
		case !slices.Equal(buf, check.Sequence[int32](int(buf[0]), len(buf))):
			return nil, false, fmt.Errorf("message %d is damaged", len(got))
		default:
			if got = append(got, record{int(buf[0]), len(buf)}); len(got) == 1 {
				d.maybeClose(r)
			}
		}
	}
}

func TestChannelsBehaveAsAPlainQueue(t *testing.T) {
	const lanes, rounds = 4, 25
	everyLink(t, map[string]func(*testing.T, link){"seeded": func(t *testing.T, l link) {
		check.Go(t, lanes, func(id int) error {
			for round := range rounds { // on the same id
				seed := uint64((l.world.Rank()*lanes+id)*rounds + round)
				sending, receiving := dice{rand.New(rand.NewPCG(seed, 1))}, dice{rand.New(rand.NewPCG(seed, 2))}
				options := []rma.ChanOption{rma.Depth(1 + sending.IntN(1<<sending.IntN(8))), rma.Buffer(1 + sending.IntN(1<<(8+sending.IntN(12))))}
				s := l.sender(id, options[sending.IntN(2):1+sending.IntN(2)]...)

				var queue []record
				sent := check.Go(t, 1, func(int) (err error) {
					queue, err = sendAtRandom(t.Context(), sending, s)
					return err
				})
				got, toEnd, err := receiveAtRandom(t.Context(), receiving, l.receiver(id))
				if sent(); err != nil {
					return fmt.Errorf("seed %d: %w", seed, err)
				}

				want := make([]record, 120)
				check.Must(mpi.Isend(l.world, queue, l.peer, 1+id))
				want = want[:check.Must(mpi.Recv(t.Context(), l.world, want, l.peer, 1+id)).Count]
				if !toEnd {
					want = want[:min(len(got), len(want))]
				}
				check.Equal(t, fmt.Sprint("messages of seed ", seed), got, want)
			}
			return nil
		})()
	}})
}
