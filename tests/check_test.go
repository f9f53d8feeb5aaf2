package tests

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

func init() {
	options["leftovers"] = mpi.Check()
	programs["leftovers"] = func(_ context.Context, world *mpi.Comm) error {
		dup := check.Must(world.Dup())
		if world.Rank() == 0 {
			for range 3 {
				check.Must(0, mpi.Send(world, []int{1, 2}, 1, 5))
			}
			check.Must(mpi.Isend(dup, make([]float64, 1<<17), 1, 6))
			return nil
		}
		check.Must(mpi.Irecv(world, []int{0}, 0, 7))
		withdrawn := check.Must(mpi.Irecv(world, []int{0}, 0, 8))
		return errors.Join(withdrawn.Cancel(), dup.Close())
	}
}

func TestCheckReportsWhatIsLeftAtTheEnd(t *testing.T) {
	for _, mode := range []string{"WEFT_DIRECT=off", "WEFT_DIRECT=on"} {
		r := run(t, 2, []string{mode}, program("leftovers")...)
		r.succeeds(t,
			"rank 1 never received a message with tag 5 from rank 0: mpi.Send at ", "with 2 × int (3 times)",
			"rank 1 never received a message with tag 6 from rank 0: mpi.Isend at ", "with 131072 × float64",
			"rank 1 never completed a request: mpi.Irecv at ", "tag 7")
		check.Equal(t, "findings in:\n"+r.output, []int{strings.Count(r.output, "weft: check:"), strings.Count(r.output, "check_test.go:")}, []int{3, 3})
	}
}

func TestCheckNeedsEveryRank(t *testing.T) {
	args := append(program("leftovers"), ":", "-n", "1", weft(t), "threadtest", "1", "1", "8")
	run(t, 1, []string{"WEFT_CHECK=off"}, args...).fails(t, "some ranks have asked for check mode and others have not")
}

func TestRaceDetectorSeesBuffersThatOperationsOwn(t *testing.T) {
	racy := build(t, "racy", nil, "go build -race", "./peers/racy")
	for _, mode := range []string{"WEFT_DIRECT=off", "WEFT_DIRECT=on"} {
		env := []string{mode, "WEFT_CHECK=off", "GORACE=atexit_sleep_ms=0 exitcode=0"}
		r := run(t, 2, env, racy)
		r.succeeds(t, "main.readsBeforeWait", "main.writesWhileSending", "main.readsDuringReduction", "ownedByAnOperationInProgress")
		if strings.Contains(r.output, "main.waitsFirst") {
			t.Errorf("correct code is reported:\n%s", r.output)
		}
	}
}
