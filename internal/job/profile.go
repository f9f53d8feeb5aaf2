package job

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/setting"
)

// profiling is what WEFT_PROFILE has started. Its lock is held while the files are written, so that an abort waits for
// them.
var profiling struct {
	sync.Mutex
	dir string      // empty unless there are profiles to write
	cpu *cpuProfile // nil if the program was taking its own
}

// cpuProfile keeps a profile in memory, so that a rank that is killed leaves no empty file. Package pprof writes to it
// only when the profile stops.
type cpuProfile struct {
	mu   sync.Mutex
	data []byte
}

func (p *cpuProfile) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.data = append(p.data, b...)
	return len(b), nil
}

func (p *cpuProfile) written() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.data
}

// profileName matches the names that profilePath gives, and captures the rank.
var profileName = regexp.MustCompile(`^(?:cpu|heap)\.(\d+)\.pprof$`)

func profilePath(dir, kind string, rank int) string {
	return filepath.Join(dir, fmt.Sprintf("%s.%d.pprof", kind, rank))
}

// profileDir makes the directory that WEFT_PROFILE names, checks that it takes files, and returns its absolute path.
// That is empty if the variable is not set.
func profileDir() (string, error) {
	if !setting.Profile.IsSet() {
		return "", nil
	}
	dir, err := filepath.Abs(setting.Profile.Text()) // the program may change its working directory
	if launch.StartedByRank() {                      // this process is a rank 0 too
		dir = filepath.Join(dir, fmt.Sprint("child.", os.Getpid()))
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o777)
	}
	var trial *os.File
	if err == nil {
		trial, err = os.CreateTemp(dir, ".weft")
	}
	if err == nil {
		err = errors.Join(trial.Close(), os.Remove(trial.Name()))
	}
	if err != nil {
		return "", fmt.Errorf("%w: %s is %q, which cannot be used as a directory for profiles: %w",
			fault.ErrInvalid, setting.Profile.Name, setting.Profile.Text(), err)
	}
	return dir, nil
}

// startProfiles starts this rank's profiles, in a job of the given size.
func startProfiles(dir string, size int) {
	profiling.Lock()
	defer profiling.Unlock()
	if err := removeProfiles(dir, fault.Rank(), size); err != nil {
		Warn("%s: an earlier job's profiles remain: %v", setting.Profile.Name, err)
	}
	profiling.dir, profiling.cpu = dir, new(cpuProfile)
	if err := pprof.StartCPUProfile(profiling.cpu); err != nil {
		profiling.cpu = nil
		Warn("%s: the program is taking its own CPU profile, so only the heap's will be written", setting.Profile.Name)
	}
}

// removeProfiles keeps an earlier job's profiles from being merged with this one's. Each rank removes its own, and rank
// 0 also removes those of ranks that this job does not have.
func removeProfiles(dir string, rank, size int) (err error) {
	paths := []string{profilePath(dir, "cpu", rank), profilePath(dir, "heap", rank)}
	if rank == 0 {
		var entries []os.DirEntry
		entries, err = os.ReadDir(dir)
		for _, entry := range entries {
			if match := profileName.FindStringSubmatch(entry.Name()); match != nil {
				if owner, _ := strconv.Atoi(match[1]); owner >= size {
					paths = append(paths, filepath.Join(dir, entry.Name()))
				}
			}
		}
	}
	for _, path := range paths {
		if failure := os.Remove(path); !errors.Is(failure, os.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// WriteProfiles ends this rank's profiles and writes them, if WEFT_PROFILE has started any. A failure is only a
// warning, since the job's own work has not failed.
func WriteProfiles() {
	profiling.Lock()
	defer profiling.Unlock()
	dir := profiling.dir
	if dir == "" {
		return
	}
	profiling.dir = ""
	save := func(kind string, data []byte) {
		path := profilePath(dir, kind, fault.Rank())
		if err := os.WriteFile(path, data, 0o666); err != nil {
			_ = os.Remove(path) // if there is a part of it
			Warn("%s: the %s profile is lost: %v", setting.Profile.Name, kind, err)
		}
	}
	if cpu := profiling.cpu; cpu != nil {
		if len(cpu.written()) == 0 { // or else the program has stopped it, and the one that runs now is not Weft's
			pprof.StopCPUProfile()
		}
		save("cpu", cpu.written())
	}
	runtime.GC() // the heap's profile is that of the last collection
	var heap bytes.Buffer
	_ = pprof.WriteHeapProfile(&heap) // a buffer takes every write
	save("heap", heap.Bytes())
}
