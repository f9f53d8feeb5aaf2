package channel_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/fault"
)

var errOwn = errors.New("the program's own")

func TestReceiverDrainsAFullChannelAndThenGetsTheSendersError(t *testing.T) {
	long := strings.Repeat("é", 400000)
	cases := []struct {
		sent, cause error
		text        string
	}{
		{fmt.Errorf("step 3: %w", errOwn), errOwn, "the sender has failed: step 3: the program's own"},
		{check.Err(os.Open("/no/such/input")), fs.ErrNotExist, "/no/such/input"},
		{context.Canceled, context.Canceled, "context canceled"},
		{fault.Wrap("Put", 2, fault.ErrBounds), fault.ErrBounds, "Put (peer 2)"},
		{io.EOF, io.ErrUnexpectedEOF, "failed: EOF"},
		{errors.Join(fmt.Errorf("header: %w", io.EOF), errOwn), errOwn, "header: EOF"},
		{errors.New(""), nil, "the sender has failed"},
		{errors.Join(errors.New(long), errOwn), errOwn, long},
		{fmt.Errorf("%s%s: %w", long, long, errOwn), errOwn, "é... (551443 more bytes)"},
	}
	everyRoute(t, func(t *testing.T, j *job) {
		for id, c := range cases {
			for from := range 2 {
				r, s, count := j.receiver(from, 0, id), j.sender(from, 0, id), 0
				for ; check.Must(s.TrySend(make([]byte, 500))); count++ { //nolint:revive // the loop fills the ring
				}
				check.OK(t, s.CloseWithError(c.sent), s.CloseWithError(errors.New("a later one")))
				s.Close()
				for range count {
					check.Must(j.next(r))
				}
				for _, err := range []error{check.Err(j.next(r)), check.Err(j.try(r, r.Ready())), r.RecvFunc(t.Context(), 1, nil)} {
					check.Is(t, err, c.cause, c.text, fmt.Sprintf("(peer %d)", from))
					check.Equal(t, "it passes for the clean end", errors.Is(err, io.EOF), false)
				}
			}
		}
	})
}

func TestSendersErrorWaitsForAnInboxThatOpensLater(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		for from, cause := range []error{errOwn, errOwn, nil} {
			s := j.sender(from, 0, 1)
			check.OK(t, s.Send(t.Context(), []byte("part")), s.CloseWithError(cause))
		}
		check.OK(t, j.ranks[1].Close())
		in := check.Must(j.ranks[0].NewInbox(bytesLayout, 1, 3))
		var got [3][]string
		for range 5 {
			msg, from, err := recvBySelect(t.Context(), in, nil)
			got[from] = append(got[from], fmt.Sprint(string(msg), errors.Is(err, errOwn)))
		}
		check.Equal(t, "by rank", got, [3][]string{{"partfalse", "true"}, {"partfalse", "true"}, {"partfalse"}})
		check.Is(t, check.Err(j.next(in)), io.EOF)
	})
}

func TestClosingWithAnErrorWithdrawsASendInProgress(t *testing.T) {
	everyRoute(t, func(t *testing.T, j *job) {
		r, s := j.receiver(1, 0, 1), j.sender(1, 0, 1)
		sent := check.Blocks(t, func() error { return s.Send(t.Context(), make([]byte, 4<<20)) })
		check.OK(t, s.CloseWithError(errOwn))
		check.Is(t, sent(), fault.ErrClosed)
		check.Is(t, check.Err(j.try(r, r.Ready())), errOwn)
	})
}
