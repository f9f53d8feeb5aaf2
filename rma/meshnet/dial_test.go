package meshnet_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/meshnet"
)

func TestDialAndListen(t *testing.T) {
	runAll(t,
		scenario{"Dial waits for the first Listen", dialWaits},
		scenario{"a Dial that has given up is never accepted", dialGivesUp},
		scenario{"a closed port refuses until it is listened on again", listenAgain},
		scenario{"connections queue in order and know their addresses", queueInOrder},
		scenario{"misuse names its cause", misuse},
		scenario{"the program keeps its own ids", ownIDs},
		scenario{"closing the mesh ends every call", meshCloses},
		scenario{"connections leave nothing behind", noLeak},
	)
}

func dialWaits(p pair) {
	for _, port := range []int{1, 2} { // at first the rank has no listener at all
		if p.client {
			dialled := check.Blocks(p, func() error { return check.Err(p.dial(port)) })
			p.meet()
			check.OK(p, dialled())
		} else {
			p.meet()
			check.OK(p, check.Err(p.listen(port).Accept()))
		}
	}
}

func dialGivesUp(p pair) {
	for _, port := range []int{1, 2} { // at first the rank has no listener at all
		if !p.client {
			p.meet()
			check.Equal(p, "the first connection's bytes", string(check.Must(io.ReadAll(check.Must(p.listen(port).Accept())))), "alive")
			continue
		}
		ctx, stop := context.WithTimeout(p.Context(), 5*time.Millisecond)
		_, err := meshnet.Dial(ctx, p.mesh, 1, port)
		stop()
		fails(p, err, "dial", context.DeadlineExceeded, "no listener has answered")
		check.Equal(p, "it is a timeout", os.IsTimeout(err), true)

		ctx, cancel := context.WithCancelCause(p.Context())
		dialled := check.Blocks(p, func() error { return check.Err(meshnet.Dial(ctx, p.mesh, 1, port)) })
		cancel(io.EOF)
		fails(p, dialled(), "dial", context.Canceled, "EOF")
		fails(p, check.Err(meshnet.Dial(ctx, p.mesh, 1, port)), "dial", context.Canceled)
		p.meet()

		ctx, stop = context.WithCancel(p.Context())
		c := check.Must(meshnet.Dial(ctx, p.mesh, 1, port))
		stop()
		check.OK(p, check.Err(io.WriteString(c, "alive")), c.Close())
	}
}

func listenAgain(p pair) {
	if p.client {
		queued := check.Must(p.dial(1))
		p.meet()
		p.meet()
		check.Equal(p, "a queued connection has ended", check.Err(queued.Read([]byte{0})) == io.EOF, true) //nolint:errorlint // it is bare
		fails(p, check.Err(p.dial(1)), "dial", syscall.ECONNREFUSED, "dial mesh 1:1")
		p.meet()
		p.meet()
		check.Equal(p, "the answer", string(check.Must(io.ReadAll(check.Must(p.dial(1))))), "again")
		return
	}
	l, idle := p.listen(1), p.listen(2)
	accepted := check.Blocks(p, func() error { return check.Err(idle.Accept()) })
	p.meet()
	check.OK(p, l.Close(), idle.Close())
	fails(p, accepted(), "accept", net.ErrClosed)
	fails(p, check.Err(l.Accept()), "accept", net.ErrClosed)
	p.meet()
	p.meet()
	again := p.listen(1)
	fails(p, l.Close(), "close", net.ErrClosed)
	p.meet()
	c := check.Must(again.Accept())
	check.OK(p, again.Close(), check.Err(io.WriteString(c, "again")), c.Close())
}

// Both ranks listen and dial, so that connections in the two directions have the same numbers.
func queueInOrder(p pair) {
	const count = 20
	rank, l := p.world.Rank(), p.listen(7)
	check.Equal(p, "the listener's address", l.Addr(), net.Addr(meshnet.Addr{Rank: rank, Port: 7}))
	var local []string
	for range count {
		c := check.Must(meshnet.Dial(p.Context(), p.mesh, 1-rank, 7))
		check.Equal(p, "the address dialled", c.RemoteAddr(), net.Addr(meshnet.Addr{Rank: 1 - rank, Port: 7}))
		local = append(local, c.LocalAddr().String())
		check.OK(p, check.Err(io.WriteString(c, c.LocalAddr().String())), c.Close())
	}
	for i, want := range check.Must(mpi.AllgatherValue(p.world, local))[1-rank] {
		c := check.Must(l.Accept())
		check.Equal(p, "the caller and its bytes", []any{i, c.RemoteAddr().String(), string(check.Must(io.ReadAll(c)))}, []any{i, want, want})
		check.Equal(p, "the local address", c.LocalAddr(), l.Addr())
	}
}

