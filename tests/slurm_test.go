//go:build slurm

// These run beside the Slurm of bin/slurm. MODULES lists the prefixes of more MPIs, each after the protocol that it speaks.

package tests

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
)

func init() {
	programs["killed"] = func(_ context.Context, world *mpi.Comm) error {
		if err := world.Barrier(); err != nil || world.Rank() != 1 {
			return world.Barrier()
		}
		check.Must(0, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		time.Sleep(time.Minute)
		return nil
	}
}

// srun runs a step of three ranks, in which only they have the variables.
func srun(t *testing.T, protocol string, env []string, command ...string) result {
	t.Helper()
	return run(t, 0, nil, slices.Concat([]string{"srun", "--mpi=" + protocol, "-n", "3", "env"}, env, command)...)
}

// everyModule calls f for Debian's MPICH, and for each of MODULES with the variables that load it.
func everyModule(t *testing.T, f func(t *testing.T, protocol, prefix string, env []string)) {
	copied := "pmi2:" + module(t, systemLibrary("libmpich.so.12"), "libmpi.so.12")
	for _, entry := range append(strings.Fields(os.Getenv("MODULES")), copied) {
		protocol, prefix, _ := strings.Cut(entry, ":")
		t.Run(protocol+"/"+filepath.Base(prefix), func(t *testing.T) { f(t, protocol, prefix, []string{"LD_LIBRARY_PATH=" + prefix + "/lib"}) })
	}
}

func TestSlurmStepGetsALibraryThatSpeaksItsProtocol(t *testing.T) {
	srun(t, "pmi2", nil, program("hello")...).succeeds(t, "rank 2 of 3: MPICH")
	srun(t, "pmix", nil, program("hello")...).succeeds(t, "rank 2 of 3: Open MPI")
}

func TestSlurmStepGetsTheLoadedModule(t *testing.T) {
	everyModule(t, func(t *testing.T, protocol, prefix string, env []string) {
		r := srun(t, protocol, env, program("hello")...)
		r.succeeds(t, "rank 2 of 3", prefix+"/lib/")
		check.Equal(t, "ranks that went on after Run", strings.Count(r.output, "ended"), 3)
	})
}

func TestSlurmStepOfAnotherProtocolNamesTheOption(t *testing.T) {
	for _, c := range [][3]string{{"none", "", "--mpi=pmi2"}, {"pmix", "libmpich.so.12", "--mpi=pmi2"}, {"pmi2", "libmpi.so.40", "--mpi=pmix"}} {
		r := srun(t, c[0], []string{"WEFT_MPI_LIB=" + c[1]}, program("hello")...)
		r.fails(t, "pass srun "+c[2])
		check.Equal(t, "some rank ran alone", strings.Contains(r.output, "rank 0 of 1"), false)
	}
}

// Without its own variables, Slurm is one more launcher that only its PMIx server tells of.
func TestSlurmAsAPlainPMIxLauncher(t *testing.T) {
	r := srun(t, "pmix", []string{"-u", "SLURM_STEP_NUM_TASKS", "WEFT_MPI_LIB=libmpich.so.12"}, program("hello")...)
	r.fails(t, "a PMIx launcher", "ranks and the library sees 1")
	check.Equal(t, "some rank ran alone", strings.Contains(r.output, "rank 0 of 1"), false)
}

func TestSlurmStepEndsWhenARankIsKilled(t *testing.T) {
	everyModule(t, func(t *testing.T, protocol, _ string, env []string) {
		if r := srun(t, protocol, env, program("killed")...); protocol == "pmi2" {
			r.fails(t, "weft: rank 1 has ended without finalizing MPI")
		} else {
			r.fails(t)
		}
	})
}

func TestSlurmStepCheckpointsWhenItIsSignalled(t *testing.T) {
	job := checkpointJob(func(ctx context.Context, args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, "srun", append([]string{"--mpi=pmi2", "-n", "3", "--job-name=checkpoint"}, args...)...)
	})
	job.survives(t, func(*os.Process) { run(t, 0, nil, "scancel", "--name=checkpoint", "--signal=USR2").succeeds(t) })
}

func TestSlurmStepKeepsItsGuardThroughStopSignals(t *testing.T) {
	srun(t, "pmi2", nil, program("signalled-exit")...).fails(t, "weft: rank 1 has ended without finalizing MPI")
}

func TestSlurmStepLogsWholeLinesAndPrintsInOrder(t *testing.T) {
	checkLog(t, srun(t, "pmi2", nil, logging()...), 3)
	checkPrinted(t, srun(t, "pmi2", nil, program("printing")...), 3)
}

func TestSlurmStepRunsTheDoctor(t *testing.T) {
	srun(t, "pmi2", nil, weft(t), "doctor").succeeds(t, "Slurm's srun", "MPICH")
	srun(t, "pmix", nil, weft(t), "doctor").succeeds(t, "Slurm's srun", "Open MPI")
	srun(t, "none", nil, weft(t), "doctor").fails(t, "--mpi=pmi2")
}

// Some of these libraries speak PMIx too, and then the step runs.
func TestSlurmStepOfPMIxRunsAModuleWithItsNativeABIOrNamesTheOption(t *testing.T) {
	everyModule(t, func(t *testing.T, _, _ string, env []string) {
		r := srun(t, "pmix", env, program("hello")...)
		if r.err != nil {
			r.fails(t, "pass srun --mpi=pmi2")
		}
		check.Equal(t, "the standard ABI was loaded", strings.Contains(r.output, "libmpi_abi"), false)
	})
}

func TestSlurmStepAcceptsARankThatOtherCodeHasFinalized(t *testing.T) {
	r := srun(t, "pmi2", nil, program("finalized-by-c")...)
	r.succeeds(t, "rank 2 has ended, and Weft has stopped: true")
	check.Equal(t, "Weft has complained", strings.Contains(r.output, "weft: "), false)
}
