package tests

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/transport/shm"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// launchThrough puts a command in front of the launcher. It is not run again in the ranks.
func launchThrough(t *testing.T, wrapper func() string) {
	t.Helper()
	if os.Getenv("WRAPPED") == "" {
		t.Setenv("WEFT_MPIRUN", wrapper()+" "+launcher())
		t.Setenv("WRAPPED", "1")
	}
}

// exchange sends a long message to the peer in every way, and checks the one that comes back.
func exchange(t *testing.T, world *mpi.Comm, mesh *rma.Mesh, n int) {
	t.Helper()
	ctx, peer, got := t.Context(), world.Rank()^1, make([]int32, n)
	sent := check.Must(mpi.Isend(world, check.Sequence[int32](world.Rank(), n), peer, 0))
	check.OK(t, check.Err(mpi.Recv(ctx, world, got, peer, 0)), check.Err(sent.Wait(ctx)))
	check.Equal(t, "message", got, check.Sequence[int32](peer, n))
	swap(t, mesh, world.Rank(), peer, n)
	putAndGet(t, world, n)
}

// swap sends n ints to a peer over a channel, and checks those that come back.
func swap(t *testing.T, mesh *rma.Mesh, rank, peer, n int) {
	t.Helper()
	s, r := check.Must(rma.NewSender[int32](mesh, peer, -1)), check.Must(rma.NewReceiver[int32](mesh, peer, -1))
	wait := check.Go(t, 1, func(int) error { return errors.Join(s.Send(t.Context(), check.Sequence[int32](rank, n)), s.Close()) })
	check.Equal(t, "channel", check.Must(r.Recv(t.Context(), nil)), check.Sequence[int32](peer, n))
	wait()
	check.OK(t, r.Close())
}

func putAndGet(t *testing.T, world *mpi.Comm, n int, opts ...rma.WindowOption) {
	t.Helper()
	peer, out, got := world.Rank()^1, check.Sequence[int32](world.Rank(), n), make([]int32, n)
	w := check.Must(rma.Create(world, make([]int32, n), opts...))
	check.OK(t, w.Fence(), w.Put(out, peer, 0), w.Fence(), w.Get(got, peer, 0), w.Fence())
	check.Equal(t, "put", w.Local(), check.Sequence[int32](peer, n))
	check.Equal(t, "get", got, out)
	check.OK(t, w.Close())
}

func TestLongMessagesArriveWhereOtherProcessesCannotBeRead(t *testing.T) {
	launchThrough(t, func() string { return deny(t) + " processes" })
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		exchange(t, world, check.Must(rma.NewMesh(world)), 4<<20)
	}, mpitest.Timeout(20*time.Second))
}

// withSmallDisk makes the test's jobs see a small file system over a directory.
func withSmallDisk(t *testing.T, dir, size string) {
	launchThrough(t, func() string {
		wrapper := check.Must(filepath.Abs("bin/small-disk"))
		if output, err := exec.CommandContext(t.Context(), wrapper, dir, size, "true").CombinedOutput(); err != nil && os.Getenv("CI") == "" {
			t.Skipf("no privilege to mount a file system: %s", output)
		}
		return wrapper + " " + dir + " " + size
	})
}

func TestDirectCollectivesFailWhenThereIsNoRoomForARing(t *testing.T) {
	withSmallDisk(t, "/dev/shm", "64m")
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if check.Must(world.SplitShared()).Size() == 1 {
			return
		}
		meet := func() { check.Must(check.Must(world.Ibarrier()).Wait(t.Context())) } // through MPI
		if meet(); world.Rank() == 0 {
			filler, size := check.Must(os.Create("/dev/shm/filler")), int64(0)
			defer func() { check.OK(t, filler.Close()) }()
			check.OK(t, os.Remove(filler.Name()))
			for page := make([]byte, 4<<10); check.Err(filler.Write(page)) == nil; {
				size += int64(len(page))
			}
			check.OK(t, filler.Truncate(size-96<<10)) // too little for a ring, and enough for MPI
		}
		meet()
		blocks := mpi.Blocks{Counts: []int{1, 1}}
		check.Is(t, world.Barrier(), rma.ErrNoMemory)
		check.Is(t, mpi.Alltoallv(world, []int{0, 0}, blocks, []int{1, 1}, blocks), rma.ErrNoMemory)
		meet()
	}, mpitest.Env("WEFT_DIRECT=on"))
}

