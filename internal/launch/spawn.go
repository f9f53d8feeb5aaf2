package launch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// MPI does not tell a parent whether its children run Weft, and waits for ever for one that has ended before MPI_Init.
// So each child starts as a shell, which adds a line to a file of the root's and then becomes the program:
//
//	started PID COMMAND    from the shell
//	weft RANK              from Weft, before MPI_Init
//
// A child on another host cannot see the file, and writes neither.

// spawnVariable holds the number of the spawn, the root's rank, and the path of the file if the child can see it.
const spawnVariable = claimVariable + "_SPAWN"

// childScript takes the file's name, the root's descriptor for it, the start of spawnVariable, and the command's index.
// The two paths are one file only on the root's host, and among the same process ids.
const childScript = `f=; [ "$1" -ef "$2" ] && echo "started $$ $4" >>"$1" && f=$1; export ` + spawnVariable + `="$3 $f"; shift 4; exec "$@"`

// Children is the root's record of one spawn.
type Children struct {
	file     *os.File
	root     int
	programs []string
}

const childrenPrefix = "weft-spawn-"

// NewChildren begins the record of a spawn by a rank of some communicator.
func NewChildren(root int) (*Children, error) {
	dir, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, childrenPrefix)
	return &Children{file: file, root: root}, err
}

// Close ends the record.
func (c *Children) Close() error { return errors.Join(c.file.Close(), os.Remove(c.file.Name())) }

// Words returns the command line for the library that runs a program.
func (c *Children) Words(program string, args []string) []string {
	c.programs = append(c.programs, program)
	number := strings.TrimPrefix(filepath.Base(c.file.Name()), childrenPrefix)
	return slices.Concat([]string{
		"/bin/sh", "-c", childScript, "weft-spawn", c.file.Name(), procFile(os.Getpid(), fmt.Sprint("fd/", c.file.Fd())),
		fmt.Sprint(number, " ", c.root), strconv.Itoa(len(c.programs) - 1), program,
	}, args)
}

func (c *Children) lines() []string {
	data, _ := os.ReadFile(c.file.Name()) // without it, nothing is known of the children
	return strings.Split(string(data[:bytes.LastIndexByte(data, '\n')+1]), "\n")
}

// Ended returns the program of a child that has ended, or "".
func (c *Children) Ended() string {
	for _, line := range c.lines() {
		var pid int
		var command uint
		if _, err := fmt.Sscanf(line, "started %d %d", &pid, &command); err != nil || command >= uint(len(c.programs)) {
			continue
		}
		stat, err := os.ReadFile(procFile(pid, "stat"))
		if errors.Is(err, os.ErrNotExist) || bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z")) {
			return c.programs[command]
		}
	}
	return ""
}

// Signed returns the ranks of the children that run Weft, once all have started MPI. Each waits to hear from the root.
func (c *Children) Signed() (ranks []int) {
	for _, line := range c.lines() {
		var rank int
		if _, err := fmt.Sscanf(line, "weft %d", &rank); err == nil {
			ranks = append(ranks, rank)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ranks)))
}

// Spawn is what a child knows of the call of Weft's that has started it.
type Spawn struct {
	Number int // the same on all children of the call, or 0 if there was none
	Root   int
	file   string
}

// Spawned returns that.
func Spawned() (s Spawn) {
	if fields := strings.SplitN(os.Getenv(spawnVariable), " ", 3); len(fields) == 3 {
		s.Number, _ = strconv.Atoi(fields[0]) // the root has written both
		s.Root, _ = strconv.Atoi(fields[1])
		s.file = fields[2]
	}
	return s
}

// SignAsChild tells the root that this rank runs Weft, and reports whether it could. It comes before MPI_Init.
func (l Launcher) SignAsChild() bool {
	f, err := os.OpenFile(Spawned().file, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }() // the file is on this host, so the write has told of any failure
	_, err = fmt.Fprintln(f, "weft", l.rank)
	return err == nil
}

// FindProgram returns the absolute path of a program to spawn. The launcher would end the job over one that is missing.
// A name without a slash is looked for in the hint "path", in PATH, and in the working directory.
func FindProgram(name string, hints libmpi.Hints) (string, error) {
	here := hints["host"] == "" && hints["hostfile"] == ""
	if dir := hints["wdir"]; dir != "" && here {
		if _, err := os.Stat(dir + "/."); err != nil {
			return "", fmt.Errorf("the hint wdir: %w", err)
		}
	}
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range slices.Concat(filepath.SplitList(hints["path"]), filepath.SplitList(os.Getenv("PATH")), []string{"."}) {
			candidates = append(candidates, dir+"/"+name)
		}
	}
	var err error
	for _, path := range candidates {
		if _, err = exec.LookPath(path); err == nil {
			return filepath.Abs(path)
		}
	}
	if !here { // it may be on the other hosts alone
		return name, nil
	}
	var cause syscall.Errno
	if errors.As(err, &cause) {
		err = cause
	}
	return "", fmt.Errorf("cannot run %q: %w", name, err)
}

// soloSettings let a process that has no launcher spawn as many ranks as it likes. Open MPI 4 reads its own in MPI_Init.
var soloSettings = map[string]string{
	"OMPI_MCA_rmaps_base_oversubscribe":     "1",
	"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}

// ReadyToSpawn lets the library start its own launcher, if the process has none, until restore is called. MPICH runs the
// first mpiexec on PATH, and waits for ever if there is none or it is another library's.
func (l Launcher) ReadyToSpawn() (restore func() error, err error) {
	if l.name != "" || libmpi.IsOpenMPI() {
		return func() error { return nil }, nil
	}
	path, lib := os.Getenv("PATH"), filepath.Dir(libmpi.Path())
	for _, dir := range slices.Concat([]string{filepath.Join(lib, "../bin"), filepath.Join(lib, "../../bin")}, filepath.SplitList(path)) {
		if _, err := os.Stat(filepath.Join(dir, "hydra_pmi_proxy")); err != nil {
			continue
		}
		if target, err := filepath.EvalSymlinks(filepath.Join(dir, "mpiexec")); err == nil && programs[filepath.Base(target)] != openMPI {
			return func() error { return os.Setenv("PATH", path) }, os.Setenv("PATH", dir+":"+path)
		}
	}
	return nil, fault.New(errors.ErrUnsupported, "to spawn without a launcher, %s needs its own mpiexec, which is neither beside %s nor on PATH",
		libmpi.Version(), libmpi.Path())
}
