package tests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/mpirun"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pool"
	"github.com/weft-hpc/weft/rma"
)

func init() {
	programs["lost-worker"] = mapUntilAWorkerIsLost
	programs["progress"] = func(ctx context.Context, world *mpi.Comm) (err error) {
		same := func(_ context.Context, i int) (int, error) { return i, nil }
		for _, failure := range pool.Map(ctx, world, slices.Values(make([]int, 50)), same, pool.Progress(50)) {
			err = failure
		}
		return err
	}
}

// mapUntilAWorkerIsLost has rank 1 cut itself off from rank 0 in the middle of an endless map.
func mapUntilAWorkerIsLost(ctx context.Context, world *mpi.Comm) error {
	cutOff := sync.OnceFunc(func() {
		if !onMadeHost() {
			check.Must(0, syscall.Kill(os.Getpid(), syscall.SIGSTOP))
			return
		}
		const rule = "table ip test { chain in { type filter hook input priority 0; ip saddr 10.9.0.1 drop; }; }"
		check.Must(exec.CommandContext(ctx, "nft", rule).Output())
	})
	endless := func(yield func(int) bool) {
		for i := 0; yield(i); i++ { //nolint:revive // the loop is all of it
		}
	}
	next, whole := 0, true
	for r, err := range pool.Map(ctx, world, endless, func(_ context.Context, i int) (int, error) {
		if world.Rank() == 1 && i > 1000 {
			cutOff()
			time.Sleep(time.Minute)
		}
		return -i, nil
	}) {
		if err != nil {
			fmt.Printf("lost=%v whole=%v: %v\n", errors.Is(err, rma.ErrPeerLost), whole, err)
			return err
		}
		whole = whole && r == pool.Result[int, int]{Index: next, In: next, Out: -next}
		next++
	}
	return nil
}

func TestHostsPartitionEndsAMapWithTheLossOfItsWorker(t *testing.T) {
	acrossHosts(t)
	run(t, 2, []string{"WEFT_PEER_TIMEOUT=1500ms"}, program("lost-worker")...).fails(t, "lost=true whole=true: pool: a worker is lost")
}

// openTerminal returns the two sides of a new pseudo-terminal.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Skip("there are no pseudo-terminals:", err)
	}
	var locked, number uint32
	for request, argument := range map[uintptr]*uint32{syscall.TIOCSPTLCK: &locked, syscall.TIOCGPTN: &number} {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, screen.Fd(), request, uintptr(unsafe.Pointer(argument))); errno != 0 {
			t.Fatal(errno)
		}
	}
	return screen, check.Must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0))
}

// runOnTerminal is run with the output on a terminal.
func runOnTerminal(t *testing.T, ranks int, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	cmd := check.Must(mpirun.Command(ctx, "", ranks, args...))
	if ranks == 0 {
		cmd = exec.CommandContext(ctx, args[0], args[1:]...)
	}
	screen, terminal := openTerminal(t)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	check.OK(t, cmd.Start(), terminal.Close())
	output, _ := io.ReadAll(screen) // it ends with an error, once the job has closed the terminal
	return result{string(output), errors.Join(cmd.Wait(), screen.Close())}
}

func TestProgressIsABarOnATerminalAndPlainLinesInALog(t *testing.T) {
	for _, ranks := range []int{0, 2} {
		runOnTerminal(t, ranks, program("progress")...).succeeds(t, "\r[====================] 50 of 50 tasks (100%)")
		log := run(t, ranks, nil, program("progress")...)
		log.succeeds(t, "pool: 50 of 50 tasks (100%)")
		check.Equal(t, "the log has a terminal's controls", strings.ContainsAny(log.output, "\r\x1b"), false)
	}
}
