package job

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/setting"
)

// This file is the directories in which each rank leaves files of its own: profiles and traces.

// outputDir makes the directory that a variable names, checks that it takes files, and returns its absolute path. That
// is empty if the variable is not set.
func outputDir(v *setting.Variable, contents string) (string, error) {
	if !v.IsSet() {
		return "", nil
	}
	dir, err := filepath.Abs(v.Text()) // the program may change its working directory
	if launch.StartedByRank() {        // this process is a rank 0 too
		dir = ChildDir(dir, os.Getpid())
	} else if spawn := launch.Spawned(); spawn.Number != 0 {
		dir = ChildDir(dir, spawn.Number)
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
		return "", fmt.Errorf("%w: %s is %q, which cannot be used as a directory for %s: %w", fault.ErrInvalid, v.Name, v.Text(), contents, err)
	}
	return dir, nil
}

// ChildDir returns the directory of a job that runs while another has dir.
func ChildDir(dir string, pid int) string { return filepath.Join(dir, fmt.Sprint("child.", pid)) }

// TraceDir returns the directory that Start has made for WEFT_TRACE, or "".
func TraceDir() string { return process.traceDir }

// RemoveEarlier keeps an earlier job's files from being taken for this one's. Each rank removes its own, which it names,
// and rank 0 also removes those of ranks that this job does not have. pattern matches their names, and captures the rank.
func RemoveEarlier(dir string, pattern *regexp.Regexp, size int, own ...string) (err error) {
	if fault.Rank() == 0 {
		var entries []os.DirEntry
		entries, err = os.ReadDir(dir)
		for _, entry := range entries {
			if match := pattern.FindStringSubmatch(entry.Name()); match != nil {
				if owner, _ := strconv.Atoi(match[1]); owner >= size {
					own = append(own, entry.Name())
				}
			}
		}
	}
	for _, name := range own {
		if failure := os.Remove(filepath.Join(dir, name)); !errors.Is(failure, os.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
