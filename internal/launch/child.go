package launch

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/weft-hpc/weft/internal/libmpi"
)

// A process that a rank starts inherits the variables with which the launcher made it a rank. Its MPI would take the
// rank's place, and both would hang. So a rank leaves a note that its place is taken.

// claimVariable holds three lines: the rank's place, the inode of its PMI socket, and the path of its library.
const claimVariable = "WEFT_PARENT"

// rankVariable matches what launchers set for a rank, and what a library adds in MPI_Init. It leaves out the settings
// that users make, and what describes an allocation.
var rankVariable = regexp.MustCompile(`^(` + strings.Join([]string{
	claimVariable, spawnVariable,
	`PMI_\w+|HYDI_\w+|HYDRA_(BSTRAP_\w+|LAUNCH_TYPE)|MPI_LOCAL\w+|I_MPI_(INFO_\w+|HYDRA_UUID|PIN_INFO|PIN_MAPPING)`,
	`PMIX_(ID|RANK|NAMESPACE|HOSTNAME|VERSION|GDS_MODULE|SECURITY_MODE|PARAM_FILE_PASSED|(SERVER|SYSTEM|DSTORE|BFROP)_\w+)`,
	`OMPI_((COMM_)?WORLD_\w+|APP_CTX_NUM_PROCS|NUM_APP_CTX|ARGV|COMMAND|FILE_LOCATION|FIRST_RANKS|UNIVERSE_SIZE|PARENT_PORT|TOOL_NAME)`,
	`OMPI_MCA_(ess\w*|pmix|initial_wdir|num_procs|mpi_oversubscribe|shmem_RUNTIME_QUERY_hint)`,
	`OMPI_MCA_orte_(app_num|bound_at_launch|ess_\w+|\w+_uri|\w+_session_dir|launch|num_nodes|precondition_transports)`,
	`PRTE_LAUNCHED|OPAL_USER_PARAMS_GIVEN|PALS_(RANKID|LOCAL_\w+|APID|APINFO|NODEID|SPOOL_DIR|FD)`,
	`FLUX_(JOB_(ID|SIZE|NNODES)|TASK_\w+|PMI_\w+)`,
	`SLURM_(STEP_?ID|STEP_\w+|PROCID|LOCALID|GTIDS|TASK_PID|CPU_BIND\w*|PMIX?2?_\w+)`,
}, "|") + `)=`)

// Environ returns the environment without what makes this process a rank.
func Environ() []string { return slices.DeleteFunc(os.Environ(), rankVariable.MatchString) }

// placeInJob tells this rank of this job from any that a launcher inside it might start, as far as variables can.
func placeInJob() string {
	var values []string
	for _, name := range [...]string{
		"PMI_FD", "PMI_PORT", "PMI_RANK", "PMI_ID", "PMIX_NAMESPACE", "PMIX_RANK", "SLURM_JOB_ID", "SLURM_STEP_ID", "PALS_APID", "FLUX_JOB_ID",
	} {
		values = append(values, os.Getenv(name))
	}
	return strings.Join(values, ",")
}

// pmiSocket returns the inode of the socket that PMI_FD names, or "" if it names none.
func pmiSocket() string {
	link, _ := os.Readlink("/proc/self/fd/" + os.Getenv("PMI_FD")) // empty if it is closed
	if !strings.HasPrefix(link, "socket:") {
		return ""
	}
	return link
}

// Claim notes, for the processes that this one starts, that it has taken its place in the job.
func Claim() error {
	socket := pmiSocket()
	if socket != "" {
		syscall.CloseOnExec(number("PMI_FD")) // the launcher learns of a rank's death when this closes
	}
	return os.Setenv(claimVariable, placeInJob()+"\n"+socket+"\n"+libmpi.Path())
}

// leaveParent removes the launcher's variables, if they belong to a rank that has started this process. It returns the
// path of that rank's library, or "".
var leaveParent = sync.OnceValue(func() string {
	claim := strings.SplitN(os.Getenv(claimVariable), "\n", 3)
	if socket := pmiSocket(); len(claim) < 3 || claim[0] != placeInJob() || socket != "" && socket != claim[1] {
		return ""
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); rankVariable.MatchString(variable) {
			_ = os.Unsetenv(name) // which cannot fail on Linux
		}
	}
	return claim[2]
})

// StartedByRank reports whether a rank has started this process, which so runs as a job of its own.
func StartedByRank() bool { return leaveParent() != "" }

// This runs before the program can open a descriptor that has the number of the parent's socket.
func init() { leaveParent() }
