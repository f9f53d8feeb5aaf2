package launch

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// Host returns this process's rank on its host, and the number there. worldSize is 0 if it is unknown.
func Host(worldSize int) (rank, size int, err error) {
	for _, v := range [...][2]string{
		{"OMPI_COMM_WORLD_LOCAL_RANK", os.Getenv("OMPI_COMM_WORLD_LOCAL_SIZE")},
		{"MPI_LOCALRANKID", os.Getenv("MPI_LOCALNRANKS")},
		{"PALS_LOCAL_RANKID", os.Getenv("PALS_LOCAL_SIZE")},
		{"PMI_LOCAL_RANK", os.Getenv("PMI_LOCAL_SIZE")},
		{"SLURM_LOCALID", slurmTasks(os.Getenv("SLURM_STEP_TASKS_PER_NODE"), os.Getenv("SLURM_NODEID"))},
	} {
		rank, errRank := strconv.Atoi(os.Getenv(v[0]))
		if size, errSize := strconv.Atoi(v[1]); errRank == nil && errSize == nil && rank >= 0 && rank < size {
			return rank, size, nil
		}
	}
	if worldSize == 1 || worldSize == 0 && Detect().name == "" {
		return 0, 1, nil
	}
	return 0, 0, fmt.Errorf("%w: the launcher does not say which ranks share this host; use Comm.SplitShared", errors.ErrUnsupported)
}

// slurmTasks returns one node's entry in a list such as "2(x3),1".
func slurmTasks(list, node string) string {
	index, err := strconv.Atoi(node)
	for entry := range strings.SplitSeq(list, ",") {
		tasks, repeat, _ := strings.Cut(strings.TrimSuffix(entry, ")"), "(x")
		times, _ := strconv.Atoi(repeat) // without a repeat, once
		if index -= max(times, 1); index < 0 && err == nil {
			return tasks
		}
	}
	return ""
}

// CoreShare divides the job's cores on this host among its ranks there. The launcher's affinity tells how many
// there are, since a rank's own may be its share already.
func CoreShare(rank, size int) int {
	pid := Detect().pid
	if pid == 0 {
		pid = os.Getppid()
	}
	own := runtime.GOMAXPROCS(0)
	cores := max(affinity(pid), own)
	if own < runtime.NumCPU() { // Go has found a container's limit, which the ranks share
		cores = own
	}
	return min(max((cores+size-1-rank)/size, 1), own)
}

// affinity returns the number of cores that a process may run on, or 0.
func affinity(pid int) (cores int) {
	var mask [128]uint64
	_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_GETAFFINITY, uintptr(pid), unsafe.Sizeof(mask), uintptr(unsafe.Pointer(&mask))) // a failure sets none
	for _, word := range mask {
		cores += bits.OnesCount64(word)
	}
	return cores
}
