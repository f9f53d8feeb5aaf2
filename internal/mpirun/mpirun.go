// Package mpirun starts jobs for tests and benchmarks, under any launcher.
package mpirun

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/setting"
)

// permissions lets Open MPI run as root, and start more ranks than there are cores. MPICH needs neither.
var permissions = []string{
	"OMPI_ALLOW_RUN_AS_ROOT=1",
	"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
	"OMPI_MCA_rmaps_base_oversubscribe=1",                  // Open MPI 4
	"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe", // Open MPI 5
}

// Launcher returns the command line in WEFT_MPIRUN, or else the path of mpirun or mpiexec.
func Launcher() (string, error) {
	if chosen := strings.TrimSpace(setting.Launcher.Text()); chosen != "" {
		return chosen, nil
	}
	mpirun, _ := exec.LookPath("mpirun")   // empty if not found
	mpiexec, _ := exec.LookPath("mpiexec") // likewise
	if mpirun == "" && mpiexec == "" {
		return "", errors.New("found neither mpirun nor mpiexec; install an MPI (on Debian and Ubuntu: apt install mpich, or openmpi-bin), or set WEFT_MPIRUN")
	}
	return cmp.Or(mpirun, mpiexec), nil
}

// Command returns a command that runs args on the given number of ranks. An empty launcher means
// Launcher's. The end of ctx ends the job.
func Command(ctx context.Context, launcher string, ranks int, args ...string) (*exec.Cmd, error) {
	if launcher == "" {
		var err error
		if launcher, err = Launcher(); err != nil {
			return nil, err
		}
	}
	line := slices.Concat(strings.Fields(launcher), []string{"-n", strconv.Itoa(ranks)}, args)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = slices.Concat(permissions, launch.Environ()) // the user's settings win
	// A launcher passes SIGTERM on to its ranks, which SIGKILL could leave behind.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd, cmd.Err
}
