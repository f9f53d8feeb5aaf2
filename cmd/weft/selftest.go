package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/weft-hpc/weft/internal/launch"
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
	ThreadLevel string `json:"threadLevel"`
}

const selfTestMark = "self-test passed: "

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
	if _, ours, said := strings.Cut(string(output), "weft: "); said {
		ours, _, _ = strings.Cut(ours, "\n")
		return nil, errors.New(ours)
	}
	return nil, errors.Join(err, fmt.Errorf("%.600s", output))
}

// runSelfTest gives the other rank a long message in each of Weft's ways.
func runSelfTest(ctx context.Context, world *mpi.Comm) error {
	const ints = 1 << 17
	if world.Size() != 2 {
		return fmt.Errorf("the launcher has started %d ranks, and not 2", world.Size())
	}
	peer, out, in, sum := 1-world.Rank(), make([]int32, ints), make([]int32, ints), []int{1}
	stamp(out, 7+world.Rank())
	mesh, err := rma.NewMesh(world)
	if err != nil {
		return err
	}
	sender, errSender := rma.NewSender[int32](mesh, peer, 0)
	receiver, errReceiver := rma.NewReceiver[int32](mesh, peer, 0)
	team, errTeam := coll.NewTeam(mesh, 0, nil)
	window, errWindow := rma.Allocate[int32](world, ints)
	if err := errors.Join(errSender, errReceiver, errTeam, errWindow); err != nil {
		return err
	}
	ways := []func() error{
		func() error { return mpi.Send(world, out, peer, 0) },
		func() error {
			_, err := mpi.Recv(ctx, world, in, peer, 0)
			return errors.Join(err, verify(in, 7+peer))
		},
		func() error { return sender.Send(ctx, out) },
		func() error {
			msg, err := receiver.Recv(ctx, nil)
			if err != nil {
				return err
			}
			return verify(msg, 7+peer)
		},
		func() error { return coll.Allreduce(ctx, team, sum, sum, mpi.Sum) },
	}
	if err := inParallel(len(ways), func(i int) error { return ways[i]() }); err != nil {
		return err
	}
	if err := errors.Join(window.Fence(), window.Put(out, peer, 0), window.Fence(), verify(window.Local(), 7+peer)); err != nil || sum[0] != 2 {
		return errors.Join(err, errPayload)
	}
	about, err := mpi.About()
	if err != nil || world.Rank() > 0 {
		return err
	}
	level := [...]string{"single", "funneled", "serialized", "multiple"}[about.ThreadLevel]
	result, err := json.Marshal(selfTest{strings.Join(strings.Fields(about.Library), " "), about.Path, launch.Why(), level})
	fmt.Printf("%s%s\n", selfTestMark, result)
	return err
}
