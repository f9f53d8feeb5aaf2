package meshnet_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/rpc"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/meshnet"
)

func TestConnections(t *testing.T) {
	runAll(t,
		scenario{"reads and writes of any sizes keep the bytes", anySizes},
		scenario{"concurrent writes stay whole", wholeWrites},
		scenario{"a slow reader pushes back and a deadline loses nothing", pushBack},
		scenario{"a deadline ends a Read that is waiting", readDeadline},
		scenario{"CloseRead discards what the peer writes", closeRead},
		scenario{"Close ends Read and Write", closeDuringCalls},
		scenario{"net/rpc runs", netRPC},
		scenario{"net/http runs", netHTTP},
	)
}

func noise(n int) []byte {
	data := make([]byte, n)
	check.Must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

func sameBytes(t testing.TB, got, want []byte) {
	t.Helper()
	check.Equal(t, "the length and the hash", []any{len(got), sha256.Sum256(got)}, []any{len(want), sha256.Sum256(want)})
}

// The server echoes with io.Copy, and so ends only if CloseWrite reaches it.
func anySizes(p pair) {
	c, want := p.connect(1), noise(3<<20)
	if !p.client {
		check.OK(p, check.Err(io.Copy(c, c)), c.Close())
		return
	}
	size := func() int { return rand.IntN(1 << rand.IntN(21)) }
	written := check.Go(p, 1, func(int) (err error) {
		for rest, n := want, 0; len(rest) > 0 && err == nil; rest = rest[n:] {
			n, err = c.Write(rest[:min(size(), len(rest))])
		}
		return errors.Join(err, c.CloseWrite())
	})
	var got []byte
	var err error
	for buf, n := make([]byte, 1<<20), 0; err == nil; got = append(got, buf[:n]...) {
		n, err = c.Read(buf[:size()])
	}
	written()
	check.Is(p, err, io.EOF)
	sameBytes(p, got, want)
	fails(p, check.Err(c.Write([]byte{0})), "write", syscall.EPIPE)
	fails(p, check.Err(c.Write(nil)), "write", syscall.EPIPE)
}

func wholeWrites(p pair) {
	const writers, size = 8, 600 << 10
	c := p.connect(1)
	if p.client {
		check.Go(p, writers, func(i int) error { return check.Err(c.Write(bytes.Repeat([]byte{byte(i)}, size))) })()
		return
	}
	got := make([]byte, size)
	for range writers {
		check.Must(io.ReadFull(c, got))
		check.Equal(p, "the bytes of one writer", bytes.Count(got, got[:1]), size)
	}
}

func pushBack(p pair) {
	c, want := p.connect(1), noise(4<<20)
	if !p.client {
		p.meet()
		sameBytes(p, check.Must(io.ReadAll(c)), want)
		return
	}
	check.OK(p, c.SetWriteDeadline(time.Now().Add(30*time.Millisecond)))
	n, err := c.Write(want)
	fails(p, err, "write", os.ErrDeadlineExceeded)
	check.Equal(p, "over 3 MiB were taken", n > 3<<20, false)
	p.meet()
	check.OK(p, c.SetWriteDeadline(time.Time{}), check.Err(c.Write(want[n:])), c.Close())
}

func readDeadline(p pair) {
	c, buf := p.connect(1), make([]byte, 2)
	read := check.Blocks(p, func() error { return check.Err(c.Read(buf)) })
	check.OK(p, c.SetReadDeadline(time.Now().Add(time.Hour)), c.SetReadDeadline(time.Now().Add(time.Millisecond)))
	err := read()
	fails(p, err, "read", os.ErrDeadlineExceeded, "i/o timeout")
	check.Equal(p, "it is a timeout", os.IsTimeout(err), true)
	p.meet()
	check.OK(p, check.Err(io.WriteString(c, "late")), c.SetReadDeadline(time.Time{}), check.Err(io.ReadFull(c, buf)))
	check.OK(p, c.SetReadDeadline(time.Unix(1, 0)))
	fails(p, check.Err(c.Read(buf)), "read", os.ErrDeadlineExceeded)
	check.OK(p, c.SetDeadline(time.Time{}), check.Err(io.ReadFull(c, buf)))
	check.Equal(p, "the rest", string(buf), "te")
}

func closeRead(p pair) {
	c := p.connect(1)
	if p.client {
		p.meet()
		check.Must(c.Write(make([]byte, 4<<20)))
		p.meet()
		check.Equal(p, "the answer", string(check.Must(io.ReadAll(c))), "still writing")
		return
	}
	read := check.Blocks(p, func() error { return check.Err(c.Read([]byte{0})) })
	check.OK(p, c.CloseRead(), c.CloseRead(), c.SetDeadline(time.Time{}))
	check.Is(p, read(), io.EOF)
	p.meet()
	p.meet()
	check.Equal(p, "the bytes read", check.Must(io.ReadAll(c)), nil)
	check.OK(p, check.Err(io.WriteString(c, "still writing")), c.Close())
}

func closeDuringCalls(p pair) {
	c, other := p.connect(1), p.connect(2)
	if !p.client {
		written := check.Blocks(p, func() error { return check.Err(other.Write(make([]byte, 4<<20))) })
		p.meet()
		fails(p, written(), "write", syscall.EPIPE)
		return
	}
	read := check.Blocks(p, func() error { return check.Err(c.Read([]byte{0})) })
	written := check.Blocks(p, func() error { return check.Err(c.Write(make([]byte, 4<<20))) })
	p.meet()
	check.OK(p, c.Close(), other.Close())
	fails(p, read(), "read", net.ErrClosed)
	fails(p, written(), "write", net.ErrClosed)
	fails(p, check.Err(c.Read(nil)), "read", net.ErrClosed)
	fails(p, c.SetDeadline(time.Time{}), "set", net.ErrClosed)
	for _, err := range []error{c.Close(), c.CloseRead(), c.CloseWrite()} {
		fails(p, err, "close", net.ErrClosed)
	}
}

type words struct{}

func (words) Upper(in string, out *string) error {
	*out = strings.ToUpper(in)
	return nil
}

func netRPC(p pair) {
	c := p.connect(1)
	if !p.client {
		server := rpc.NewServer()
		check.OK(p, server.RegisterName("Words", words{}))
		server.ServeConn(c)
		return
	}
	client := rpc.NewClient(c)
	check.Go(p, 16, func(i int) error {
		var got string
		err := client.Call("Words.Upper", strings.Repeat("a", 1<<i), &got)
		check.Equal(p, "the answer", got, strings.Repeat("A", 1<<i))
		return err
	})()
	check.OK(p, client.Close())
}

func netHTTP(p pair) {
	if !p.client {
		server := http.Server{ReadTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Caller", r.RemoteAddr)
			check.Must(w.Write(check.Must(io.ReadAll(r.Body))))
		})}
		served := check.Blocks(p, func() error { return server.Serve(p.listen(80)) })
		p.meet()
		check.OK(p, server.Shutdown(p.Context()))
		check.Is(p, served(), http.ErrServerClosed)
		return
	}
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return meshnet.Dial(ctx, p.mesh, 1, 80)
	}}}
	for _, size := range []int{0, 10, 1 << 20, 10} {
		reply := check.Must(client.Post("http://rank1/", "", bytes.NewReader(noise(size))))
		sameBytes(p, check.Must(io.ReadAll(reply.Body)), noise(size))
		rank, _, err := net.SplitHostPort(reply.Header.Get("Caller"))
		check.OK(p, err, reply.Body.Close())
		check.Equal(p, "the caller's rank", rank, "0")
	}
	p.meet()
}

