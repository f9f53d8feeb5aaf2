package tests

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

func init() {
	programs["holes"] = func(context.Context, *mpi.Comm) error {
		mappings := func() int { return bytes.Count(check.Must(os.ReadFile("/proc/self/maps")), []byte("\n")) }
		before, buffers := mappings(), make([][]byte, 2000)
		for i := range buffers {
			buffers[i] = bytes.Repeat([]byte{1}, 40<<10)
		}
		for i := 0; i < len(buffers); i += 2 {
			buffers[i] = nil
		}
		debug.FreeOSMemory()
		defer runtime.KeepAlive(buffers)
		if added := mappings() - before; added > 200 {
			return fmt.Errorf("%d holes have added %d mappings", len(buffers)/2, added)
		}
		return nil
	}
}

// onAdapter returns a command with the stand-in for an RDMA adapter in front of its MPI.
func onAdapter(t *testing.T, command ...string) []string {
	adapter := buildMPI(t, "mpicc", "adapter.so", "-shared", "-fPIC", "standin/mpi.c", "standin/pins.c", "-lucs", "-lucm")
	return append([]string{"env", "LD_PRELOAD=" + adapter}, command...)
}

func churner(t *testing.T) string { return build(t, "churn", nil, "go build", "./peers/churn") }

// staleBuffers adds up the stand-in's reports, each of which must be of at least so many buffers.
func (r result) staleBuffers(t *testing.T, ranks, least int) (stale int) {
	t.Helper()
	reports := regexp.MustCompile(`stand-in: (\d+) buffers, \d+ registrations, (\d+) stale`).FindAllStringSubmatch(r.output, -1)
	check.Equal(t, "reports", len(reports), ranks)
	for _, report := range reports {
		if buffers := check.Must(strconv.Atoi(report[1])); buffers < least {
			t.Errorf("the stand-in saw only %d buffers", buffers)
		}
		stale += check.Must(strconv.Atoi(report[2]))
	}
	return stale
}

// This shows that the stand-in can see the fault, and that the Go in use still has it.
func TestHeapGoesStaleWithoutWeft(t *testing.T) {
	r := run(t, 1, nil, onAdapter(t, buildCgo(t, "bare", "./peers/bare"))...)
	r.succeeds(t)
	check.Equal(t, "some buffers were stale", r.staleBuffers(t, 1, 30) > 0, true)
}

func TestHeapStaysRightForSendsReceivesAndWindows(t *testing.T) {
	guest := build(t, "churn.so", nil, "go build -buildmode=c-shared", "./peers/churn")
	for name, command := range map[string][]string{"owner": {churner(t)}, "guest": {buildC(t, "peers/host.c"), guest}} {
		r := run(t, 2, nil, onAdapter(t, command...)...)
		r.succeeds(t, "protection: hooked")
		check.Equal(t, name+"'s stale buffers", r.staleBuffers(t, 2, 90), 0)
	}
}

func TestHeapThatCannotBeHookedIsRefusedUntilTheRemedyIsApplied(t *testing.T) {
	const remedy = "GODEBUG=madvdontneed=0"
	command := onAdapter(t, deny(t), "filters", churner(t))
	run(t, 2, nil, command...).fails(t, "long messages could carry wrong data", "seccomp", remedy)
	r := run(t, 2, []string{remedy}, command...)
	r.succeeds(t, "protection: lazy")
	check.Equal(t, "stale buffers", r.staleBuffers(t, 2, 90), 0)
	run(t, 2, nil, deny(t), "filters", churner(t)).succeeds(t, "protection: none") // no cache is in use
}

func TestHeapHolesAddNoMappings(t *testing.T) {
	for _, godebug := range []string{"", "disablethp=1", "disablethp=1,disablethp=0"} {
		run(t, 1, []string{"GODEBUG=" + godebug}, program("holes")...).succeeds(t)
	}
}
