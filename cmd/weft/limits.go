package main

import (
	"fmt"
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/mpi"
)

// The limits of the command's arguments.
const (
	maxBytes      = 1 << 36
	maxGoroutines = 250_000 // opening more channels than this at once takes minutes
	maxRounds     = 1_000_000_000_000
)

// memory is how many bytes one rank may take.
type memory int

// memoryShare divides what is available on this host, or what a control group allows, among the job's ranks there. It
// is called before MPI starts, when no rank has made its buffers yet.
func memoryShare() memory {
	_, meminfo, _ := strings.Cut(contents("/proc/meminfo"), "MemAvailable:")
	bytes := math.MaxInt
	if _, err := fmt.Sscan(meminfo, &bytes); err == nil {
		bytes <<= 10
	}
	for line := range strings.Lines(contents("/proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(line, ":")
		file, limits := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		for ; limits; group, limits = path.Dir(group), len(group) > 1 { // the limit may be that of a parent
			if limit, err := strconv.Atoi(contents(path.Join("/sys/fs/cgroup", controller, group, file))); err == nil {
				bytes = min(bytes, limit)
			}
		}
	}
	_, ranks, _ := mpi.Host() // 0 if the launcher does not say
	return memory(bytes / max(ranks, 1))
}

// contents returns the text of a file, or "" if it cannot be read.
func contents(name string) string {
	text, _ := os.ReadFile(name)
	return strings.TrimSpace(string(text))
}

// holds checks that there is room for that many goroutines, each with buffers of that many bytes.
func (m memory) holds(goroutines, bytes int) error {
	const overhead = 8 << 10 // a goroutine's stack, and its channel or request
	if need := float64(goroutines) * float64(bytes+overhead); need > float64(m) {
		return fmt.Errorf("a rank needs %.0f MiB, and its share of this host's available memory is %d MiB", need/(1<<20), m>>20)
	}
	return nil
}

// checkEpochChannels checks that so many goroutines can each use an EpochChannel.
func checkEpochChannels(n int) error {
	most, why := 2040, "each takes one of MPICH's contexts"
	if libmpi.IsOpenMPI() || strings.Contains(libmpi.Version(), "Intel") { // these have more contexts
		most, why = 9900, "each holds one of the 10,000 threads that Go allows"
	}
	if n > most {
		return fmt.Errorf("%d epoch channels are over the limit of %d, since %s", n, most, why)
	}
	return nil
}