func misuse(p pair) {
	free := p.listen(0).Addr().(meshnet.Addr)
	check.Equal(p, "port 0 gives one port twice", p.listen(0).Addr() == net.Addr(free), false)
	check.OK(p, check.Err(meshnet.Dial(p.Context(), p.mesh, free.Rank, free.Port)))
	fails(p, check.Err(meshnet.Listen(p.mesh, free.Port)), "listen", syscall.EADDRINUSE, free.String())
	fails(p, check.Err(meshnet.Listen(p.mesh, -1)), "listen", mpi.ErrInvalid, "port -1 is outside 0 to 65535")
	fails(p, check.Err(meshnet.Listen(nil, 1)), "listen", mpi.ErrInvalid, "the mesh is nil")
	fails(p, check.Err(p.dial(0)), "dial", mpi.ErrInvalid, "port 0 is outside 1 to 65535")
	fails(p, check.Err(p.dial(65536)), "dial", mpi.ErrInvalid, "port 65536")
	fails(p, check.Err(meshnet.Dial(p.Context(), p.mesh, 2, 1)), "dial", mpi.ErrInvalid, "rank 2 is outside 0 to 1")
	fails(p, check.Err(meshnet.Dial(p.Context(), nil, 0, 1)), "dial", mpi.ErrInvalid, "the mesh is nil")
}

func ownIDs(p pair) {
	ids, peer := []int{math.MinInt, -2, -1, 0, 1, 2, 3, 65536, math.MaxInt}, 1-p.world.Rank()
	for _, id := range ids {
		check.OK(p, check.Must(rma.NewSender[int](p.mesh, peer, id)).Send(p.Context(), []int{id}))
	}
	c := p.connect(1)
	check.OK(p, check.Err(io.WriteString(c, "stream")), c.CloseWrite())
	for _, id := range ids {
		check.Equal(p, "the message", check.Must(check.Must(rma.NewReceiver[int](p.mesh, peer, id)).Recv(p.Context(), nil)), []int{id})
	}
	check.Equal(p, "the stream", string(check.Must(io.ReadAll(c))), "stream")
}

func meshCloses(p pair) {
	c := p.connect(1)
	if p.client {
		dialled := check.Blocks(p, func() error { return check.Err(p.dial(3)) })
		p.meet()
		check.Equal(p, "the last bytes", string(check.Must(io.ReadAll(c))), "last")
		fails(p, dialled(), "dial", syscall.ECONNREFUSED)
		p.meet()
		fails(p, check.Err(p.dial(2)), "dial", syscall.ECONNREFUSED)
		return
	}
	l := p.listen(2)
	accepted := check.Blocks(p, func() error { return check.Err(l.Accept()) })
	read := check.Blocks(p, func() error { return check.Err(c.Read([]byte{0})) })
	p.meet()
	check.OK(p, check.Err(io.WriteString(c, "last")), p.mesh.Close())
	fails(p, check.Err(meshnet.Listen(p.mesh, 4)), "listen", net.ErrClosed, "the mesh is closed")
	fails(p, accepted(), "accept", net.ErrClosed, "the mesh is closed")
	fails(p, read(), "read", net.ErrClosed)
	fails(p, check.Err(c.Write([]byte{0})), "write", net.ErrClosed)
	fails(p, check.Err(p.dial(2)), "dial", net.ErrClosed)
	p.meet()
}

// Each round has a connection that is used, one that is refused, and one whose Dial gives up.
func noLeak(p pair) {
	rounds := 3000
	if testing.Short() {
		rounds = 500
	}
	var l net.Listener
	if !p.client {
		l = p.listen(1)
		check.OK(p, p.listen(2).Close())
	}
	use := func(rounds int) {
		for range rounds {
			if !p.client {
				c := check.Must(l.Accept())
				check.OK(p, c.SetDeadline(time.Now().Add(time.Hour)), check.Err(c.Write(make([]byte, 2000))), c.Close())
				continue
			}
			ctx, cancel := context.WithCancel(p.Context())
			go cancel()
			_, abandoned := meshnet.Dial(ctx, p.mesh, 1, 3)
			if _, refused := p.dial(2); !errors.Is(abandoned, context.Canceled) || !errors.Is(refused, syscall.ECONNREFUSED) {
				p.Fatalf("the dials gave %v and %v", abandoned, refused)
			}
			c := check.Must(p.dial(1)).(halfCloser)
			check.OK(p, c.SetDeadline(time.Now().Add(time.Hour)), check.Err(c.Read([]byte{0})), c.CloseRead(), c.Close())
		}
		p.meet()
	}
	use(100)
	heap, goroutines := check.Heap(), runtime.NumGoroutine()
	use(rounds)
	// A leak of one connection in each round would be over 1,000 bytes for each.
	for end := time.Now().Add(10 * time.Second); check.Heap()-heap > 200<<10 || runtime.NumGoroutine() > goroutines+4; {
		if time.Sleep(5 * time.Millisecond); time.Now().After(end) {
			p.Fatalf("%d bytes and %d goroutines are left", check.Heap()-heap, runtime.NumGoroutine()-goroutines)
		}
	}
}
