package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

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
