package tests

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/opaque"
	"github.com/weft-hpc/weft/internal/p2p"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/pool"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// child is a command that runs one of the programs.
func child(name string, n int) mpi.Command {
	words := program(name)
	return mpi.Command{Path: words[0], Args: words[1:], N: n}
}

// want is check.Equal for a program.
func want[T any](what string, got, wanted T) {
	if diff := cmp.Diff(wanted, got); diff != "" {
		panic(what + " (-want +got):\n" + diff)
	}
}

func allWeft(c *mpi.Comm) bool { return opaque.Cast[p2p.Comm](c).AllWeft() }

// skipWithoutSpawn skips under the one library that cannot spawn.
func skipWithoutSpawn(t *testing.T) {
	t.Helper()
	if strings.HasSuffix(launcher(), "mpirun.mpich") {
		t.Skip("MPICH 4.0 over UCX cannot spawn")
	}
}

// together uses all that a merged communicator offers. Two parents and three children call it.
func together(ctx context.Context, world, inter *mpi.Comm, isChild bool) {
	all := check.Must(inter.Merge(isChild))
	me, next, first := all.Rank(), (all.Rank()+1)%5, map[bool]int{true: 2}[isChild]
	want("rank and size", []int{me, all.Size()}, []int{first + world.Rank(), 5})

	group, remote := check.Must(all.Group()), check.Must(inter.RemoteGroup())
	want("the rank in the group", group.Rank(), me)
	want("the world in the group", check.Must(world.Group()).Translate(group), check.Sequence[int](first, world.Size()))
	want("the others in the group", remote.Translate(group), check.Sequence[int](2-first, 5-world.Size()))
	if pair := check.Must(all.Create(check.Must(group.Include(4, 0)))); pair != nil {
		want("the pair", check.Must(mpi.AllgatherValue(pair, me)), []int{4, 0})
	}
	half := check.Must(inter.Split(world.Rank()%2, -world.Rank()))
	others := make([]int, half.RemoteSize())
	check.Must(0, mpi.Allgather(half, others, []int{me}))
	want("the other half", others, [][]int{{4, 2}, {3}, {0}, {1}, {0}}[me])

	mesh := check.Must(rma.NewMesh(all))
	check.Must(0, check.Must(rma.NewSender[int](mesh, next, 0)).Send(ctx, []int{me}))
	want("the channel", check.Must(check.Must(rma.NewReceiver[int](mesh, (me+4)%5, 0)).Recv(ctx, nil)), []int{(me + 4) % 5})
	sum := []int{me}
	check.Must(0, coll.Allreduce(ctx, check.Must(coll.NewTeam(mesh, 1, check.Sequence[int](0, 5))), sum, sum, mpi.Sum))
	want("the team's sum", sum, []int{10})

	for _, option := range []rma.WindowOption{nil, rma.Software()} { // they and the mesh are left to Finalize
		w := check.Must(rma.Allocate[int](all, 1, option))
		check.Must(0, errors.Join(w.Fence(), w.Put([]int{me}, next, 0), w.Fence()))
		want("the window", w.Local(), []int{(me + 4) % 5})
	}

	var squares []int
	for r, err := range pool.Map(ctx, all, slices.Values([]int{1, 2, 3}), func(_ context.Context, n int) (int, error) { return n * n, nil }) {
		squares = append(squares, check.Must(r.Out, err))
	}
	if me == 0 {
		want("the pool", squares, []int{1, 4, 9})
		fmt.Println("all of it works; all run Weft:", allWeft(all))
	}
	want("the ranks agree on who runs Weft", check.Must(mpi.AllgatherValue(all, allWeft(all))), slices.Repeat([]bool{allWeft(inter)}, 5))
}

