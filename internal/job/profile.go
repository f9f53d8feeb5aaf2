package job

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"sync"

	"github.com/weft-hpc/weft/internal/fault"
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

// profilePattern matches the names that profileName gives, and captures the rank.
var profilePattern = regexp.MustCompile(`^(?:cpu|heap)\.(\d+)\.pprof$`)

func profileName(kind string) string { return fmt.Sprintf("%s.%d.pprof", kind, fault.Rank()) }

// startProfiles starts this rank's profiles, in a job of the given size.
func startProfiles(dir string, size int) {
	profiling.Lock()
	defer profiling.Unlock()
	if err := RemoveEarlier(dir, profilePattern, size, profileName("cpu"), profileName("heap")); err != nil {
		Warn("%s: an earlier job's profiles remain: %v", setting.Profile.Name, err)
	}
	profiling.dir, profiling.cpu = dir, new(cpuProfile)
	if err := pprof.StartCPUProfile(profiling.cpu); err != nil {
		profiling.cpu = nil
		Warn("%s: the program is taking its own CPU profile, so only the heap's will be written", setting.Profile.Name)
	}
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
		path := filepath.Join(dir, profileName(kind))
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
