package tests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

func hostsScript() string { return check.Must(filepath.Abs("bin/hosts")) }

// haveHosts reports whether there is the privilege to make them.
var haveHosts = sync.OnceValue(func() bool {
	output, err := exec.CommandContext(context.Background(), hostsScript(), "true").CombinedOutput()
	return err == nil && len(output) == 0
})

// acrossHosts makes the test's jobs run on two hosts, with the ranks alternating between them.
func acrossHosts(t *testing.T) {
	t.Helper()
	launchThrough(t, func() string {
		if !haveHosts() && os.Getenv("CI") != "" {
			t.Fatal("no privilege for network namespaces")
		}
		return hostsScript()
	})
}

// onMadeHost reports whether this rank's eth0 is one that the test has made.
func onMadeHost() bool { return os.Getenv("HOSTS_ROLE") == "shell" }

// received returns the bytes that have come through this host's interface.
func received() int {
	return check.Must(strconv.Atoi(strings.TrimSpace(string(check.Must(os.ReadFile("/sys/class/net/eth0/statistics/rx_bytes"))))))
}

func nft(t *testing.T, command string) string {
	t.Helper()
	if !onMadeHost() {
		t.Fatal("this is not a host of the test's own")
	}
	output, err := exec.CommandContext(t.Context(), "nft", command).CombinedOutput()
	if err != nil {
		t.Fatalf("nft %s: %v\n%s", command, err, output)
	}
	return string(output)
}

// dropPackets drops those that come through this host's interface and match. It returns how many it has.
func dropPackets(t *testing.T, match string) (dropped func() int) {
	t.Helper()
	nft(t, "table ip test { chain in { type filter hook input priority 0; iifname eth0 "+match+" counter drop; }; }")
	return func() int {
		_, counter, _ := strings.Cut(nft(t, "list table ip test"), "counter packets ")
		return check.Must(strconv.Atoi(strings.Fields(counter)[0]))
	}
}

var transports = []rma.MeshOption{rma.Over(nil), rma.Over(ofi.Transport(ofi.UseProvider("tcp")))}

func TestHostsShareMemoryWithinAndTheNetworkBetween(t *testing.T) {
	acrossHosts(t)
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		const n = 1 << 20
		crossed := func(f func()) (bytes int) {
			check.OK(t, world.Barrier())
			if onMadeHost() {
				bytes = -received()
				defer func() { bytes += received() }()
			}
			check.OK(t, world.Barrier())
			f()
			check.OK(t, world.Barrier())
			return bytes
		}
		check.OK(t, mpi.Send(world, []int{7}, world.Rank()^1, 0), world.Barrier())
		early := check.Must(mpi.Recv(t.Context(), world, []int{0}, mpi.AnySource, 0))
		check.Equal(t, "the source of a message that came before its receive", early.Source, world.Rank()^1)
		for _, over := range transports {
			mesh := check.Must(rma.NewMesh(world, over))
			within := crossed(func() { swap(t, mesh, world.Rank(), world.Rank()^2, n) })
			between := crossed(func() { swap(t, mesh, world.Rank(), world.Rank()^1, n) })
			windows := crossed(func() {
				putAndGet(t, world, n)
				putAndGet(t, world, n, rma.Software(over))
			})
			// Each host has two ranks, and each of those gets 4n bytes in a swap, a put and a get.
			if onMadeHost() && (within > n/10 || between < 8*n || between > 9*n || windows < 32*n) {
				t.Errorf("the interface has had %d, %d and %d bytes; want none, %d and %d", within, between, windows, 8*n, 32*n)
			}
			// Each host sends its sum once, and a broadcast crosses once.
			team, sum := check.Must(coll.NewTeam(mesh, 0, nil)), check.Sequence[int32](0, n)
			reduced := crossed(func() { check.OK(t, coll.Allreduce(t.Context(), team, sum, sum, mpi.Sum)) })
			check.Equal(t, "the sum", sum[n-1], 4*(n-1))
			spread := crossed(func() { check.OK(t, coll.Bcast(t.Context(), team, sum, 3)) })
			if want := 4 * n * (1 - world.Rank()%2); onMadeHost() && (reduced < 4*n || reduced > 5*n || spread < want || spread > want+n) {
				t.Errorf("collectives have brought %d and %d bytes; want %d and %d", reduced, spread, 4*n, want)
			}
			check.OK(t, mesh.Close())
		}
	})
}

func TestHostsLoseNothingWhenPacketsAreLost(t *testing.T) {
	acrossHosts(t)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if !onMadeHost() {
			t.Skip("no privilege to drop packets")
		}
		dropped := dropPackets(t, "numgen inc mod 50 0")
		for _, over := range transports {
			mesh := check.Must(rma.NewMesh(world, over))
			for _, n := range []int{1, 3000, 1 << 19} {
				swap(t, mesh, world.Rank(), 1-world.Rank(), n)
			}
			putAndGet(t, world, 1<<18, rma.Software(over))
		}
		if dropped() == 0 {
			t.Error("no packet was dropped")
		}
		nft(t, "delete table ip test")
	})
}