func init() {
	programs["merging parent"] = func(ctx context.Context, world *mpi.Comm) error {
		want("the parent of a job that was launched", check.Must(mpi.Parent()) == nil, true)
		var commands []mpi.Command
		if world.Rank() == 1 {
			commands = []mpi.Command{child("merging child", 2), child("merging child", 1)}
			commands[1].Path, commands[1].Args = "env", append([]string{"WEFT_TEST_LAST=yes", commands[1].Path}, commands[1].Args...)
			commands[1].Info = map[string]string{"wdir": "/usr"}
		}
		together(ctx, world, check.Must(world.Spawn(1, commands...)), false)
		return nil
	}
	programs["merging child"] = func(ctx context.Context, world *mpi.Comm) error {
		parent := check.Must(mpi.Parent())
		want("Parent gives the same again", check.Must(mpi.Parent()) == parent, true)
		if want("the second command", os.Getenv("WEFT_TEST_LAST") != "", world.Rank() == 2); world.Rank() == 2 {
			want("the working directory", check.Must(os.Getwd()), "/usr")
		}
		together(ctx, world, parent, true)
		return nil
	}

	// Each side leaves in each way, and either the parent or the child does so first.
	leave := func(c *mpi.Comm, how int, late bool) error {
		if late {
			time.Sleep(200 * time.Millisecond)
		}
		return []func() error{c.Close, c.Disconnect, func() error { return nil }}[how]()
	}
	programs["leaving parent"] = func(ctx context.Context, world *mpi.Comm) error {
		var earlier mpi.Group
		for i, ways := range [][2]int{{0, 1}, {1, 1}, {1, 2}, {2, 2}, {2, 0}} {
			c := check.Must(world.Spawn(0, child("leaving child", 1)))
			group := check.Must(c.RemoteGroup())
			want("the processes that two spawns share", group.Intersection(earlier).Size(), 0)
			check.Must(0, mpi.Send(c, []int{ways[1], i % 2}, 0, 0))
			if earlier = group; i%2 == 0 {
				time.Sleep(200 * time.Millisecond)
			}
			last := make([]int, 1)
			check.Must(mpi.Recv(ctx, c, last, 0, 0))
			want("the child's last message", last[0], 42)
			check.Must(0, leave(c, ways[0], false))
		}
		return mpi.Send(check.Must(world.Spawn(0, child("leaving child", 1))), []int{2, 2}, 0, 0)
	}
	programs["leaving child"] = func(ctx context.Context, _ *mpi.Comm) error {
		parent, order := check.Must(mpi.Parent()), make([]int, 2)
		if check.Must(mpi.Recv(ctx, parent, order, 0, mpi.AnyTag)); order[1] < 2 {
			check.Must(0, mpi.Send(parent, []int{42}, 0, 0))
		}
		check.Must(0, leave(parent, order[0], order[1] > 0))
		want("Parent is nil after it has been closed", check.Must(mpi.Parent()) == nil, order[0] < 2)
		return nil
	}

	programs["parent of C"] = func(ctx context.Context, world *mpi.Comm) error {
		for _, how := range []string{"disconnect", "end"} {
			c := check.Must(world.Spawn(0, mpi.Command{Path: os.Getenv("WEFT_TEST_CHILD"), Args: []string{how}, N: 2}))
			for rank := range c.RemoteSize() {
				n := []int32{int32(20 + rank)}
				check.Must(0, mpi.Send(c, n, rank, 5))
				check.Must(mpi.Recv(ctx, c, n, rank, 0))
				fmt.Println(how, n, allWeft(c))
			}
			if how == "disconnect" {
				check.Must(0, c.Disconnect())
			}
		}
		return nil
	}

	programs["child of C"] = func(context.Context, *mpi.Comm) error {
		parent := check.Must(mpi.Parent())
		return errors.Join(mpi.Send(parent, []int32{7}, 0, 0), parent.Disconnect())
	}

	programs["parent of any"] = func(ctx context.Context, world *mpi.Comm) error {
		words := strings.Split(os.Getenv("WEFT_TEST_CHILD"), ",")
		c, err := world.Spawn(0, mpi.Command{Path: words[0], Args: words[1:], N: 1})
		if err == nil {
			_, err = mpi.Recv(ctx, c, []int{0}, 0, 0)
		}
		return err
	}
	programs["failing child"] = func(context.Context, *mpi.Comm) error { return errors.New("the child has failed") }

	programs["waiting parent"] = func(ctx context.Context, world *mpi.Comm) error {
		c := check.Must(world.Spawn(0, child("slow child", 1)))
		check.Must(mpi.Recv(ctx, c, []int{0}, 0, 0))
		check.Must(0, c.Barrier())
		fmt.Println("the child has come")
		return check.Err(mpi.Recv(ctx, world, []int{0}, 1-world.Rank(), 0))
	}
	programs["slow child"] = func(context.Context, *mpi.Comm) error {
		parent := check.Must(mpi.Parent())
		time.Sleep(2 * time.Second)
		check.Must(0, errors.Join(mpi.Send(parent, []int{0}, 0, 0), mpi.Send(parent, []int{0}, 1, 0)))
		time.Sleep(2 * time.Second)
		return parent.Barrier()
	}
}

