package launch

import (
	"debug/elf"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// sonames lists the usual names of each family's libraries. Most carry a version, so the runtime packages are enough.
// A name only says where to look first: what a library is, its symbols tell.
var sonames = map[family][]string{
	mpich:   {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"},
	openMPI: {"libmpi.so.40", "libmpi_ibm.so.3"},
	anyFamily: {
		"libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_ibm.so.3", "libmpi.so.0", "libmpi.so", "libmpi_abi.so.1",
	},
}

// usualNames puts first the names of the libraries that suit the launcher. The others follow, so that an error can
// name what is installed.
func (l Launcher) usualNames() []string {
	names := slices.Clone(sonames[l.prefers])
	for _, name := range sonames[anyFamily] {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// place is a directory that may hold the user's library.
type place struct{ dir, why string }

func placesIn(dirs []string, why string) (places []place) {
	for _, dir := range dirs {
		places = append(places, place{dir, why})
	}
	return places
}

func systemDirs() []string {
	multiarch, _ := filepath.Glob("/usr/lib/*-linux-gnu") // the pattern is valid
	return append(multiarch, "/usr/lib64", "/usr/lib")
}

func isSystemDir(dir string) bool {
	resolved, _ := filepath.EvalSymlinks(dir) // a directory that is not there is none of them
	return slices.Contains(systemDirs(), resolved)
}

func isSystemPrefix(prefix string) bool { return prefix == "/usr" || prefix == "/" }

func libDirs(prefix string) []string {
	if prefix == "" || isSystemPrefix(prefix) {
		return nil
	}
	return []string{filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64"), filepath.Join(prefix, "lib/release")}
}

// places returns where to look, in order.
//
// A launcher with an installation of its own is the user's plainest choice. So is Open MPI's wherever it lies, since it
// works with no other version. The system's MPICH launcher starts any library of its family, so as for a C program,
// the library path comes before it. Launchers such as srun belong to no library, and go by all that a module may set.
func (l Launcher) places() []place {
	const own = "it belongs to the launcher"
	var first, last []place
	if dir := os.Getenv("OMPI_LIBDIR_LOC"); dir != "" && l.family == openMPI {
		first = []place{{dir, own}}
	}
	first = append(first, placesIn(libDirs(l.prefix), own)...)
	switch {
	case !isSystemPrefix(l.prefix):
		last = modulePrefixes()
	case l.family == openMPI:
		first = append(first, placesIn(systemDirs(), own)...)
	default:
		last = placesIn(systemDirs(), own)
	}
	return slices.Concat(first, libraryPaths(), last)
}

// libraryPaths leaves out the system's directories, which hold every MPI that is installed, and so choose none.
func libraryPaths() (places []place) {
	for _, name := range []string{"LD_LIBRARY_PATH", "CRAY_LD_LIBRARY_PATH"} {
		dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv(name)), func(dir string) bool { return dir == "" || isSystemDir(dir) })
		places = append(places, placesIn(dirs, name+" leads to it")...)
	}
	return places
}

// modulePrefixes covers the modules that set no library path, as Spack's and conda's do not.
func modulePrefixes() (places []place) {
	for _, command := range []string{"mpicc", "mpiexec", "mpirun"} {
		path, _ := exec.LookPath(command) // empty if there is none
		if resolved, err := filepath.EvalSymlinks(path); path != "" && err == nil {
			places = append(places, placesIn(libDirs(filepath.Dir(filepath.Dir(resolved))), "it belongs to the "+command+" on PATH")...)
		}
	}
	for _, name := range []string{"CRAY_MPICH_DIR", "MPICH_DIR", "I_MPI_ROOT", "MPI_HOME", "MPI_ROOT"} {
		places = append(places, placesIn(libDirs(os.Getenv(name)), name+" leads to it")...)
	}
	return places
}

// librariesIn yields the MPI libraries in a directory that could work under the launcher, the likeliest first.
func (l Launcher) librariesIn(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		usual := l.usualNames()
		names := slices.Clone(usual)
		if !isSystemDir(dir) {
			entries, _ := os.ReadDir(dir) // a path may name directories that are not there
			for _, e := range entries {
				if match, _ := filepath.Match("lib*mpi*.so*", e.Name()); match { // the pattern is valid
					names = append(names, e.Name())
				}
			}
		}
		// The site's tools are built for an installation's native ABI, so its library with the standard ABI comes last.
		slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "_abi.") - strings.Count(b, "_abi.") })
		seen := map[string]bool{}
		for _, name := range names {
			path := filepath.Join(dir, name)
			file, err := filepath.EvalSymlinks(path)
			if err != nil || seen[file] {
				continue
			}
			seen[file] = true
			f, isMPI, loadable := inspect(path)
			if loadable && l.fits(f) && (isMPI || slices.Contains(usual, name)) && !yield(path) {
				return
			}
		}
	}
}

// inspect reads a file's symbols, since loading a library that is not wanted would run its constructors. A file is
// loadable if it is a shared object for this processor, and isMPI if it implements MPI itself.
func inspect(path string) (f family, isMPI, loadable bool) {
	file, err := elf.Open(path)
	if err != nil {
		return anyFamily, false, false
	}
	defer func() { _ = file.Close() }() // it was only read
	machine, known := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64}[runtime.GOARCH]
	if file.Class != elf.ELFCLASS64 || known && file.Machine != machine {
		return anyFamily, false, false
	}
	symbols, _ := file.DynamicSymbols() // without them it defines nothing
	defines := func(name string) bool {
		return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
	}
	isMPI = defines("PMPI_Get_version")
	switch {
	case defines("ompi_mpi_comm_self"):
		f = openMPI
	case defines("MPIR_Dup_fn"):
		f = mpich
	case isMPI && !defines("PMPI_Abi_get_version"):
		// A profiler may define PMPI_ names too. It shows itself by calling those of a real library, by covering only a
		// part of MPI, or by being preloaded.
		forwards := slices.ContainsFunc(symbols, func(s elf.Symbol) bool {
			return strings.HasPrefix(s.Name, "PMPI_") && s.Section == elf.SHN_UNDEF && elf.ST_BIND(s.Info) != elf.STB_WEAK
		})
		if isMPI = !forwards && defines("MPI_Get_library_version") && !isPreloaded(path); isMPI {
			f = foreign
		}
	}
	return f, isMPI, true
}

func isPreloaded(path string) bool {
	names := strings.FieldsFunc(os.Getenv("LD_PRELOAD"), func(r rune) bool { return r == ':' || r == ' ' })
	stem, _, _ := strings.Cut(filepath.Base(path), ".so")
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(filepath.Base(name), stem+".so") })
}

// PassedOver returns the first library that the environment leads to, if the launcher cannot start that one, or else "".
func (l Launcher) PassedOver() string {
	for _, p := range (Launcher{}).places() {
		for path := range (Launcher{}).librariesIn(p.dir) {
			if f, _, _ := inspect(path); l.fits(f) {
				return ""
			}
			return path
		}
	}
	return ""
}

// fits reports whether a library of a family could work under the launcher.
func (l Launcher) fits(f family) bool {
	return f == anyFamily || l.family == anyFamily || f == l.family
}

// Installed returns the libraries that the environment leads to, and those in the system's directories.
func Installed() (paths []string) {
	for _, p := range append(Launcher{}.places(), placesIn(systemDirs(), "")...) {
		for path := range (Launcher{}).librariesIn(p.dir) {
			if file, err := filepath.EvalSymlinks(path); err == nil && !slices.Contains(paths, file) {
				paths = append(paths, file)
			}
		}
	}
	return paths
}
