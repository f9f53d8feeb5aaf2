package rma_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

type tree struct {
	Name   string
	Counts map[string]int
	Next   *tree
}

// picky refuses to be decoded from an empty text.
type picky struct{ text string }

func (p picky) MarshalBinary() ([]byte, error) { return []byte(p.text), nil }

func (p *picky) UnmarshalBinary(data []byte) error {
	if p.text = string(data); p.text == "" {
		return errors.New("it is empty")
	}
	return nil
}

func awaitReady(t *testing.T, ready <-chan struct{}) {
	t.Helper()
	select {
	case <-ready:
	case <-time.After(20 * time.Second):
		t.Fatal("the select was not woken")
	}
}

func TestValuesSelectsAndErrors(t *testing.T) {
	everyLink(t, map[string]func(*testing.T, link){
		"a select gets messages of every length and then the sender's error": func(t *testing.T, l link) {
			lengths := []int{1, 0, 3, 5000, 20000, 1 << 19}
			s, r := l.sender(1), l.receiver(1)
			ready := r.Ready()
			msg, ok, err := r.TryRecv([]int32{7})
			check.Equal(t, "TryRecv before any Send", []any{msg, ok, err}, []any{[]int32{7}, false, nil})
			l.meet()
			wait := check.Go(t, 1, func(int) (err error) {
				for i, n := range lengths {
					err = errors.Join(err, s.Send(t.Context(), check.Sequence[int32](i, n)))
				}
				return errors.Join(err, s.CloseWithError(fmt.Errorf("the input: %w", fs.ErrNotExist)), s.Close())
			})
			for i, n := range lengths {
				awaitReady(t, ready)
				msg, ok, err = r.TryRecv(msg[:1])
				check.Equal(t, "TryRecv", []any{msg, ok, err}, []any{append([]int32{7}, check.Sequence[int32](i, n)...), true, nil})
				ready = r.Ready()
			}
			wait()
			var errs []error
			for _, err := range r.All(t.Context()) {
				errs = append(errs, err)
			}
			check.Is(t, errors.Join(errs...), fs.ErrNotExist, "the sender has failed: the input")
		},
		"an inbox names the rank of each message and error": func(t *testing.T, l link) {
			in, s := check.Must(rma.NewInbox[int32](l.mesh, 1, 1)), l.sender(1)
			check.OK(t, s.Send(t.Context(), []int32{4}), s.CloseWithError(io.EOF))
			awaitReady(t, in.Ready())
			msg, from, ok, err := in.TryRecv(nil)
			check.Equal(t, "TryRecv", []any{msg, from, ok, err}, []any{[]int32{4}, l.peer, true, nil})
			_, from, err = in.Recv(t.Context(), nil)
			check.Is(t, err, io.ErrUnexpectedEOF)
			check.Equal(t, "the rank that has failed", from, l.peer)
			_, _, ok, err = in.TryRecv(nil)
			check.Equal(t, "the end", !ok && err == io.EOF, true) //nolint:errorlint // io.EOF is never wrapped
		},
		"values arrive equal, and one that is refused ends nothing": func(t *testing.T, l link) {
			want := []*tree{{"a", map[string]int{"x": 1}, &tree{Name: "b"}}, nil, {Name: strings.Repeat("long", 50000)}, {}}
			s, r := check.Must(rma.NewValueSender[*tree](l.mesh, l.peer, 1)), check.Must(rma.NewValueReceiver[*tree](l.mesh, l.peer, 1))
			first, ok, err := r.TryRecv()
			check.Equal(t, "TryRecv before any Send", []any{first == nil, ok, err}, []any{true, false, nil})
			l.meet()
			check.Equal(t, "TrySend", check.Must(s.TrySend(want[0])), true)
			for _, v := range want[1:] {
				check.OK(t, s.Send(t.Context(), v))
			}
			check.OK(t, s.Close())
			awaitReady(t, r.Ready())
			first, ok, err = r.TryRecv()
			check.Equal(t, "TryRecv", []any{ok, err}, []any{true, nil})
			got := []*tree{first}
			for v, err := range r.All(t.Context()) {
				check.OK(t, err)
				got = append(got, v)
			}
			check.Equal(t, "values", got, want)
			check.Equal(t, "counts", []uint64{s.Stats().Messages, r.Stats().Messages}, []uint64{4, 4})
			check.OK(t, r.Close())
			check.Is(t, check.Err(r.Recv(t.Context())), mpi.ErrClosed)

			anys := check.Must(rma.NewValueSender[any](l.mesh, l.peer, 2))
			check.Is(t, anys.Send(t.Context(), tree{}), mpi.ErrInvalid, "cannot encode", "rma_test.tree")
			check.OK(t, anys.Send(t.Context(), "text"))
			check.Equal(t, "the next", check.Must(check.Must(rma.NewValueReceiver[any](l.mesh, l.peer, 2)).Recv(t.Context())), "text")
		},
		"an inbox of values goes on after one that it cannot decode": func(t *testing.T, l link) {
			in := check.Must(rma.NewValueInboxFrom[picky](l.mesh, 1, []int{l.peer}))
			s := check.Must(rma.NewValueSender[picky](l.mesh, l.peer, 1))
			check.OK(t, s.Send(t.Context(), picky{}), s.Send(t.Context(), picky{"good"}), s.CloseWithError(fs.ErrPermission))
			awaitReady(t, in.Ready())
			_, from, ok, err := in.TryRecv()
			check.Is(t, err, mpi.ErrType, "it is empty")
			got := []any{from, ok}
			for msg, err := range in.All(t.Context()) {
				got = append(got, msg.From, msg.Value.text, errors.Is(err, fs.ErrPermission))
			}
			check.Equal(t, "ranks, values and failures", got, []any{l.peer, false, l.peer, "good", false, l.peer, "", true})
		},
		"types that differ or cannot be sent are errors": func(t *testing.T, l link) {
			type job struct{ Run func() }
			check.Is(t, check.Err(rma.NewValueSender[job](l.mesh, l.peer, 1)), mpi.ErrInvalid, "field .Run")
			check.Is(t, check.Err(rma.NewValueInbox[job](l.mesh, 1, 1)), mpi.ErrInvalid, "field .Run")
			s := check.Must(rma.NewValueSender[struct{ Name string }](l.mesh, l.peer, 1))
			check.Is(t, check.Err(check.Must(rma.NewValueReceiver[tree](l.mesh, l.peer, 1)).Recv(t.Context())), mpi.ErrType, "values of rma_test.tree")
			l.meet()
			check.Equal(t, "the sender hears of it", l.eventually(func() bool {
				return errors.Is(s.Send(t.Context(), struct{ Name string }{}), mpi.ErrType)
			}), true)
			l.sender(2)
			check.Is(t, check.Err(check.Must(rma.NewValueReceiver[int32](l.mesh, l.peer, 2)).Recv(t.Context())), mpi.ErrType)
			var none *rma.ValueReceiver[tree]
			check.Is(t, check.Err(none.Recv(t.Context())), mpi.ErrInvalid, "nil")
		},
	})
}
