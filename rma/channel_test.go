package rma_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/rma"
)

// link is a mesh and a peer, to which this rank both sends and receives.
type link struct {
	world *mpi.Comm
	mesh  *rma.Mesh
	peer  int
	way
}

func newLink(t *testing.T, world *mpi.Comm, w way) link {
	return link{world, w.open(t, world), world.Size() - 1 - world.Rank(), w}
}

func (l link) sender(id int, opts ...rma.ChanOption) *rma.Sender[int32] {
	return check.Must(rma.NewSender[int32](l.mesh, l.peer, id, opts...))
}

func (l link) receiver(id int) *rma.Receiver[int32] {
	return check.Must(rma.NewReceiver[int32](l.mesh, l.peer, id))
}

// meet waits for the peer without holding a thread.
func (l link) meet() {
	check.Must(mpi.Isend(l.world, []int{}, l.peer, 0))
	check.Must(mpi.Recv(context.Background(), l.world, []int{}, l.peer, 0))
}

// everyLink runs each case on a new mesh: between two ranks in every way, and from a rank to itself, where the race
// detector sees the rings.
func everyLink(t *testing.T, cases map[string]func(t *testing.T, l link)) {
	t.Helper()
	for _, ranks := range []int{2, 1} {
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			everyWay(t, world, func(t *testing.T, w way) {
				for _, name := range slices.Sorted(maps.Keys(cases)) {
					t.Run(name, func(t *testing.T) {
						l := newLink(t, world, w)
						cases[name](t, l)
						l.meet()
						check.OK(t, l.mesh.Close())
					})
				}
			})
		})
	}
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// drain returns the first element of each message until io.EOF.
func drain(t *testing.T, r *rma.Receiver[int32]) (firsts []int32) {
	t.Helper()
	for msg, err := range r.All(t.Context()) {
		check.OK(t, err)
		firsts = append(firsts, msg[0])
	}
	return firsts
}