func TestSpawnedRanksShareMeshesTeamsWindowsAndPools(t *testing.T) {
	skipWithoutSpawn(t)
	dir := t.TempDir()
	for _, env := range [][]string{{"WEFT_CHECK=off"}, {"WEFT_DIRECT=on", "WEFT_CHECK=on", "WEFT_TRACE=" + dir}} {
		run(t, 2, env, program("merging parent")...).succeeds(t, "all of it works; all run Weft: true")
	}
	traces := check.Must(filepath.Glob(dir + "/child.*/rank.*.trace"))
	if len(traces) != 3 {
		t.Fatalf("the children's traces are %v", traces)
	}
	for _, dir := range []string{dir, filepath.Dir(traces[0])} {
		run(t, 0, nil, weft(t), "report", dir).succeeds(t, "Comm.Merge")
	}
}

func TestSpawnedJobEndsWhicheverSideLeavesFirst(t *testing.T) {
	skipWithoutSpawn(t)
	r := run(t, 1, nil, program("leaving parent")...)
	r.succeeds(t)
	check.Equal(t, "the processes that have ended", strings.Count(r.output, "ended"), 7)
}

func TestSpawningWorksWithAChildOrAParentInC(t *testing.T) {
	skipWithoutSpawn(t)
	run(t, 1, []string{"WEFT_TEST_CHILD=" + buildC(t, "peers/child.c")}, program("parent of C")...).
		succeeds(t, "disconnect [40] false", "disconnect [42] false", "end [40] false", "end [42] false")
	run(t, 1, nil, append([]string{buildC(t, "peers/child.c")}, program("child of C")...)...).succeeds(t, "the child has sent 7", "ended")
}

