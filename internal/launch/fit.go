package launch

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/libmpi"
)

// CheckFamily checks, before MPI starts, that the library can talk to the launcher. Some end the process
// when they cannot.
func (l Launcher) CheckFamily() error {
	switch {
	case l.family != anyFamily && (l.family == openMPI) != libmpi.IsOpenMPI():
		return l.mismatch("they cannot work together")
	case l.srun && !l.pmix && libmpi.IsOpenMPI() && speaksOnlyPMIx(libmpi.Path()):
		return l.mismatch("this build speaks only PMIx, which the step does not offer")
	case l.pmix && l.family == anyFamily && !isSet("PMI_FD") && abortsUnderPMIx():
		return l.mismatch("the launcher offers only PMIx, which this build does not speak")
	}
	return nil
}

// abortsUnderPMIx reports whether the library is MPICH 5 or later, and is linked to no client of a launcher's. Such a
// build has only its own client of PMI. Under PMIx, earlier ones make a job of one rank, which CheckSize notices.
func abortsUnderPMIx() bool {
	var major int
	if _, err := fmt.Sscanf(libmpi.Version(), "MPICH Version: %d", &major); err != nil || major < 5 {
		return false
	}
	file, err := elf.Open(libmpi.Path())
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // it was only read
	symbols, err := file.DynamicSymbols()
	return err == nil && !slices.ContainsFunc(symbols, func(s elf.Symbol) bool {
		return slices.Contains([]string{"PMIx_Init", "PMI_Init", "PMI2_Init"}, s.Name)
	})
}

// pmixComponents returns the files through which an Open MPI before 5 talks to launchers.
func pmixComponents(library string) []string {
	dir := filepath.Join(filepath.Dir(library), "openmpi")
	usual, _ := filepath.Glob(filepath.Join(dir, "mca_pmix_*.so"))               // a bad pattern finds none
	debian, _ := filepath.Glob(filepath.Join(dir, "lib/openmpi3/mca_pmix_*.so")) // likewise
	return slices.Concat(usual, debian)
}

// speaksOnlyPMIx reports whether an Open MPI before 5 has its components in files, and none for Slurm's or Cray's PMI.
func speaksOnlyPMIx(library string) bool {
	components := pmixComponents(library)
	return len(components) > 0 && !slices.ContainsFunc(components, func(path string) bool {
		return slices.Contains([]string{"mca_pmix_s1.so", "mca_pmix_s2.so", "mca_pmix_cray.so"}, filepath.Base(path))
	})
}

// CheckSize checks that MPI sees the job that the launcher started. A library that does not understand its
// launcher makes each process a job of one rank.
func (l Launcher) CheckSize(size int) error {
	if size > 1 || l.name == "" {
		return nil
	}
	started := l.size
	least := max(l.rank+1, number("PALS_LOCAL_SIZE", "MPI_LOCALNRANKS"))
	if started == 0 && least == 1 && l.pmix {
		started = libmpi.PMIxJobSize()
	}
	switch {
	case started > 1:
		return l.mismatch(fmt.Sprintf("the launcher started %d ranks and the library sees 1", started))
	case started == 0 && least > 1:
		return l.mismatch(fmt.Sprintf("the launcher started at least %d ranks and the library sees 1", least))
	}
	return nil
}

func (l Launcher) mismatch(symptom string) error {
	return fmt.Errorf("the launcher is %v, but the library is %s (%s): %s; %s", l, libmpi.Version(), libmpi.Path(), symptom, l.Advice())
}

// Advice says how to make the launcher and the library that was loaded, if any, fit each other.
func (l Launcher) Advice() string {
	if !l.srun && l.family != anyFamily {
		return "use that library's own launcher, or set " + libraryVariable + " to the launcher's library"
	}
	other := "load the module of an MPI that was built for this launcher, or set " + libraryVariable + " to its library"
	if !l.srun {
		return other
	}
	option := "--mpi=pmi2"
	switch version := libmpi.Version(); {
	case version == "":
		option = "--mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH and its relatives"
	case strings.Contains(version, "CRAY"):
		option = "--mpi=cray_shasta"
	case libmpi.IsOpenMPI() || isSet("PMI_FD"):
		option = "--mpi=pmix"
	}
	return "pass srun " + option + " (srun --mpi=list shows what it has), or " + other
}
