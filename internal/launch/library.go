package launch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/weft-hpc/weft/internal/native"
)

const libraryVariable = "WEFT_MPI_LIB"

// sonames lists each family's libraries. All carry a version, so the runtime packages are enough.
var sonames = map[family][]string{
	mpich:     {"libmpi.so.12", "libmpich.so.12", "libmpi_abi.so.1"},
	openMPI:   {"libmpi.so.40", "libmpi_abi.so.1"},
	anyFamily: {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpi_abi.so.1", "libmpi.so"},
}

// quiet holds settings for the libraries, which apply unless the user has made another. None may change
// what a library sends, since other ranks may be running another program.
var quiet = map[string]string{
	// These keep handlers from being installed at all. cgo/mpi removes any that are, but only once the
	// call returns, and another goroutine may fault before that.
	"UCX_ERROR_SIGNALS":    "",
	"UCX_DEBUG_SIGNO":      "0",
	"OMPI_MCA_opal_signal": "",
	"IPATH_NO_BACKTRACE":   "1",
	"HFI_NO_BACKTRACE":     "1",
}

var why string

// Why says how Load has chosen.
func Why() string { return why }

// Installed returns the libraries in the system's directories and LD_LIBRARY_PATH.
func Installed() (paths []string) {
	for _, dir := range append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), systemDirs()...) {
		for _, name := range sonames[anyFamily] {
			if path, err := filepath.EvalSymlinks(filepath.Join(dir, name)); err == nil && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Load loads the first of: the library that the process has already; the one that WEFT_MPI_LIB names; the
// launcher's own; one with a usual soname.
func (l Launcher) Load() error {
	if why = "the process had it already"; native.Load("") == nil {
		return nil
	}
	settings := maps.Clone(quiet)
	if !native.CanReadProcesses() {
		// These would try all the same, and then fail, or retry for ever.
		settings["OMPI_MCA_btl_vader_single_copy_mechanism"] = "emulated" // Open MPI 4
		settings["MPIR_CVAR_CH4_CMA_ENABLE"] = "0"                        // MPICH 5
		settings["OMPI_MCA_smsc"] = "^cma"                                // Open MPI 5
		// UCX would move long messages over TCP instead, after which MPICH 4.0 often hangs in MPI_Finalize.
		if _, local, err := Host(0); err == nil && l.family == mpich && local == l.size {
			settings["UCX_TLS"] = "^tcp"
		}
	}
	for name, value := range settings {
		if _, set := os.LookupEnv(name); !set {
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	if chosen := os.Getenv(libraryVariable); chosen != "" {
		why = libraryVariable + " names it"
		if err := native.Load(chosen); err != nil {
			return fmt.Errorf("cannot load the MPI library that %s names: %w", libraryVariable, err)
		}
		return nil
	}

	var tried []error
	for _, candidate := range l.candidates() {
		if why = "it is the first with a usual name"; filepath.IsAbs(candidate) {
			why = "it belongs to the launcher"
		}
		err := native.Load(candidate)
		if err == nil {
			return nil
		}
		tried = append(tried, fmt.Errorf("  %w", err))
	}
	what := "found no MPI library"
	if l.name != "" {
		what += " for " + l.String()
	}
	return fmt.Errorf("%s; install one (on Debian and Ubuntu: apt install mpich, or openmpi-bin), or set %s to its path. Tried:\n%w",
		what, libraryVariable, errors.Join(tried...))
}

func (l Launcher) candidates() []string {
	var paths []string
	for _, dir := range l.libDirs {
		for _, name := range sonames[l.family] {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); err == nil && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	// The other family's come last, so that CheckFamily can name what is installed.
	for _, name := range slices.Concat(sonames[l.family], sonames[anyFamily]) {
		if !slices.Contains(paths, name) {
			paths = append(paths, name)
		}
	}
	return paths
}

// CheckFamily checks, before MPI starts, that the library can talk to the launcher. Some end the process
// when they cannot.
func (l Launcher) CheckFamily() error {
	if l.family != anyFamily && (l.family == openMPI) != native.IsOpenMPI() {
		return l.mismatch("they cannot work together")
	}
	return nil
}

// CheckSize checks that MPI sees the job that the launcher started. A library that does not understand its
// launcher makes each process a job of one rank.
func (l Launcher) CheckSize(size int) error {
	if l.size > 1 && size == 1 {
		return l.mismatch(fmt.Sprintf("the launcher started %d ranks and the library sees 1", l.size))
	}
	return nil
}

func (l Launcher) mismatch(symptom string) error {
	return fmt.Errorf("the launcher is %v, but the library is %s (%s): %s; use that library's own launcher, or set %s to the launcher's library",
		l, native.Version(), native.Path(), symptom, libraryVariable)
}
