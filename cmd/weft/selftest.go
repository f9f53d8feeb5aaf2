package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/mpirun"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// selfTest is what the ranks of the doctor's job have found.
type selfTest struct {
	Library     string `json:"library"`
	Path        string `json:"path"`
	Why         string `json:"why"`
	PassedOver  string `json:"passedOver,omitempty"` // a module's library that does not fit the launcher
	ThreadLevel string `json:"threadLevel"`
	Ranks       int    `json:"ranks"`

	Has   []string `json:"has"`
	Lacks []string `json:"lacks"` // each with what it needs
}

const selfTestMark = "self-test passed: "

// weftError matches an error of Weft's in a job's output, with the indented lines that give its reasons.
var weftError = regexp.MustCompile(`weft: (.*(?:\n  .*)*)`)

func startSelfTest(ctx context.Context, launcher string) (*selfTest, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd, err := mpirun.Command(ctx, launcher, 2, self, "doctor", "-rank")
	if err != nil {
		return nil, err
	}
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if _, result, passed := strings.Cut(string(output), selfTestMark); passed && err == nil {
		s := new(selfTest)
		return s, json.NewDecoder(strings.NewReader(result)).Decode(s)
	}
	if ours := weftError.FindSubmatch(output); ours != nil {
		return nil, errors.New(string(ours[1]))
	}
	return nil, errors.Join(err, fmt.Errorf("%.600s", output))
}

// runSelfTest is a rank of the job that startSelfTest starts.
func runSelfTest(ctx context.Context, world *mpi.Comm) error {
	if world.Size() != 2 {
		return fmt.Errorf("the launcher has started %d ranks, and not 2", world.Size())
	}
	passed, err := passRound(ctx, world)
	if err != nil || world.Rank() > 0 {
		return err
	}
	features := mpi.Environment{}.Features()
	for _, f := range libmpi.Features() {
		if features[f.Name] == nil {
			passed.Has = append(passed.Has, f.Name)
		} else {
			passed.Lacks = append(passed.Lacks, f.Name+", which needs "+f.Needs)
		}
	}
	result, err := json.Marshal(passed)
	fmt.Printf("%s%s\n", selfTestMark, result)
	return err
}

// joinSelfTest makes this process a rank of the self-test.
func joinSelfTest(ctx context.Context) (*selfTest, error) {
	world, err := mpi.Init()
	if err != nil {
		return nil, err
	}
	passed, err := passRound(ctx, world)
	if err == nil {
		err = mpi.Finalize()
	}
	if err != nil {
		return nil, err
	}
	return passed, nil
}

// passRound gives the next rank a long message in each of Weft's ways.
func passRound(ctx context.Context, world *mpi.Comm) (*selfTest, error) {
	const ints = 1 << 17
	size := world.Size()
	next, previous := (world.Rank()+1)%size, (world.Rank()+size-1)%size
	out, in, sum := make([]int32, ints), make([]int32, ints), []int{1}
	stamp(out, 7+world.Rank())
	mesh, err := rma.NewMesh(world)
	if err != nil {
		return nil, err
	}
	sender, errSender := rma.NewSender[int32](mesh, next, 0)
	receiver, errReceiver := rma.NewReceiver[int32](mesh, previous, 0)
	team, errTeam := coll.NewTeam(mesh, 0, nil)
	window, errWindow := rma.Allocate[int32](world, ints)
	if err := errors.Join(errSender, errReceiver, errTeam, errWindow); err != nil {
		return nil, err
	}
	ways := []func() error{
		func() error { return mpi.Send(world, out, next, 0) },
		func() error {
			_, err := mpi.Recv(ctx, world, in, previous, 0)
			return errors.Join(err, verify(in, 7+previous))
		},
		func() error { return sender.Send(ctx, out) },
		func() error {
			msg, err := receiver.Recv(ctx, nil)
			if err != nil {
				return err
			}
			return verify(msg, 7+previous)
		},
		func() error { return coll.Allreduce(ctx, team, sum, sum, mpi.Sum) },
	}
	if err := inParallel(len(ways), func(i int) error { return ways[i]() }); err != nil {
		return nil, err
	}
	if err := errors.Join(window.Fence(), window.Put(out, next, 0), window.Fence(), verify(window.Local(), 7+previous)); err != nil || sum[0] != size {
		return nil, errors.Join(err, errPayload)
	}
	about, err := mpi.About()
	level := [...]string{"single", "funneled", "serialized", "multiple"}[about.ThreadLevel]
	return &selfTest{Library: strings.Join(strings.Fields(about.Library), " "), Path: about.Path, Why: launch.Why(), PassedOver: launch.Detect().PassedOver(), ThreadLevel: level, Ranks: size}, err
}