func TestChannels(t *testing.T) {
	everyLink(t, map[string]func(*testing.T, link){
		"messages keep their boundaries at every length": func(t *testing.T, l link) {
			lengths := []int{0, 1, 2, 3, 0, 2031, 2032, 2033, 8191, 8192, 8193, 1 << 18, 3<<20 + 1}
			s, r := l.sender(1), l.receiver(1)
			wait := check.Go(t, 1, func(int) (err error) {
				for i, n := range lengths {
					err = errors.Join(err, s.Send(t.Context(), check.Sequence[int32](i, n)))
				}
				return errors.Join(err, s.Close())
			})
			for i, n := range lengths {
				check.Equal(t, "message", check.Must(r.Recv(t.Context(), []int32{int32(i - 1)})), check.Sequence[int32](i-1, n+1))
			}
			for range 2 {
				buf, err := r.Recv(t.Context(), []int32{5})
				check.Equal(t, "at the end", []any{buf, err == io.EOF}, []any{[]int32{5}, true}) //nolint:errorlint // never wrapped
			}
			wait()
		},
		"messages are written and read in place": func(t *testing.T, l link) {
			s, in := check.Must(rma.NewSender[float64](l.mesh, l.peer, 1)), check.Must(rma.NewInbox[float64](l.mesh, 1, 1))
			lengths := []int{0, 1, 1, 100, 100, 3000, 1 << 17}
			wait := check.Go(t, 1, func(int) (err error) {
				for i, n := range lengths {
					err = errors.Join(err, s.SendFunc(t.Context(), n, func(msg []float64) error {
						copy(msg, check.Sequence[float64](i, n))
						return nil
					}))
				}
				return errors.Join(err, s.Close())
			})
			for i, n := range lengths {
				check.OK(t, in.RecvFunc(t.Context(), func(msg []float64, from int) error {
					check.Equal(t, "message", rma.Message[float64]{Data: msg, From: from}, rma.Message[float64]{Data: check.Sequence[float64](i, n), From: l.peer})
					check.Equal(t, "misalignment", reflect.ValueOf(msg).Pointer()%8, 0)
					return nil
				}))
			}
			check.Is(t, in.RecvFunc(t.Context(), func([]float64, int) error { return nil }), io.EOF)
			wait()
		},
		"calls in place check their arguments, and allocate nothing": func(t *testing.T, l link) {
			s, r := check.Must(rma.NewSender[int32](l.mesh, l.world.Rank(), 1)), check.Must(rma.NewReceiver[int32](l.mesh, l.world.Rank(), 1))
			ignore := func([]int32) error { return nil }
			check.Is(t, s.SendFunc(t.Context(), -1, ignore), mpi.ErrInvalid, "Sender.SendFunc", "-1")
			check.Is(t, s.SendFunc(t.Context(), 1<<62, ignore), mpi.ErrInvalid, "memory")
			check.Is(t, s.SendFunc(t.Context(), 1, nil), mpi.ErrInvalid, "fill is nil")
			check.Is(t, r.RecvFunc(t.Context(), nil), mpi.ErrInvalid, "use is nil")
			check.Is(t, r.RecvFunc(soon(t), ignore), context.DeadlineExceeded, "Receiver.RecvFunc")
			for _, n := range []int{1, 1 << 16} {
				check.NoAllocs(t, "a message in place", func() {
					check.Must(0, s.SendFunc(t.Context(), n, func(msg []int32) error { msg[0] = int32(n); return nil }))
					check.Must(0, r.RecvFunc(t.Context(), ignore))
				})
			}
		},
		"ids are used again, in order, before the receiver exists": func(t *testing.T, l link) {
			for i := range int32(3) {
				s := l.sender(-7)
				check.Is(t, check.Err(rma.NewSender[int32](l.mesh, l.peer, -7)), rma.ErrInUse, "-7")
				check.OK(t, s.Send(t.Context(), []int32{i}), s.Close(), s.Close())
				check.Is(t, s.Send(t.Context(), nil), mpi.ErrClosed)
				check.Is(t, check.Err(s.TrySend(nil)), mpi.ErrClosed)
			}
			l.meet()
			for i := range int32(3) {
				r := l.receiver(-7)
				check.Is(t, check.Err(rma.NewReceiver[int32](l.mesh, l.peer, -7)), rma.ErrInUse)
				check.Is(t, check.Err(rma.NewInbox[int32](l.mesh, -7, 1)), rma.ErrInUse)
				check.Equal(t, "messages", drain(t, r), []int32{i})
				check.OK(t, r.Close(), r.Close())
				check.Is(t, check.Err(r.Recv(t.Context(), nil)), mpi.ErrClosed)
			}
		},
		"depth is exact, and a full channel blocks no other": func(t *testing.T, l link) {
			for id, depth := range []int{1, 3, 5000} {
				s, r := l.sender(id, rma.Depth(depth)), l.receiver(id)
				accepted := func() (n int) {
					for check.Must(s.TrySend([]int32{1})) {
						n++
					}
					return n
				}
				check.Equal(t, "sends into an empty channel", accepted(), depth)
				check.Is(t, s.Send(soon(t), []int32{2}), context.DeadlineExceeded, "Sender.Send")
				l.meet()
				check.Must(r.Recv(t.Context(), nil))
				l.meet()
				more := 0
				l.eventually(func() bool { more += accepted(); return more > 0 })
				check.Equal(t, "sends after one receive", more, 1)
			}
		},
		"TrySend does not fail for contention": func(t *testing.T, l link) {
			s, msg := l.sender(1, rma.Buffer(8<<20)), make([]int32, 1000)
			check.Go(t, 8, func(int) error {
				for range 200 {
					if sent, err := s.TrySend(msg); !sent {
						return errors.Join(err, errors.New("refused with room to spare"))
					}
				}
				return nil
			})()
		},
		"channels that hold the whole pool stall no other": func(t *testing.T, l link) {
			long := check.Sequence[int32](0, 1<<18)
			for id := range 12 {
				check.Must(l.sender(id).TrySend(long))
			}
			s := l.sender(99)
			check.Equal(t, "TrySend with no chunks left", check.Must(s.TrySend(long)), false)
			wait := check.Go(t, 1, func(int) error { return s.Send(t.Context(), long) })
			check.Equal(t, "message", check.Must(l.receiver(99).Recv(t.Context(), nil)), long)
			wait()
			check.Equal(t, "message from TrySend", check.Must(l.receiver(0).Recv(t.Context(), nil)), long)
		},
		"chunks that were never read come back": func(t *testing.T, l link) {
			long := make([]int32, 1<<18)
			for id := range 20 { // more than the pool holds
				s := l.sender(id)
				check.Equal(t, "TrySend", l.eventually(func() bool { return check.Must(s.TrySend(long)) }), true)
				l.meet()
				check.OK(t, s.Close(), l.receiver(id).Close())
				l.meet()
			}
		},
		"Buffer holds a message of that size": func(t *testing.T, l link) {
			msg := check.Sequence[int32](0, 1<<20)
			check.Is(t, check.Err(l.sender(1).TrySend(msg)), mpi.ErrInvalid, "never fit")
			check.Equal(t, "TrySend", check.Must(l.sender(2, rma.Buffer(4<<20)).TrySend(msg)), true)
			check.OK(t, l.sender(3, rma.Buffer(4<<20)).Send(t.Context(), msg))
			check.Equal(t, "message", check.Must(l.receiver(2).Recv(t.Context(), nil)), msg)
		},
		"a cancelled Send delivers nothing, and a cancelled Recv loses nothing": func(t *testing.T, l link) {
			s, r := l.sender(1, rma.Depth(1)), l.receiver(1)
			check.Is(t, check.Err(r.Recv(soon(t), nil)), context.DeadlineExceeded, "Receiver.Recv")
			l.meet()
			check.Is(t, s.Send(soon(t), make([]int32, 1<<20)), context.DeadlineExceeded)
			l.meet()
			wait := check.Go(t, 1, func(int) error { return errors.Join(s.Send(t.Context(), []int32{9}), s.Close()) })
			check.Equal(t, "messages", drain(t, r), []int32{9})
			wait()
		},
		"Close wakes the calls that wait": func(t *testing.T, l link) {
			s, r := l.sender(1, rma.Depth(1)), l.receiver(2)
			check.OK(t, s.Send(t.Context(), nil))
			send, receive := func() error { return s.Send(t.Context(), nil) }, func() error { return check.Err(r.Recv(t.Context(), nil)) }
			waits := []func() error{check.Blocks(t, send), check.Blocks(t, send), check.Blocks(t, receive), check.Blocks(t, receive)}
			check.Equal(t, "TrySend behind a Send", check.Must(s.TrySend(nil)), false)
			check.OK(t, s.Close(), r.Close())
			for _, wait := range waits {
				check.Is(t, wait(), mpi.ErrClosed)
			}
		},
		"a closed receiver fails its sender": func(t *testing.T, l link) {
			s, r := l.sender(1), l.receiver(1)
			waiting := check.Blocks(t, func() error { return s.Send(t.Context(), make([]int32, 1<<20)) })
			l.meet()
			check.OK(t, r.Close(), l.receiver(2).Close())
			check.Is(t, waiting(), rma.ErrPeerClosed)
			l.meet()
			check.Is(t, l.sender(2).Send(t.Context(), make([]int32, 1<<20)), rma.ErrPeerClosed)
		},
		"ends that disagree on the type both fail": func(t *testing.T, l link) {
			s, r := l.sender(1), check.Must(rma.NewReceiver[float32](l.mesh, l.peer, 1))
			for range 2 {
				check.Is(t, check.Err(r.Recv(t.Context(), nil)), mpi.ErrType, "int32", "float32")
			}
			l.meet()
			l.eventually(func() bool { return s.Send(t.Context(), nil) != nil })
			check.Is(t, s.Send(t.Context(), nil), mpi.ErrType, "int32")
		},
		"goroutines share both ends": func(t *testing.T, l link) {
			const goroutines, each = 8, 2000
			s, r := l.sender(1, rma.Buffer(1000)), l.receiver(1)
			seen := make([]int, goroutines*each)
			received := check.Go(t, goroutines, func(int) error {
				last := make([]int32, goroutines)
				for msg, err := range r.All(t.Context()) {
					if err != nil {
						return err
					}
					if id := msg[0]; id < last[id/each] || !slices.Equal(msg, check.Sequence[int32](int(id), 1+int(id)%150)) {
						t.Errorf("message %d is out of order, or damaged", id)
					}
					last[msg[0]/each] = msg[0]
					seen[msg[0]]++
				}
				return nil
			})
			check.Go(t, goroutines, func(g int) (err error) {
				for id := g * each; id < (g+1)*each && err == nil; id++ {
					err = s.Send(t.Context(), check.Sequence[int32](id, 1+id%150))
				}
				return err
			})()
			check.OK(t, s.Close())
			received()
			check.Equal(t, "times seen", seen, slices.Repeat([]int{1}, len(seen)))
		},
		"calls do not allocate": func(t *testing.T, l link) {
			s, r, ctx := l.sender(1), l.receiver(1), t.Context()
			for _, n := range []int{1, 100000} {
				buf := make([]int32, n)
				check.NoAllocs(t, "Send, TrySend and Recv", func() {
					check.Must(0, s.Send(ctx, buf))
					check.Must(r.Recv(ctx, buf[:0]))
					if !check.Must(s.TrySend(buf[:1])) {
						panic("the channel is full")
					}
					check.Must(r.Recv(ctx, buf[:0]))
				})
			}
		},
		"bad arguments are errors": func(t *testing.T, l link) {
			open := func(peer int, opts ...rma.ChanOption) error {
				return check.Err(rma.NewSender[int](l.mesh, peer, 0, opts...))
			}
			check.Is(t, open(2), mpi.ErrInvalid, "NewSender", "rank 2")
			check.Is(t, open(l.peer, rma.Depth(0)), mpi.ErrInvalid, "Depth(0)")
			check.Is(t, open(l.peer, rma.Buffer(1<<40)), mpi.ErrInvalid, "Buffer")
			check.Is(t, check.Err(rma.NewReceiver[int](l.mesh, mpi.AnySource, 0)), mpi.ErrInvalid, "rank -1")
			check.Is(t, check.Err(rma.NewReceiver[string](l.mesh, 0, 0)), mpi.ErrInvalid, "string")
			check.Is(t, check.Err(rma.NewInbox[int](l.mesh, 0, -1)), mpi.ErrInvalid, "senders")
			check.Is(t, check.Err(rma.NewInbox[int](nil, 0, 1)), mpi.ErrInvalid, "nil")
			check.Is(t, check.Err(rma.NewMesh(nil)), mpi.ErrInvalid, "nil")
			check.Is(t, (*rma.Sender[int])(nil).Send(t.Context(), nil), mpi.ErrInvalid, "nil")
			check.Is(t, check.Err(new(rma.Receiver[int]).Recv(t.Context(), nil)), mpi.ErrInvalid, "nil")
		},
		"twenty thousand waiters take few threads": func(t *testing.T, l link) {
			const waiters = 20000
			before := check.Threads()
			wait := check.Go(t, waiters, func(id int) error {
				msg, err := l.receiver(id).Recv(t.Context(), nil)
				check.Equal(t, "message", msg, []int32{int32(id)})
				return err
			})
			l.meet()
			for id := waiters - 1; id >= 0; id-- {
				check.OK(t, l.sender(id).Send(t.Context(), []int32{int32(id)}))
			}
			wait()
			if more := check.Threads() - before; more > 16 {
				t.Errorf("the waiters took %d more threads, want at most 16", more)
			}
		},
	})
}