// isolate has rank 1 cut off from rank 0, on which every kind of wait must then fail, as must Finalize.
func isolate(over rma.MeshOption, cut func()) func(context.Context, *mpi.Comm) error {
	return func(ctx context.Context, world *mpi.Comm) error {
		mesh := check.Must(rma.NewMesh(world, over))
		window := func() *rma.Window[int] { return check.Must(rma.Allocate[int](world, 1, rma.Software(over))) }
		fenced, locked, posted, closed := window(), window(), window(), window()
		check.Must(0, errors.Join(locked.LockAll(), posted.Post([]int{1})))
		if world.Rank() == 1 {
			check.Must(0, check.Must(rma.NewSender[int](mesh, 0, 2)).Send(ctx, []int{7}))
			check.Must(0, check.Must(rma.NewSender[int](mesh, 0, 3)).Send(ctx, []int{7}))
			check.Must(mpi.Recv(ctx, world, []int{}, 0, 0))
			cut()
			time.Sleep(time.Minute)
		}
		r, in := check.Must(rma.NewReceiver[int](mesh, 1, 2)), check.Must(rma.NewInbox[int](mesh, 3, 1))
		fromInbox := func() error {
			_, _, err := in.Recv(ctx, nil)
			return err
		}
		check.Must(0, errors.Join(check.Err(r.Recv(ctx, nil)), fromInbox(), mpi.Send(world, []int{}, 1, 0)))
		time.Sleep(200 * time.Millisecond)
		var wg sync.WaitGroup
		for name, call := range map[string]func() error{
			"Send":     func() error { return check.Must(rma.NewSender[int](mesh, 1, 1)).Send(ctx, make([]int, 1<<20)) },
			"Recv":     func() error { return check.Err(r.Recv(ctx, nil)) },
			"unopened": func() error { return check.Err(check.Must(rma.NewReceiver[int](mesh, 1, 4)).Recv(ctx, nil)) },
			"Inbox":    fromInbox,
			"Fence":    func() error { return fenced.Fence() },
			"Rget":     func() error { return check.Err(check.Must(locked.Rget([]int{0}, 1, 0)).Wait(ctx)) },
			"Wait":     func() error { return posted.Wait(ctx) },
			"Close":    closed.Close,
			"Barrier":  func() error { return check.Must(coll.NewTeam(mesh, 0, nil)).Barrier(ctx) },
		} {
			wg.Add(1)
			go func() {
				defer wg.Done()
				err := call()
				fmt.Printf("%s lost=%v: %v\n", name, errors.Is(err, rma.ErrPeerLost), err)
			}()
		}
		wg.Wait()
		return nil
	}
}

func init() {
	signal := func(s syscall.Signal) func() { return func() { check.Must(0, syscall.Kill(os.Getpid(), s)) } }
	partition := func() {
		if !onMadeHost() {
			signal(syscall.SIGSTOP)()
			return
		}
		const rule = "table ip test { chain in { type filter hook input priority 0; ip saddr 10.9.0.1 drop; }; }"
		check.Must(exec.CommandContext(context.Background(), "nft", rule).Output())
	}
	for i, over := range transports {
		programs[fmt.Sprint("partition", i)] = isolate(over, partition)
		programs[fmt.Sprint("killed", i)] = isolate(over, signal(syscall.SIGKILL))
	}
}

func TestHostsPartitionFailsEveryWait(t *testing.T) {
	acrossHosts(t)
	for i := range transports {
		run(t, 2, []string{"WEFT_PEER_TIMEOUT=1500ms"}, program(fmt.Sprint("partition", i))...).fails(t,
			"Send lost=true", "Recv lost=true", "unopened lost=true", "Inbox lost=true", "Fence lost=true", "Rget lost=true",
			"Wait lost=true", "Close lost=true", "Barrier lost=true", "Finalize")
	}
}

func TestHostsKilledPeerEndsTheJob(t *testing.T) {
	acrossHosts(t)
	for i := range transports {
		run(t, 2, []string{"WEFT_PEER_TIMEOUT=5s"}, program(fmt.Sprint("killed", i))...).fails(t)
	}
}

func TestHostsRunTheMainJob(t *testing.T) {
	command := weft(t)
	acrossHosts(t)
	for _, transport := range []string{"mpi", "ofi", "portals"} {
		run(t, 2, nil, command, "threadtest", "-transport", transport, "3", "20000", "8").succeeds(t, "160000 messages", "SUCCESS")
	}
	run(t, 2, nil, command, "ring", "-max", "1000000").succeeds(t, "SUCCESS")
}

// Each rank has channels to its two neighbours, and all are reached through the transport.
func TestMeshMemoryGrowsWithChannelsAndNotWithRanks(t *testing.T) {
	sizes := []int{2, 8}
	if os.Getenv("MANY_RANKS") != "" {
		sizes = append(sizes, 32)
	}
	for _, ranks := range sizes {
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			for i, over := range transports {
				before := check.Heap()
				mesh := check.Must(rma.NewMesh(world, over))
				idle := check.Heap() - before
				check.OK(t, world.Barrier(), check.Must(rma.NewSender[int](mesh, (world.Rank()+1)%ranks, 0)).Send(t.Context(), nil))
				check.Must(check.Must(rma.NewReceiver[int](mesh, (world.Rank()+ranks-1)%ranks, 0)).Recv(t.Context(), nil))
				used := check.Heap() - before
				if world.Rank() == 0 {
					t.Logf("transport %d, %d ranks: %d bytes when idle, %d with a channel in and one out", i, ranks, idle, used)
				}
				if idle > 64<<10+128*ranks || used > idle+192<<10 {
					t.Errorf("transport %d takes %d bytes when idle, and %d in use", i, idle, used)
				}
				check.OK(t, world.Barrier())
			}
		}, mpitest.Env("WEFT_SHARED_MEMORY=off", "WEFT_CHECK=off"), mpitest.Timeout(5*time.Minute))
	}
}

func init() {
	programs["noprecede"] = func(_ context.Context, world *mpi.Comm) error {
		w := check.Must(rma.Allocate[int](world, 1, rma.Software()))
		return errors.Join(w.Fence([]rma.Assert{rma.NoPrecede}[:world.Rank()%2]...), w.Fence())
	}
}

func TestFencesThatDisagreeFailAndDoNotHang(t *testing.T) {
	run(t, 3, nil, program("noprecede")...).fails(t, "only some ranks asserted NoPrecede")
}
