package launch

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/setting"
)

var libraryVariable = setting.MPILibrary.Name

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

// Load loads the first of: the library that the process has already; the one that WEFT_MPI_LIB names; one in a
// place that the launcher or the environment points to; one with a usual soname.
func (l Launcher) Load() error {
	gtl := loadGTL()
	if err := l.choose(); err != nil {
		return err
	}
	if strings.Contains(libmpi.Version(), "CRAY") {
		return gtl
	}
	return nil
}

func (l Launcher) setVariables() error {
	settings := maps.Clone(quiet)
	if l.name == "" {
		maps.Copy(settings, soloSettings)
	}
	if !libmpi.CanReadProcesses() {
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
	return nil
}

func (l Launcher) choose() error {
	if resident := libmpi.Resident(); resident != "" {
		why = "the process had it already"
		return libmpi.Load(resident)
	}
	if err := l.setVariables(); err != nil {
		return err
	}
	if chosen := setting.MPILibrary.Text(); chosen != "" {
		why = libraryVariable + " names it"
		if err := libmpi.Load(chosen); err != nil {
			return fmt.Errorf("cannot load the MPI library that %s names: %w", libraryVariable, err)
		}
		return nil
	}
	if parents := leaveParent(); parents != "" {
		why = "the rank that started this process uses it"
		return libmpi.Load(parents)
	}
	for _, p := range l.places() {
		// A library that is there and fails is an error: going on would run the job on one that the user did not mean.
		if tried, err := loadFirst(l.librariesIn(p.dir)); tried {
			if why = p.why; err != nil {
				return fmt.Errorf("cannot use the MPI library in %s, chosen since %s; load another module, or set %s:\n%w", p.dir, p.why, libraryVariable, err)
			}
			return nil
		}
	}
	why = "it is the first with a usual name"
	_, err := loadFirst(slices.Values(l.usualNames()))
	if err == nil {
		return nil
	}
	what := "found no MPI library"
	if l.name != "" {
		what += " for " + l.String()
	}
	return fmt.Errorf("%s; load your site's MPI module, install one (on Debian and Ubuntu: apt install mpich, or openmpi-bin), or set %s to its path. Tried:\n%w",
		what, libraryVariable, err)
}

// loadFirst loads the first that can be, and reports whether there was any to try.
func loadFirst(paths iter.Seq[string]) (tried bool, err error) {
	var failures []error
	for path := range paths {
		if err = libmpi.Load(path); err == nil {
			return true, nil
		}
		failures = append(failures, fmt.Errorf("  %w", err))
	}
	return len(failures) > 0, errors.Join(failures...)
}
