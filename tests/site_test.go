package tests

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/rma"
)

func init() {
	// This calls MPI_Finalize behind package mpi's back, as a program's own C would.
	programs["finalized-by-c"] = func(_ context.Context, world *mpi.Comm) error {
		rank := world.Rank()
		check.Must(rma.NewMesh(world))
		check.Must(0, libmpi.Finalize())
		time.Sleep(time.Duration(rank) * 400 * time.Millisecond)
		fmt.Println("rank", rank, "has ended, and Weft has stopped:", mpi.Self() == nil)
		os.Exit(0)
		return nil
	}
}

// module returns the prefix of an installation that has one library, under the given name in lib.
func module(t *testing.T, library, name string) string {
	prefix := t.TempDir()
	path := filepath.Join(prefix, "lib", name)
	check.OK(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, check.Must(os.ReadFile(library)), 0o600))
	return prefix
}

// systemLibrary returns the path of one of Debian's.
func systemLibrary(name string) string { return check.Must(filepath.Glob("/usr/lib/*/" + name))[0] }

func vendor(t *testing.T, version string, flags ...string) string {
	return build(t, "vendor "+version, nil, "cc -shared -fPIC -Wall -Wextra -Werror", append([]string{fmt.Sprintf("-DVERSION=%q", version), "peers/vendor.c"}, flags...)...)
}

func TestModuleIsFoundByItsABIUnderAnyName(t *testing.T) {
	for name, library := range map[string]string{
		"libmpi_gnu_123.so.12": "libmpich.so.12", "libmpi.so.0": "libmpich.so.12", "libfjmpi.so.0": "libmpi.so.40", "libmpi_ibm.so.3": "libmpi.so.40",
	} {
		lib := module(t, systemLibrary(library), name) + "/lib"
		run(t, 0, []string{"LD_LIBRARY_PATH=/nowhere::" + lib}, program("hello")...).succeeds(t, "rank 0 of 1", filepath.Join(lib, name))
	}
	prefix := module(t, systemLibrary("libmpich.so.12"), "release/libmpi.so.12")
	run(t, 0, []string{"I_MPI_ROOT=" + prefix}, program("hello")...).succeeds(t, prefix)
}

func TestModuleWithAnUnknownABIIsRefusedAndNotPassedOver(t *testing.T) {
	for _, version := range []string{"HPE MPT 2.30", "Carrier Pigeon MPI"} {
		lib := module(t, vendor(t, version), "libmpi.so") + "/lib"
		run(t, 0, []string{"LD_LIBRARY_PATH=" + lib}, program("hello")...).fails(t, version, "an ABI that Weft does not know", "LD_LIBRARY_PATH")
	}
}

func TestModuleOfCrayGetsItsGTLWhenTheSiteAsks(t *testing.T) {
	cray := module(t, vendor(t, "MPI VERSION : CRAY MPICH version 8.1", "-DMPICH_ABI", "-Wl,--no-as-needed", systemLibrary("libmpich.so.12")), "libmpi_cray.so.12")
	gtl := module(t, vendor(t, "GTL", "-DGTL"), "libmpi_gtl_hsa.so.0")
	env := []string{"CRAY_MPICH_DIR=" + cray, "MPICH_GPU_SUPPORT_ENABLED=1"}
	run(t, 0, env[:1], program("hello")...).succeeds(t, "CRAY MPICH")
	run(t, 0, env, program("hello")...).fails(t, "GTL", "craype-accel")
	env = append(env, "CRAY_ACCEL_TARGET=amd_gfx90a", "PE_MPICH_GTL_DIR_amd_gfx90a=-L"+gtl+"/lib", "PE_MPICH_GTL_LIBS_amd_gfx90a=-lmpi_gtl_hsa")
	run(t, 0, env, program("hello")...).succeeds(t, "CRAY MPICH")
}

// No launcher answers here, so the library makes a world of one, as it does under a launcher that it does not understand.
func TestRanksOfAnyLauncherNeverRunAlone(t *testing.T) {
	for variables, phrases := range map[string][]string{
		"SLURM_STEP_NUM_TASKS=4":           {"srun", "started 4 ranks and the library sees 1", "--mpi="},
		"FLUX_JOB_SIZE=3 FLUX_TASK_RANK=0": {"Flux", "started 3 ranks"},
		"PALS_RANKID=0 PALS_LOCAL_SIZE=2":  {"PALS", "at least 2 ranks"},
		"PALS_RANKID=5":                    {"PALS", "at least 6 ranks"},
	} {
		run(t, 0, strings.Fields(variables), program("hello")...).fails(t, phrases...)
	}
	run(t, 0, []string{"PALS_RANKID=0", "PALS_LOCAL_SIZE=1"}, program("hello")...).succeeds(t, "rank 0 of 1")
}