// The job must end by itself, with a call of every kind waiting on each rank.
func TestFinalizeEndsAJobWithConnectionsOpen(t *testing.T) {
	everyWay(t, func(t *testing.T, world *mpi.Comm, newMesh func() *rma.Mesh) {
		p := pair{t, world, newMesh(), world.Rank() == 0}
		c, idle, l := p.connect(1), p.connect(2), p.listen(3)
		check.Blocks(t, func() error { return check.Err(c.Write(make([]byte, 4<<20))) })
		check.Blocks(t, func() error { return check.Err(idle.Read([]byte{0})) })
		check.Blocks(t, func() error { return check.Err(l.Accept()) })
		check.Blocks(t, func() error { return check.Err(meshnet.Dial(context.Background(), p.mesh, 1, 4)) })
		p.meet()
	})
}

func TestShortReadsAndWritesDoNotAllocate(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		mesh := check.Must(rma.NewMesh(world))
		l := check.Must(meshnet.Listen(mesh, 1))
		a, b, buf := check.Must(meshnet.Dial(t.Context(), mesh, 0, 1)), check.Must(l.Accept()), make([]byte, 100)
		check.NoAllocs(t, "a Write and a Read under a moving deadline", func() {
			check.Must(0, b.SetDeadline(time.Now().Add(time.Hour)))
			check.Must(a.Write(buf))
			check.Must(b.Read(buf))
		})
	})
}
