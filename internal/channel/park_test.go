package channel_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/check"
)

// grown returns a channel to rank 0 that holds one message at a time, and whose ends have reached its full circle.
func (j *job) grown(r *channel.Receiver, id int) *channel.Sender {
	depth := 1
	s := check.Must(j.ranks[1].NewSender(bytesLayout, 0, id, channel.Limits{Depth: &depth}))
	for range 10 {
		check.OK(j, s.Send(j.Context(), make([]byte, 100)))
		check.Must(j.next(r))
	}
	return s
}

func TestParkedEndsFindWhatTheyWereNotWokenFor(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only amd64 has a fence to leave out")
	}
	j := start(t, 0, 0)
	r := j.receiver(1, 0, 1)
	s := j.grown(r, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()

	received := check.Go(t, 1, func(int) error { return check.Err(j.next(r)) })
	eventually(t, "the receiver parks", s.Parked)
	s.SendUnnoticed([]byte("first"))
	received()

	check.OK(t, s.Send(ctx, []byte("skipped")))
	sent := check.Go(t, 1, func(int) error { return s.Send(ctx, []byte("last")) })
	eventually(t, "the sender parks", s.Parked)
	r.SkipUnnoticed()
	sent()
	check.Equal(t, "the message after the one skipped", check.Must(j.next(r)), "1:last")
}

func TestFencesStayWhereAWaiterHasNoTimer(t *testing.T) {
	j := start(t, 0, 0)
	inbox := check.Must(j.ranks[0].NewInbox(bytesLayout, 1, 1))
	check.Equal(t, "a channel to an inbox is unfenced", j.grown(inbox, 1).Unfenced(), false)
}

func TestEndsThatKeepParkingLoseNothing(t *testing.T) {
	const pairs, messages = 8, 2000
	j := start(t, 0, 0)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var senders [pairs]*channel.Sender
	var receivers [pairs]*channel.Receiver
	for id := range pairs {
		receivers[id] = j.receiver(1, 0, id)
		senders[id] = j.grown(receivers[id], id)
	}
	check.Go(t, 2*pairs, func(i int) (err error) {
		for n, msg := 0, make([]byte, 1); n < messages && err == nil; n++ {
			if i < pairs {
				msg[0] = byte(n)
				err = senders[i].Quick(ctx, unsafe.Pointer(&msg[0]), 1, true)
				continue
			}
			if receivers[i-pairs].Quick(msg[:0]) < 0 {
				msg, _, err = receivers[i-pairs].Recv(ctx, msg[:0])
			}
			if err == nil && msg[0] != byte(n) {
				err = errors.New("a message is out of order")
			}
		}
		return err
	})()
}
