package channel_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/bootstrap/local"
	"github.com/weft-hpc/weft/internal/channel"
	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
)

// job is the meshes of all ranks, in one process.
type job struct {
	testing.TB
	ranks   []*channel.Mesh
	network *local.Network
}

type noService struct{}

func (noService) Control(int, []byte) {}
func (noService) Departed(int, error) {}
func (noService) Close()              {}

var bytesLayout = check.Must(layout.Of[byte]())

// start makes a job with a rank on each of the given hosts.
func start(t testing.TB, hosts ...int) *job {
	j := &job{t, make([]*channel.Mesh, len(hosts)), new(local.Network)}
	check.OK(t, local.Run(hosts, func(g bootstrap.Group) (err error) {
		j.ranks[g.Rank()], err = channel.NewMesh(g, j.network, func(*channel.Mesh) channel.Service { return noService{} })
		return err
	}))
	t.Cleanup(func() {
		for _, m := range j.ranks {
			check.OK(t, m.Close())
		}
	})
	return j
}

// everyRoute runs f with three ranks on one host, and with three on different hosts.
func everyRoute(t *testing.T, f func(*testing.T, *job)) {
	t.Run("shared", func(t *testing.T) { f(t, start(t, 0, 0, 0)) })
	t.Run("network", func(t *testing.T) { f(t, start(t, 0, 1, 2)) })
}

func (j *job) sender(from, to, id int) *channel.Sender {
	return check.Must(j.ranks[from].NewSender(bytesLayout, to, id, channel.Limits{}))
}

func (j *job) receiver(from, to, id int) *channel.Receiver {
	return check.Must(j.ranks[to].NewReceiver(bytesLayout, from, id))
}

// once sends one message to rank 0, on a channel of its own.
func (j *job) once(from, id int, text string) {
	s := j.sender(from, 0, id)
	check.OK(j, s.Send(j.Context(), []byte(text)))
	s.Close()
}

// next returns the next message, as "rank:text".
func (j *job) next(r *channel.Receiver) (string, error) {
	ctx, cancel := context.WithTimeout(j.Context(), 20*time.Second)
	defer cancel()
	msg, from, err := r.Recv(ctx, nil)
	return fmt.Sprint(from, ":", string(msg)), err
}

// drain returns the messages until io.EOF, and closes r.
func (j *job) drain(r *channel.Receiver) (all []string) {
	j.Helper()
	defer r.Close()
	for {
		msg, err := j.next(r)
		if errors.Is(err, io.EOF) {
			return all
		}
		check.OK(j, err)
		all = append(all, msg)
	}
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !cond(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until ", what)
		}
	}
}
