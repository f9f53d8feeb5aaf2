// Package launch finds out who started this process, and loads the MPI library that belongs to it.
package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// family is a line of MPI libraries whose members understand the same launchers.
type family int

const (
	anyFamily family = iota
	mpich
	openMPI
)

// Launcher is what is known about the program that started the job.
type Launcher struct {
	name    string // empty if there is none
	family  family
	size    int      // of the job, or 0 if unknown
	program string   // the launcher's executable on this host, if found
	pid     int      // its process
	libDirs []string // where its library would be
}

// programs are the executables that start ranks.
var programs = map[string]family{
	"hydra_pmi_proxy": mpich, "hydra_bstrap_proxy": mpich, "mpiexec.hydra": mpich, "mpiexec.gforker": mpich,
	"orterun": openMPI, "orted": openMPI, "prterun": openMPI, "prte": openMPI, "prted": openMPI,
}

// Detect looks at the environment, which tells the family, and at the ancestors, which tell the installation.
func Detect() Launcher {
	var l Launcher
	number := func(name string) int {
		n, _ := strconv.Atoi(os.Getenv(name)) // 0 stands for unknown
		return n
	}
	switch {
	case number("OMPI_COMM_WORLD_SIZE") > 0:
		l = Launcher{name: "Open MPI's mpirun", family: openMPI, size: number("OMPI_COMM_WORLD_SIZE")}
		if dir := os.Getenv("OMPI_LIBDIR_LOC"); dir != "" {
			l.libDirs = []string{dir}
		}
	case number("MPI_LOCALNRANKS") > 0 || os.Getenv("PMI_PORT") != "":
		l = Launcher{name: "MPICH's mpiexec", family: mpich, size: number("PMI_SIZE")}
	case number("PMI_SIZE") > 0: // such as Slurm's pmi2, which libraries of both families can speak
		l = Launcher{name: "a PMI launcher", size: number("PMI_SIZE")}
	case number("SLURM_STEP_NUM_TASKS") > 0:
		l = Launcher{name: "Slurm's srun", size: number("SLURM_STEP_NUM_TASKS")}
	default:
		return l
	}

	for pid := os.Getppid(); pid > 0; pid = parent(pid) {
		exe, _ := os.Readlink(procFile(pid, "exe")) // another user's process is not the launcher
		if f := programs[filepath.Base(exe)]; f != anyFamily && (l.family == f || l.family == anyFamily) {
			l.family, l.program, l.pid = f, exe, pid
			if prefix := filepath.Dir(filepath.Dir(exe)); prefix != "/usr" && prefix != "/" {
				for _, dir := range []string{"lib", "lib64", "lib/release"} {
					l.libDirs = append(l.libDirs, filepath.Join(prefix, dir))
				}
			} else {
				l.libDirs = append(l.libDirs, systemDirs()...)
			}
			break
		}
	}
	return l
}

func systemDirs() []string {
	multiarch, _ := filepath.Glob("/usr/lib/*-linux-gnu") // the pattern is valid
	return append(multiarch, "/usr/lib64", "/usr/lib")
}

func (l Launcher) String() string {
	if l.program == "" {
		return l.name
	}
	return fmt.Sprintf("%s (%s)", l.name, l.program)
}

func procFile(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }

// parent returns the parent of a process, or 0.
func parent(pid int) int {
	stat, err := os.ReadFile(procFile(pid, "stat"))
	if err != nil {
		return 0
	}
	// The command's name, in brackets, may hold anything. The state and the parent follow it.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 2 {
		return 0
	}
	ppid, _ := strconv.Atoi(fields[1]) // 0 stands for unknown
	return ppid
}

// Twins counts the children of this process's parent that run the same command, this one included.
func Twins() int {
	identity := func(pid int) string {
		exe, _ := os.Readlink(procFile(pid, "exe"))      // a process that cannot be read is no twin
		args, _ := os.ReadFile(procFile(pid, "cmdline")) // likewise
		return exe + "\x00" + string(args)
	}
	self, launcher, twins := identity(os.Getpid()), os.Getppid(), 0
	entries, _ := os.ReadDir("/proc") // without it there are no twins to find
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil && parent(pid) == launcher && identity(pid) == self {
			twins++
		}
	}
	return twins
}
