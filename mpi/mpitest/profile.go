package mpitest

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"
	"sync"
)

// snapshots gives package pprof's names for the profiles that are written in one go, by their flags.
var snapshots = map[string]string{"memprofile": "allocs", "blockprofile": "block", "mutexprofile": "mutex"}

// wantedProfiles returns the flags by which the user has asked for profiles.
func wantedProfiles() []string {
	all := []string{"cpuprofile", "memprofile", "blockprofile", "mutexprofile", "trace"}
	return slices.DeleteFunc(all, func(name string) bool { return flagValue(name) == "" })
}

// startProfiles begins the profiles of a rank, and returns the function that completes them. Flags cannot do that, since
// all ranks get the same ones. A profile that cannot be taken is left out, and the rank's output says why.
func startProfiles(dir string, rank int) (stop func()) {
	var stops []func()
	for _, name := range strings.Fields(os.Getenv(profileVariable)) {
		var data bytes.Buffer
		var err error
		var finish func()
		switch name {
		case "cpuprofile":
			err, finish = pprof.StartCPUProfile(&data), pprof.StopCPUProfile
		case "trace":
			err, finish = trace.Start(&data), trace.Stop
		default:
			finish = func() {
				runtime.GC()                                        // allocations are counted as of the last collection
				_ = pprof.Lookup(snapshots[name]).WriteTo(&data, 0) // a buffer does not fail
			}
		}
		if err != nil {
			fmt.Printf("mpitest: -%s: %v\n", name, err)
			continue
		}
		stops = append(stops, func() {
			finish()
			path := rankFile(dir, rank, name) // renamed, so that an abort cannot leave half of it
			if err := errors.Join(os.WriteFile(path+"~", data.Bytes(), 0o600), os.Rename(path+"~", path)); err != nil {
				fmt.Printf("mpitest: -%s: %v\n", name, err)
			}
		})
	}
	return sync.OnceFunc(func() {
		for _, stop := range stops {
			stop()
		}
	})
}

var (
	startDir, _ = os.Getwd() // before any test changes it; if it is unknown, paths stay relative
	outputs     sync.Mutex   // guards the user's files, and begun
	begun       = map[string]bool{}
)

// outputPath returns the file that a flag of go test names.
func outputPath(name string) string {
	path := flagValue(name)
	for _, base := range []string{flagValue("outputdir"), startDir} {
		if !filepath.IsAbs(path) {
			path = filepath.Join(base, path)
		}
	}
	return path
}

// collectProfiles adds the profiles that a job has left in dir to the user's files.
func collectProfiles(dir, call string, ranks int) error {
	outputs.Lock()
	defer outputs.Unlock()
	var errs []error
	for _, name := range wantedProfiles() {
		path := outputPath(name)
		var parts []string
		for rank := range ranks {
			part := rankFile(dir, rank, name)
			if _, err := os.Stat(part); err != nil {
				continue // the rank was killed
			}
			if name != "trace" {
				parts = append(parts, part)
				continue
			}
			// Execution traces cannot be merged.
			data, err := os.ReadFile(part)
			label := url.PathEscape(strings.NewReplacer("/", ".", "#", ".").Replace(call))
			errs = append(errs, err, os.WriteFile(fmt.Sprintf("%s.%s.rank%d", path, label, rank), data, 0o666))
		}
		if len(parts) == 0 {
			continue
		}
		if name != "cpuprofile" {
			path += ".ranks" // package testing overwrites the file itself after the last test
		} else if !begun[name] {
			// Have package testing complete its file now. Its own call to stop will end the profile that starts here.
			pprof.StopCPUProfile()
			errs = append(errs, pprof.StartCPUProfile(&remainder{path: path}))
			begun[name] = true
		}
		if begun[name] {
			parts = append(parts, path)
		}
		err := merge(path, parts...)
		begun[name], errs = begun[name] || err == nil, append(errs, err)
	}
	return errors.Join(errs...)
}

// merge writes the sum of some profiles to path, which may be one of them.
func merge(path string, parts ...string) error {
	cmd := exec.CommandContext(context.Background(), "go", append([]string{"tool", "pprof", "-proto", "-symbolize=none"}, parts...)...)
	var complaints bytes.Buffer
	cmd.Dir, cmd.Stderr = startDir, &complaints
	sum, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("go tool pprof, which merges them: %w\n%s", err, &complaints)
	}
	return os.WriteFile(path, sum, 0o666)
}

// A remainder takes the CPU profile of the test's own process from its first job on, and adds it to the user's file. Its
// last Write is the only code of this package that runs after the last test.
type remainder struct {
	path string
	data []byte
}

func (r *remainder) Write(p []byte) (int, error) {
	const trailer = 8 // the bytes that end a gzip stream, which are written on their own
	r.data = append(r.data, p...)
	if len(p) == trailer && complete(r.data) {
		outputs.Lock()
		defer outputs.Unlock()
		part := r.path + "~"
		if err := errors.Join(os.WriteFile(part, r.data, 0o600), merge(r.path, r.path, part), os.Remove(part)); err != nil {
			fmt.Fprintf(os.Stderr, "mpitest: -cpuprofile: %v\n", err)
		}
	}
	return len(p), nil
}

// complete reports whether data is a whole gzip stream.
func complete(data []byte) bool {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	return err == nil
}