func TestLongMessagesLeaveTheLastOfSharedMemoryToMPI(t *testing.T) {
	withSmallDisk(t, "/dev/shm", "64m")
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if check.Must(world.SplitShared()).Size() == 1 {
			return
		}
		mesh, rank := check.Must(rma.NewMesh(world)), world.Rank()
		s, r := check.Must(rma.NewSender[int32](mesh, rank^1, 0)), check.Must(rma.NewReceiver[int32](mesh, rank^1, 0))
		free := func() int {
			_, free, err := shm.Space()
			check.OK(t, err)
			return free
		}
		if check.OK(t, world.Barrier()); rank == 0 {
			check.OK(t, os.WriteFile("/dev/shm/filler", make([]byte, free()-3<<20), 0o600))
		}
		check.OK(t, world.Barrier())
		before, message := free(), check.Sequence[int32](0, 1<<17)
		wait := check.Go(t, 1, func(int) error { return s.Send(t.Context(), message) })
		check.Equal(t, "the message", check.Must(r.Recv(t.Context(), nil)), message)
		wait()
		check.Equal(t, "the chunks' worth of memory that it has taken", (before-free())/shm.ChunkSize, 0)
		check.OK(t, world.Barrier())
		check.Equal(t, "TrySend, which cannot stream, has sent", check.Must(s.TrySend(message)), true)
		check.Equal(t, "its message", check.Must(r.Recv(t.Context(), nil)), message)
	})
}

func TestDockersSharedMemory(t *testing.T) {
	withSmallDisk(t, "/dev/shm", "64m")
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		mesh, peer := check.Must(rma.NewMesh(world)), world.Rank()^1
		exchange(t, world, mesh, 4<<20)
		teams, gradients := make([]*coll.Team, 100), make([]float32, 1<<17)
		for id := range teams {
			teams[id] = check.Must(coll.NewTeam(mesh, id, nil))
			check.OK(t, coll.Allreduce(t.Context(), teams[id], gradients, gradients, mpi.Sum))
		}
		greedy, long := check.Must(coll.NewTeam(mesh, -1, nil, coll.Scratch(256<<20))), make([]byte, 64<<20)
		check.Is(t, coll.Allreduce(t.Context(), greedy, long, long, mpi.Sum), rma.ErrNoMemory)
		for _, team := range append(teams, greedy) {
			check.OK(t, team.Close())
		}
		time.Sleep(100 * time.Millisecond)

		check.Is(t, check.Err(rma.Allocate[byte](world, 20<<20)), rma.ErrNoMemory, "--shm-size")
		check.Is(t, check.Err(rma.AllocateShared[byte](world, world.Rank()/3*100<<20)), rma.ErrNoMemory)
		check.OK(t, check.Must(rma.Allocate[byte](world, 1<<20)).Close())

		check.Is(t, check.Err(rma.NewSender[byte](mesh, peer, 0, rma.Buffer(100<<20))), rma.ErrNoMemory, "--shm-size")
		check.OK(t, world.Barrier())
		for id := 0; id < 20 && world.Rank() == 0; id++ { // 200 MB in all, so closed rings must come back
			s := check.Must(rma.NewSender[byte](mesh, peer, id, rma.Buffer(10<<20)))
			check.OK(t, s.Close(), mpi.Send(world, []int{}, 1, 1), check.Err(mpi.Recv(t.Context(), world, []int{}, 1, 1)))
		}
		for id := 0; id < 20 && world.Rank() == 1; id++ {
			check.Must(mpi.Recv(t.Context(), world, []int{}, 0, 1))
			check.OK(t, check.Must(rma.NewReceiver[byte](mesh, peer, id)).Close(), mpi.Send(world, []int{}, 0, 1))
		}
		for id := 0; id < 20000 && world.Rank() == 0; id++ {
			check.OK(t, check.Must(rma.NewSender[byte](mesh, peer, 100+id)).Send(t.Context(), []byte{1}))
		}
		check.OK(t, world.Barrier())
		names := check.Must(filepath.Glob("/dev/shm/weft*"))
		check.Equal(t, "files that a killed job would leave", names, nil)
	})
}

// Each hop of a ring needs another rank to get a core. Ranks that only spun would take a time slice for
// each, and several minutes for this.
func TestRanksThatOutnumberTheCoresDoNotCollapse(t *testing.T) {
	launchThrough(t, func() string { return "taskset --cpu-list " + firstCPU() })
	mpitest.Run(t, 8, func(t *testing.T, world *mpi.Comm) {
		ctx, mesh, buf := t.Context(), check.Must(rma.NewMesh(world)), []int{0}
		next, prev := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		s, r := check.Must(rma.NewSender[int](mesh, next, 0)), check.Must(rma.NewReceiver[int](mesh, prev, 0))
		pass := func() {
			if world.Rank() != 0 {
				check.Must(r.Recv(ctx, buf[:0]))
			}
			buf[0]++
			check.OK(t, s.Send(ctx, buf))
			if world.Rank() == 0 {
				check.OK(t, check.Err(r.Recv(ctx, buf[:0])), mpi.Send(world, buf, next, 0))
			}
			check.Must(mpi.Recv(ctx, world, buf, prev, 0))
			if world.Rank() != 0 {
				check.OK(t, mpi.Send(world, buf, next, 0))
			}
		}
		const laps = 1000
		for range laps {
			pass()
		}
		check.Equal(t, "hops", buf[0], laps*world.Size())
	}, mpitest.Env("OMPI_MCA_hwloc_base_binding_policy=none"), mpitest.Timeout(time.Minute))
}

func firstCPU() string {
	status := check.Must(os.ReadFile("/proc/self/status"))
	return string(regexp.MustCompile(`Cpus_allowed_list:\s*(\d+)`).FindSubmatch(status)[1])
}
