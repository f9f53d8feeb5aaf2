package tests

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/transport"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/rma"
)

const busyTimeout = 500 * time.Millisecond

var busyEnv = []string{"WEFT_SHARED_MEMORY=off", "WEFT_PEER_TIMEOUT=" + busyTimeout.String()}

func runBusy(t *testing.T, body func(*testing.T, *mpi.Comm)) {
	t.Helper()
	mpitest.Run(t, 2, body, mpitest.Env(busyEnv...))
}

// compute fills Go's one processor with goroutines for three timeouts, so that the poller gets no turn meanwhile.
func compute(t *testing.T) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	end := time.Now().Add(3 * busyTimeout)
	var spins atomic.Int64
	check.Go(t, 1000, func(int) error {
		for time.Now().Before(end) {
			spins.Add(1)
		}
		return nil
	})()
}

func TestBusyRankIsNotLostToAMesh(t *testing.T) {
	runBusy(t, func(t *testing.T, world *mpi.Comm) {
		for _, over := range transports {
			mesh := check.Must(rma.NewMesh(world, over))
			if world.Rank() == 1 { // it hears of its peer only while it computes
				compute(t)
				check.OK(t, check.Must(rma.NewSender[int](mesh, 0, 1)).Send(t.Context(), []int{42}))
			} else {
				in := check.Must(rma.NewReceiver[int](mesh, 1, 1))
				check.Equal(t, "the message", check.Must(in.Recv(t.Context(), nil)), []int{42})
			}
			check.OK(t, mesh.Close(), world.Barrier())
		}
	})
}

func TestBusyRankIsNotLostToASoftwareWindow(t *testing.T) {
	runBusy(t, func(t *testing.T, world *mpi.Comm) {
		for _, over := range transports {
			w := check.Must(rma.Allocate[int](world, 1, rma.Software(over)))
			if world.Rank() == 1 {
				compute(t)
			} else {
				time.Sleep(busyTimeout / 4)
				got := []int{0}
				check.OK(t, w.LockAll(), w.Put([]int{7}, 1, 0), w.Flush(1), w.Get(got, 1, 0), w.UnlockAll())
				check.Equal(t, "what was put", got, []int{7})
			}
			check.OK(t, w.Fence(), w.Close())
		}
	})
}

func TestBusyRankFinishesALongSendFromAnEndpoint(t *testing.T) {
	runBusy(t, func(t *testing.T, world *mpi.Comm) {
		e := check.Must(ofi.Open(ofi.UseProvider("tcp"), ofi.Timeout(busyTimeout)))
		addresses := make([]ofi.Address, 2)
		check.OK(t, mpi.Allgather(world, addresses, []ofi.Address{e.Address()}))
		peer, sent := check.Must(e.AddPeer(addresses[1-world.Rank()])), check.Sequence[uint8](0, 16<<20)
		check.OK(t, world.Barrier())
		if world.Rank() == 1 {
			send := check.Must(e.Isend(peer, sent))
			compute(t)
			check.OK(t, check.Err(send.Wait(t.Context())), e.Send(t.Context(), peer, nil))
		} else {
			time.Sleep(busyTimeout / 4)
			ctx, cancel := context.WithTimeout(t.Context(), 2*busyTimeout)
			defer cancel()
			got := make([]byte, len(sent))
			check.OK(t, check.Err(e.Recv(ctx, peer, got)), ctx.Err(), check.Err(e.Recv(t.Context(), peer, nil)))
			check.Equal(t, "the message is whole", string(got) == string(sent), true)
		}
		check.OK(t, e.Close())
	})
}

func TestBusyRankIsNotLostToAConnection(t *testing.T) {
	runBusy(t, func(t *testing.T, world *mpi.Comm) {
		net := check.Must(check.Must(ofi.Devices(ofi.UseProvider("tcp")))[0].Open(ofi.Timeout(busyTimeout)))
		listener, handles := check.Must(net.Listen()), make([]ofi.Handle, 2)
		check.OK(t, mpi.Allgather(world, handles, []ofi.Handle{listener.Handle()}))
		if world.Rank() == 1 {
			out := check.Must(net.Connect(t.Context(), handles[0]))
			compute(t)
			check.OK(t, out.Send(t.Context(), 0, []byte{42}))
		} else {
			got := []byte{0}
			check.Must(check.Must(listener.Accept(t.Context())).Recv(t.Context(), ofi.Part{Buf: got}))
			check.Equal(t, "the message", got, []byte{42})
		}
		check.OK(t, net.Close())
	})
}