func TestSpawnRefusesBadCommandsOnEveryRank(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if check.Must(mpi.About()).Library == "MPICH Version: 4.0.2" {
			check.Is(t, check.Err(world.Spawn(0, child("hello", 1))), errors.ErrUnsupported, "MPICH 5")
			return
		}
		for _, c := range []struct {
			mpi.Command
			cause  error
			phrase string
		}{
			{mpi.Command{Path: "/no/such/program", N: 1}, fs.ErrNotExist, "/no/such/program"},
			{mpi.Command{Path: "no-such-program", N: 1}, fs.ErrNotExist, "no-such-program"},
			{mpi.Command{Path: "/etc/passwd", N: 1}, fs.ErrPermission, "/etc/passwd"},
			{mpi.Command{N: 1}, mpi.ErrInvalid, "Path"},
			{mpi.Command{Path: "true"}, mpi.ErrInvalid, "N is 0"},
			{mpi.Command{Path: "true", N: -1}, mpi.ErrInvalid, "N is -1"},
			{mpi.Command{Path: "true", N: 1 << 32}, mpi.ErrInvalid, "32 bits"},
			{mpi.Command{Path: "true", N: 1, Args: []string{"a\x00b"}}, mpi.ErrInvalid, "NUL"},
			{mpi.Command{Path: "true", N: 1, Args: []string{strings.Repeat("x", 50_000)}}, mpi.ErrInvalid, "too long"},
			{mpi.Command{Path: "true", N: 1, Info: map[string]string{"host": "a\nb"}}, mpi.ErrInvalid, "newline"},
			{mpi.Command{Path: "true", N: 1, Info: map[string]string{"": "x"}}, mpi.ErrInvalid, "hint"},
			{mpi.Command{Path: "true", N: 1, Info: map[string]string{"wdir": "/no/such"}}, fs.ErrNotExist, "wdir"},
		} {
			check.Is(t, check.Err(world.Spawn(1, child("hello", 1), c.Command)), c.cause, "command 1", c.phrase)
		}
		check.Is(t, check.Err(world.Spawn(0)), mpi.ErrInvalid, "no command")
		check.Is(t, check.Err(world.Spawn(2, child("hello", 1))), mpi.ErrInvalid, "rank 2")
		check.Is(t, check.Err(world.Spawn(world.Rank(), child("hello", 1))), mpi.ErrMismatch, "root")
		check.Is(t, world.Disconnect(), mpi.ErrInvalid, "world")

		// The arguments reach the program as they are.
		args := []string{"", "two words", " ", "a=b", "$(exit 1) `x` ; '\"\\n %s", "line\nendcmd\n", "-n", ":", "é\xff", strings.Repeat("long ", 7000), ""}
		file, hello := filepath.Join(mpitest.TempDir(t), "args"), program("hello")
		script := `printf '%s\0' "$@" >"$0"; exec ` + strings.Join(hello, " ")
		c := check.Must(world.Spawn(0, mpi.Command{Path: "sh", Args: append([]string{"-c", script, file}, args...), N: 1}))
		check.Equal(t, "the arguments", strings.Split(string(check.Must(os.ReadFile(file))), "\x00"), append(args, ""))
		check.OK(t, c.Close())
	})
}

func TestSpawnedChildThatDiesEndsTheJob(t *testing.T) {
	skipWithoutSpawn(t)
	run(t, 1, []string{"WEFT_TEST_CHILD=true"}, program("parent of any")...).fails(t, "/true has ended before it started MPI")
	run(t, 1, []string{"WEFT_TEST_CHILD=false"}, program("parent of any")...).fails(t)
	failing := "WEFT_TEST_CHILD=" + strings.Join(program("failing child"), ",")
	run(t, 1, []string{failing}, program("parent of any")...).fails(t, "the child has failed")
	// MPICH's launcher kills the process group of the program that has started it.
	run(t, 0, append(ownLibrary(t), failing), append([]string{"setsid", "-w"}, program("parent of any")...)...).fails(t, "the child has failed")
}

func TestDeadlockOfSomeIsNotAWaitForASpawnedRank(t *testing.T) {
	skipWithoutSpawn(t)
	r := run(t, 2, []string{"WEFT_CHECK=on"}, program("waiting parent")...)
	r.fails(t, "the child has come", "deadlock")
	check.Equal(t, "the report comes after the child", strings.Index(r.output, "deadlock") > strings.Index(r.output, "the child has come"), true)
}

// ownLibrary returns the environment in which a process without a launcher loads the library of the tests' launcher.
// It may run as root there, as the tests' other jobs may.
func ownLibrary(t *testing.T) []string {
	t.Helper()
	r := run(t, 1, nil, program("library path")...)
	r.succeeds(t)
	return []string{"WEFT_MPI_LIB=" + strings.Fields(r.output)[0], "PRTE_ALLOW_RUN_AS_ROOT=1", "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1"}
}

func init() {
	programs["library path"] = func(context.Context, *mpi.Comm) error { return check.Err(fmt.Println(check.Must(mpi.About()).Path)) }
}

func TestExampleWorkersStartsItsOwnRanks(t *testing.T) {
	skipWithoutSpawn(t)
	run(t, 0, ownLibrary(t), build(t, "workers", nil, "go build", "../examples/workers"), "-workers=3", "-below=100000").
		succeeds(t, "4 processes have found 9592 primes")
}