func TestInboxTakesTurnsAndEndsWhenAllHaveClosed(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		const each = 50
		mesh := check.Must(rma.NewMesh(world))
		if world.Rank() == 3 {
			check.Must(rma.NewSender[float64](mesh, 0, 1))
		}
		for half := 0; half < 2 && world.Rank() < 3; half++ { // two senders of one rank, one after the other
			s := check.Must(rma.NewSender[int](mesh, 0, 1))
			for i := range each / 2 {
				check.OK(t, s.Send(t.Context(), []int{half*each/2 + i}))
			}
			check.OK(t, s.Close())
		}
		// A rank's channels arrive in order, so the end of these shows that all the above has. A barrier might overtake it.
		if check.OK(t, check.Must(rma.NewSender[int](mesh, 0, 3)).Close()); world.Rank() != 0 {
			return
		}
		_, _, err := check.Must(rma.NewInbox[int](mesh, 3, 4)).Recv(t.Context(), nil)
		check.Is(t, err, io.EOF)
		in := check.Must(rma.NewInbox[int](mesh, 1, 7))
		_, from, err := in.Recv(t.Context(), nil)
		check.Is(t, err, mpi.ErrType, "float64")
		check.Equal(t, "the rank with the other type", from, 3)

		counts := make([]int, 3)
		for msg, err := range in.All(t.Context()) {
			check.OK(t, err)
			check.Equal(t, "message", msg.Data, []int{counts[msg.From]})
			if counts[msg.From]++; slices.Max(counts) > slices.Min(counts)+2 {
				t.Fatalf("the senders have had %v turns", counts)
			}
		}
		check.Equal(t, "counts", counts, []int{each, each, each})
		check.Equal(t, "messages counted", in.Stats().Messages, 3*each)
		check.OK(t, in.Close())
		_, _, err = in.Recv(t.Context(), nil)
		check.Is(t, err, mpi.ErrClosed)
		_, _, err = check.Must(rma.NewInbox[int](mesh, 2, 0)).Recv(t.Context(), nil)
		check.Is(t, err, io.EOF)
	})
}

