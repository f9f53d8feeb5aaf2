package channel_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/check"
)

// Programs that send before they receive depend on these numbers.
func TestHowMuchCanBeSentAhead(t *testing.T) {
	for _, c := range []struct{ open, size, messages int }{{0, 8, 2700}, {0, 8192, 35}, {64, 1024, 34}, {1024, 256, 27}, {1024, 720, 27}} {
		j := start(t, 0, 0, 1)
		for id := range c.open {
			j.sender(0, 0, 10+id)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		for to := range j.ranks {
			s := j.sender(0, to, 1)
			for range c.messages {
				check.OK(t, s.Send(ctx, make([]byte, c.size)))
			}
			s.Close()
		}
		cancel()
	}
}

// sendAtRandom opens a sender to rank 0, and returns the messages that it has accepted.
func (j *job) sendAtRandom(rng *rand.Rand, from, id int, data []byte) (sent [][]byte) {
	var lim channel.Limits
	if n := 1 + rng.IntN(3000); rng.IntN(3) == 0 {
		lim.Buffer = &n
	}
	if n := 1 + rng.IntN(20); rng.IntN(3) == 0 {
		lim.Depth = &n
	}
	s := check.Must(j.ranks[from].NewSender(bytesLayout, 0, id, lim))
	defer s.Close()
	for range rng.IntN(20) {
		msg, ok := data[rng.IntN(1000):][:rng.IntN(1<<rng.IntN(21))], true
		send := s.Send
		if rng.IntN(2) == 0 {
			send = func(ctx context.Context, msg []byte) error { return sendInPlace(ctx, s, msg) }
		}
		switch rng.IntN(8) {
		case 0:
			ok, _ = s.TrySend(msg) // which refuses what can never fit
		case 1:
			ctx, cancel := context.WithTimeout(j.Context(), time.Duration(rng.IntN(300))*time.Microsecond)
			ok = send(ctx, msg) == nil
			cancel()
		default:
			check.Must(0, send(j.Context(), msg))
		}
		if ok {
			sent = append(sent, msg)
		}
	}
	return sent
}

func TestInboxGetsJustWhatWasAcceptedOnAllRoutesAtOnce(t *testing.T) {
	j, data := start(t, 0, 0, 1, 0, 2), make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	for seed := range check.Seeds(20) {
		rng, ranks := rand.New(rand.NewPCG(uint64(seed), 0)), 1+seed%5
		var sent, got [5][][]byte
		wait := check.Go(t, ranks, func(i int) error {
			from, own := (seed/5+i)%5, rand.New(rand.NewPCG(uint64(seed), uint64(1+i)))
			sent[from] = append(j.sendAtRandom(own, from, seed, data), j.sendAtRandom(own, from, seed, data)...)
			return nil
		})
		in, buf := check.Must(j.ranks[0].NewInbox(bytesLayout, seed, 2*ranks)), make([]byte, 0, 1<<rng.IntN(22))
		for ended := false; !ended; {
			ctx, cancel := t.Context(), func() {}
			if rng.IntN(3) == 0 {
				ctx, cancel = context.WithTimeout(ctx, time.Duration(rng.IntN(200))*time.Microsecond)
			}
			recv := in.Recv
			switch rng.IntN(3) {
			case 0:
				recv = func(ctx context.Context, buf []byte) ([]byte, int, error) { return recvInPlace(ctx, in, buf) }
			case 1:
				recv = func(ctx context.Context, buf []byte) ([]byte, int, error) { return recvBySelect(ctx, in, buf) }
			}
			msg, from, err := recv(ctx, buf)
			if cancel(); err == nil {
				got[from] = append(got[from], bytes.Clone(msg))
			} else if ended = errors.Is(err, io.EOF); !ended {
				check.Is(t, err, context.DeadlineExceeded)
			}
		}
		in.Close()
		wait()
		for from := range sent {
			if !slices.EqualFunc(got[from], sent[from], bytes.Equal) {
				t.Fatalf("seed %d: the %d messages from rank %d differ from the %d that it sent", seed, len(got[from]), from, len(sent[from]))
			}
		}
	}
}