// The sender starts a message with MPI's own call, and then nothing in Go polls it.
func TestHostsStandbyThreadFinishesALongSendOfMPIs(t *testing.T) {
	acrossHosts(t)
	runBusy(t, func(t *testing.T, world *mpi.Comm) {
		buf := make([]byte, 16<<20)
		heartbeat := check.Must(libmpi.StartHeartbeat(libmpi.World, transport.PingTag, transport.Pong, time.Hour))
		defer heartbeat.Stop()
		check.OK(t, world.Barrier())
		if world.Rank() == 0 {
			start := time.Now()
			check.Must(mpi.Recv(t.Context(), world, buf, 1, 0))
			if took := time.Since(start); took > 3*busyTimeout {
				t.Errorf("the message has waited %v for its sender", took)
			}
			return
		}
		var pin runtime.Pinner
		defer pin.Unpin()
		send := check.Must(libmpi.Isend(libmpi.World, libmpi.BufferOf(buf, layout.Opaque), 0, 0, false, &pin, 1))
		heartbeat.Polled(1)
		time.Sleep(4 * busyTimeout)
		for done := send == 0; !done; {
			_, done = libmpi.Test(send, false, 1)
		}
	})
}

func standbyThreads() (n int) {
	for _, path := range check.Must(filepath.Glob("/proc/self/task/*/comm")) {
		if name, err := os.ReadFile(path); err == nil && strings.TrimSpace(string(name)) == "weft-standby" {
			n++
		}
	}
	return n
}

func TestStandbyThreadIsNearlyIdleAndEndsWithItsLastUser(t *testing.T) {
	runBusy(t, func(t *testing.T, world *mpi.Comm) {
		for _, over := range transports {
			w := check.Must(rma.Allocate[int](world, 1, rma.Software(over)))
			check.Equal(t, "threads", standbyThreads(), 1)
			time.Sleep(100 * time.Millisecond)
			before := check.CPU()
			time.Sleep(busyTimeout)
			if used := check.CPU() - before; used > busyTimeout/5 {
				t.Errorf("an idle rank has used %v in %v", used, busyTimeout)
			}
			check.OK(t, w.Close())
			for end := time.Now().Add(5 * time.Second); standbyThreads() > 0 && time.Now().Before(end); {
				time.Sleep(time.Millisecond)
			}
			check.Equal(t, "threads after Close", standbyThreads(), 0)
		}
	})
}

// In this program MPI_Finalize is called behind Weft's back, with a channel open, and much later on one rank.
func init() {
	programs["standby-at-finalize"] = func(ctx context.Context, world *mpi.Comm) error {
		mesh, rank := check.Must(rma.NewMesh(world)), world.Rank()
		check.Must(0, check.Must(rma.NewSender[int](mesh, 1-rank, 0)).Send(ctx, nil))
		check.Must(check.Must(rma.NewReceiver[int](mesh, 1-rank, 0)).Recv(ctx, nil))
		before := standbyThreads()
		time.Sleep(time.Duration(rank) * 2 * busyTimeout)
		check.Must(0, libmpi.Finalize())
		fmt.Printf("rank %d had %d threads, and has %d\n", rank, before, standbyThreads())
		os.Exit(0)
		return nil
	}
}

func TestStandbyThreadEndsWhenOtherCodeFinalizesMPI(t *testing.T) {
	r := run(t, 2, busyEnv, program("standby-at-finalize")...)
	r.succeeds(t, "rank 0 had 1 threads, and has 0", "rank 1 had 1 threads, and has 0")
	check.Equal(t, "Weft has complained", strings.Contains(r.output, "weft: "), false)
}