func TestClosingAMeshDeliversWhatWasSentAndFailsTheRest(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		everyWay(t, world, func(t *testing.T, w way) {
			l, unused := newLink(t, world, w), newLink(t, world, w)
			if world.Rank() == 1 {
				s, r := l.sender(1), l.receiver(1)
				waiting := check.Blocks(t, func() error { return check.Err(r.Recv(t.Context(), nil)) })
				check.OK(t, unused.mesh.Close(), s.Send(t.Context(), check.Sequence[int32](4, 100000)))
				l.meet()
				check.OK(t, l.mesh.Close(), l.mesh.Close())
				for _, err := range []error{waiting(), s.Send(t.Context(), nil), check.Err(rma.NewSender[int](l.mesh, 0, 2))} {
					check.Is(t, err, mpi.ErrClosed)
				}
				return
			}
			s, r := l.sender(2), l.receiver(2)
			sending := check.Blocks(t, func() error { return s.Send(t.Context(), make([]int32, 1<<20)) })
			receiving := check.Blocks(t, func() error { return check.Err(r.Recv(t.Context(), nil)) })
			l.meet()
			for _, err := range []error{
				sending(), receiving(), l.sender(3).Send(t.Context(), nil), check.Err(l.receiver(3).Recv(t.Context(), nil)),
				check.Err(unused.receiver(1).Recv(t.Context(), nil)), // it closed before the two had met
			} {
				check.Is(t, err, rma.ErrPeerClosed)
			}
			check.Equal(t, "messages", drain(t, l.receiver(1)), []int32{4})
		})
	})
}

