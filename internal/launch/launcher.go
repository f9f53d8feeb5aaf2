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
	foreign // a library with an ABI of its own
)

// Launcher is what is known about the program that started the job.
type Launcher struct {
	name    string // empty if there is none
	family  family // of the only libraries that can work under it
	prefers family // of those that are likeliest to speak its protocol
	srun    bool
	pmix    bool   // it runs a PMIx server
	size    int    // of the job, or 0 if unknown
	rank    int    // of this process
	program string // the launcher's executable on this host, if found
	pid     int    // its process
	prefix  string // where it is installed, if that is known
}

// programs are the executables that start ranks.
var programs = map[string]family{
	"hydra_pmi_proxy": mpich, "hydra_bstrap_proxy": mpich, "mpiexec.hydra": mpich, "mpiexec.gforker": mpich, "mpispawn": mpich,
	"orterun": openMPI, "orted": openMPI, "prterun": openMPI, "prte": openMPI, "prted": openMPI,
}

// number returns the first of the variables that is set, or 0.
func number(names ...string) int {
	for _, name := range names {
		if n, err := strconv.Atoi(os.Getenv(name)); err == nil {
			return n
		}
	}
	return 0
}

func isSet(name string) bool { return os.Getenv(name) != "" }

// Detect looks at the environment, which tells the protocol, and at the ancestors, which tell the installation.
func Detect() Launcher {
	l := fromEnvironment()
	if l.name == "" || l.srun {
		return l
	}
	for pid := os.Getppid(); pid > 0; pid = parent(pid) {
		exe, _ := os.Readlink(procFile(pid, "exe")) // another user's process is not the launcher
		if f := programs[filepath.Base(exe)]; f == l.prefers {
			l.program, l.pid, l.prefix = exe, pid, filepath.Dir(filepath.Dir(exe))
			if !l.pmix { // whose servers take libraries of both families
				l.family = f
			}
			break
		}
	}
	return l
}

// fromEnvironment asks first after the launchers that run inside others' allocations, and so inherit their variables.
func fromEnvironment() Launcher {
	l := Launcher{prefers: mpich, size: number("PMI_SIZE"), rank: number("PMI_RANK", "PMI_ID", "PMIX_RANK", "PALS_RANKID"), pmix: isSet("PMIX_RANK")}
	if l.pmix && !isSet("PMI_FD") {
		l.prefers = openMPI
	}
	tasks, namespace := number("SLURM_STEP_NUM_TASKS"), os.Getenv("PMIX_NAMESPACE")
	switch {
	case number("OMPI_COMM_WORLD_SIZE") > 0:
		l.name, l.family, l.prefers = "Open MPI's mpirun", openMPI, openMPI
		l.size, l.rank = number("OMPI_COMM_WORLD_SIZE"), number("OMPI_COMM_WORLD_RANK")
	case number("MPI_LOCALNRANKS") > 0 || isSet("PMI_PORT"):
		l.name, l.family, l.prefers = "MPICH's mpiexec", mpich, mpich
	case number("FLUX_JOB_SIZE") > 0:
		l.name, l.size, l.rank = "Flux", number("FLUX_JOB_SIZE"), number("FLUX_TASK_RANK")
	case tasks > 0 && (l.size == 0 || l.size == tasks) && (namespace == "" || strings.HasPrefix(namespace, "slurm")):
		l.name, l.srun, l.size, l.rank = "Slurm's srun", true, tasks, number("SLURM_PROCID")
	case isSet("PALS_RANKID"):
		l.name, l.prefers = "PALS", mpich // Cray's library speaks both of its protocols
	case l.size > 0:
		l.name = "a PMI launcher"
	case l.pmix:
		l.name = "a PMIx launcher"
	default:
		return Launcher{}
	}
	return l
}

// Started reports whether a launcher has started this process, and the rank that it has given it.
func (l Launcher) Started() (rank int, ok bool) { return l.rank, l.name != "" }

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
