package mpitest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
)

var (
	tempDirCalls counter
	tempDirs     sync.Map // the directories that the test's own process has made, by the variables that pass them to ranks
	anyRank      = regexp.MustCompile("/" + rankLevel)
)

// TempDir returns a new, empty directory that all ranks share, whereas t.TempDir gives each rank its own. It does not
// communicate. Instead, the first call in a test or subtest returns the same directory on all ranks, the second call
// returns another, and so on.
//
// If TempDir is called before [Run], the process that starts the job shares the directory too, and can read what the
// ranks have left there. The directory is removed when the test ends in that process.
func TempDir(t testing.TB) string {
	t.Helper()
	sum := sha256.Sum256([]byte(anyRank.ReplaceAllString(tempDirCalls.next(t), "/rank"))) // a name may be too long for a file
	variable := fmt.Sprintf("%s_%X", dirVariable, sum[:8])
	if _, isRank := os.LookupEnv(callVariable); !isRank {
		dir := t.TempDir()
		tempDirs.Store(variable, dir)
		t.Cleanup(func() { tempDirs.Delete(variable) })
		return dir
	}
	if dir := os.Getenv(variable); dir != "" {
		return dir
	}
	dir := filepath.Join(os.Getenv(dirVariable), fmt.Sprintf("%x", sum[:8]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatalf("mpitest: %v", err)
	}
	return dir
}

// tempDirVariables tells ranks of the directories that exist now.
func tempDirVariables() (env []string) {
	for variable, dir := range tempDirs.Range {
		env = append(env, fmt.Sprint(variable, "=", dir))
	}
	return env
}