func TestProfilersReportAndRanksOutliveThem(t *testing.T) {
	for _, names := range []string{"-UBOTH_NAMES", "-DBOTH_NAMES"} {
		tool := buildMPI(t, "mpicc", "tool"+names, "-shared", "-fPIC", names, "peers/tool.c")
		r := run(t, 3, nil, append([]string{"env", "LD_PRELOAD=" + tool}, program("hello")...)...)
		r.succeeds(t)
		for _, line := range []string{"tool: MPI_Finalize", "tool: exit handler", "tool: destructor", "ended"} {
			check.Equal(t, names+": ranks that print "+line, strings.Count(r.output, line), 3)
		}
		check.Equal(t, "the tool is taken for the library", strings.Contains(r.output, tool), false)
	}
}

func TestModuleOfAProfilerIsNotTakenForAnMPI(t *testing.T) {
	tool := module(t, buildMPI(t, "mpicc", "tool-DBOTH_NAMES", "-shared", "-fPIC", "-DBOTH_NAMES", "peers/tool.c"), "libmpitrace.so") + "/lib"
	lib := module(t, systemLibrary("libmpich.so.12"), "libmpi.so.12") + "/lib"
	run(t, 0, []string{"LD_LIBRARY_PATH=" + tool + ":" + lib}, program("hello")...).succeeds(t, "rank 0 of 1", lib)

	// A tool that wraps all of MPI, and finds it with dlsym, shows itself only by being preloaded.
	whole := module(t, vendor(t, "HPE MPT 2.30"), "libmpi_mt.so") + "/lib"
	env := []string{"LD_LIBRARY_PATH=" + whole + ":" + lib}
	run(t, 0, env, program("hello")...).fails(t, "an ABI that Weft does not know")
	run(t, 0, append(env, "LD_PRELOAD=libmpi_mt.so"), program("hello")...).succeeds(t, "rank 0 of 1", lib)
}

func TestModuleWithTwoABIsGivesItsNativeOne(t *testing.T) {
	for _, name := range []string{"libmpi.so.12", "libmpi_gnu_123.so.12"} {
		lib := module(t, systemLibrary("libmpich.so.12"), name) + "/lib"
		check.OK(t, os.Symlink(systemLibrary("libmpi.so.40"), lib+"/libmpi_abi.so.1")) // any other library serves
		for _, launcher := range []string{"PMIX_RANK=", "PMIX_RANK=0"} {
			run(t, 0, []string{"LD_LIBRARY_PATH=" + lib, launcher}, program("hello")...).succeeds(t, filepath.Join(lib, name))
		}
	}
}

func TestModuleThatTheLauncherCannotStartIsPassedOverAndTheDoctorSaysSo(t *testing.T) {
	lib := module(t, systemLibrary("libmpi.so.40"), "libfjmpi.so.0") + "/lib"
	run(t, 0, []string{"LD_LIBRARY_PATH=" + lib}, "mpirun.mpich", "-n", "2", weft(t), "doctor").
		succeeds(t, "loads MPICH", "Warning: the environment leads to "+lib+"/libfjmpi.so.0")
}

func TestModuleThatDoesNotLoadHasItsReasonInTheDoctor(t *testing.T) {
	lib := module(t, vendor(t, "Broken MPI", "-DMPICH_ABI", "-Dabort=long_gone"), "libmpi.so.12") + "/lib"
	run(t, 0, []string{"LD_LIBRARY_PATH=" + lib, "WEFT_MPIRUN=mpirun.mpich"}, weft(t), "doctor").fails(t, "undefined symbol: long_gone")
}

func TestProfilersEndInOrderWithTheirPluginsAndAllocatorsGoOn(t *testing.T) {
	library := func(name string, flags ...string) string {
		return build(t, name+".so", nil, "cc -shared -fPIC -Wall -Wextra -Werror -Wl,-fini=last", append(flags, fmt.Sprintf("-DNAME=%q", name), "peers/ending.c")...)
	}
	preload := library("front", fmt.Sprintf("-DPLUGIN=%q", library("plugin"))) + ":" + library("allocator", "-DALLOCATOR")
	r := run(t, 1, nil, slices.Concat([]string{"env", "LD_PRELOAD=" + preload}, program("hello"))...)
	for _, name := range []string{"front", "plugin"} {
		r.succeeds(t, strings.ReplaceAll("@: on_exit 0\n@: atexit\n@: destructor\n@: priority\n@: fini\n", "@", name))
	}
	check.Equal(t, "the allocator has been ended", strings.Contains(r.output, "allocator: "), false)
}

func TestLaunchersAcceptARankThatOtherCodeHasFinalized(t *testing.T) {
	r := run(t, 2, nil, program("finalized-by-c")...)
	r.succeeds(t, "rank 1 has ended, and Weft has stopped: true")
	check.Equal(t, "Weft has complained", strings.Contains(r.output, "weft: "), false)
}