func TestMeshesCheckTheirSettings(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		refused := func(opt rma.MeshOption, cause error, phrases ...string) {
			t.Helper()
			check.Is(t, check.Err(rma.NewMesh(world, opt)), cause, phrases...)
			check.Is(t, check.Err(rma.Allocate[int](world, 1, rma.Software(opt))), cause, phrases...)
		}
		mine := func(first, second string) string { return []string{first, second}[world.Rank()] }
		if t.Setenv("WEFT_SHARED_MEMORY", mine("on", "maybe")); oneHost(world) {
			check.Is(t, check.Err(rma.NewMesh(world)), mpi.ErrInvalid, "WEFT_SHARED_MEMORY")
		}
		t.Setenv("WEFT_SHARED_MEMORY", mine("on", "off"))
		refused(rma.Over(transports[mine("mpi", "ofi")]), mpi.ErrInvalid, "different transports")
		refused(rma.Over(ofi.Transport(ofi.UseProvider(mine("tcp", "none")))), nil, "none")
		refused(rma.Over(ofi.Transport(ofi.UseProvider(mine("tcp", "shm")))), mpi.ErrInvalid, "WEFT_OFI_PROVIDER")
		t.Setenv("WEFT_PEER_TIMEOUT", mine("1s", "soon"))
		refused(nil, mpi.ErrInvalid, "WEFT_PEER_TIMEOUT")
	})
}

func TestFiveSecondWaitTakesAlmostNoCPU(t *testing.T) {
	if testing.Short() {
		t.Skip("takes five seconds")
	}
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		l, w := newLink(t, world, way{}), check.Must(rma.Allocate[int](world, 1))
		far, soft := newLink(t, world, way{far: true}), check.Must(rma.Allocate[int](world, 1, rma.Software()))
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		waits := []func() error{
			func() error { return check.Err(l.receiver(1).Recv(ctx, nil)) },
			func() error { return check.Err(mpi.Recv(ctx, world, make([]int, 1<<20), l.peer, 1)) },
			func() error { return errors.Join(w.Post([]int{l.peer}), w.Wait(ctx)) },
			func() error { return check.Err(far.receiver(1).Recv(ctx, nil)) },
			func() error { return errors.Join(soft.Post([]int{l.peer}), soft.Wait(ctx)) },
		}
		before := check.CPU()
		check.Go(t, len(waits), func(i int) error {
			check.Is(t, waits[i](), context.DeadlineExceeded)
			return nil
		})()
		// Spinning would take all five seconds. "make bench" has the figure.
		if used := check.CPU() - before; used > time.Second {
			t.Errorf("waiting took %v of processor time", used)
		}
		l.meet()
	})
}
