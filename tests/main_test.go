// Package tests runs whole jobs: the weft command, programs that fail, C peers, and hostile hosts.
package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/mpirun"
	"github.com/weft-hpc/weft/mpi"
)

// programs are what the test binary runs under mpi.Run when its first argument is "program".
var programs = map[string]func(context.Context, *mpi.Comm) error{}

// options are what some of the programs pass to mpi.Run.
var options = map[string]mpi.Option{"cores": mpi.ShareCores(), "spare": mpi.SpareProcessor(), "direct": mpi.Direct()}

var (
	buildDir string
	builds   sync.Map // output to the result of building it
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "program" {
		mpi.Run(programs[os.Args[2]], options[os.Args[2]])
		time.Sleep(lingering)
		fmt.Println("ended")
		return
	}
	buildDir = check.Must(os.MkdirTemp("", "weft-tests"))
	defer func() { check.Must(0, os.RemoveAll(buildDir)) }()
	m.Run()
}

// lingering is how long a program's rank goes on after mpi.Run.
var lingering time.Duration

// build runs a compiler once for each name, and returns the output's path, which it passes after -o.
func build(t *testing.T, name string, env []string, command string, args ...string) string {
	t.Helper()
	path := filepath.Join(buildDir, name)
	once, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		words := strings.Fields(command)
		cmd := exec.CommandContext(t.Context(), words[0], append(append(words[1:], "-o", path), args...)...)
		cmd.Env = append(os.Environ(), env...)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", cmd, err, output)
		}
		return nil
	}))
	check.OK(t, once.(func() error)())
	return path
}

func weft(t *testing.T) string { return build(t, "weft", nil, "go build", "../cmd/weft") }

func deny(t *testing.T) string {
	return build(t, "deny", nil, "cc -Wall -Wextra -Werror", "peers/deny.c")
}

func launcher() string { return check.Must(mpirun.Launcher()) }

func standardABI() bool { return strings.Contains(os.Getenv("WEFT_MPI_LIB"), "libmpi_abi") }

// compiler returns the mpicc or mpif90 that belongs to the launcher, and what makes it use the system's own.
func compiler(kind string) (command string, env []string) {
	dir, name := filepath.Split(strings.Fields(launcher())[0])
	name = strings.NewReplacer("mpirun", kind, "mpiexec", kind).Replace(name)
	if standardABI() {
		name += "_abi"
	}
	env = []string{"MPICH_CC=cc", "OMPI_CC=cc"}
	if dir != "" && dir != "/usr/bin/" {
		env = append(env, "LD_RUN_PATH="+filepath.Join(dir, "../lib"))
	}
	return dir + name, env
}

func buildC(t *testing.T, source string) string {
	t.Helper()
	return buildMPI(t, "mpicc", filepath.Base(source)+".out", "-I../cgo/mpi", source)
}

func buildMPI(t *testing.T, kind, name string, args ...string) string {
	t.Helper()
	command, env := compiler(kind)
	return build(t, name, env, command+" -O2 -Wall -Wextra -Werror -pthread", args...)
}

// buildCgo builds Go code that includes mpi.h.
func buildCgo(t *testing.T, name string, args ...string) string {
	t.Helper()
	command, env := compiler("mpicc")
	return build(t, name, append(env, "CC="+command), "go build -tags mpicc", args...)
}

// result is how a job ended.
type result struct {
	output string
	err    error
}

// run runs a job, or with no ranks a bare process. A job that has to be stopped fails the test.
func run(t *testing.T, ranks int, env []string, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second+soakTime)
	defer cancel()
	cmd := check.Must(mpirun.Command(ctx, "", ranks, args...))
	if ranks == 0 {
		cmd = exec.CommandContext(ctx, args[0], args[1:]...)
	}
	cmd.Env = append(cmd.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		t.Fatalf("%v hung:\n%s", cmd, output)
	}
	return result{string(output), err}
}

func program(name string) []string { return []string{check.Must(os.Executable()), "program", name} }

func (r result) succeeds(t *testing.T, phrases ...string) {
	t.Helper()
	if r.err != nil {
		t.Fatalf("%v:\n%s", r.err, r.output)
	}
	check.Contains(t, r.output, phrases...)
}

func (r result) fails(t *testing.T, phrases ...string) {
	t.Helper()
	if r.err == nil {
		t.Errorf("the job succeeded:\n%s", r.output)
	}
	check.Contains(t, r.output, phrases...)
}
