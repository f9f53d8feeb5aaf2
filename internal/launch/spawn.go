package launch

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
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
//	weft PID RANK          from Weft, before MPI_Init
//	done PID RANK          from Weft, after MPI_Finalize
//
// A child on another host cannot see the file, and writes nothing.

// spawnVariable holds the number of the spawn, the root's rank, and the path of the file if the child can see it.
const spawnVariable = claimVariable + "_SPAWN"

// childScript takes what encode has made of the file's name, the root's descriptor for it, the start of spawnVariable, the
// command's index, and the command. The two paths are one file only on the root's host, and among the same process ids.
const childScript = `eval "set -- $(printf %s "$@" | command -p base64 -d)"; f=; ` +
	`[ "$1" -ef "$2" ] && echo "started $$ $4" >>"$1" && f=$1; export ` + spawnVariable + `="$3 $f"; shift 4; exec "$@"`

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

// Remove takes the file's name away, once all children have started. They and the root can still use it.
func (c *Children) Remove() error { return os.Remove(c.file.Name()) }

// Close ends the record.
func (c *Children) Close() error { return c.file.Close() }

// Words returns the command line for the library that runs a program.
func (c *Children) Words(program string, args []string) []string {
	c.programs = append(c.programs, program)
	number := strings.TrimPrefix(filepath.Base(c.file.Name()), childrenPrefix)
	own := []string{
		c.file.Name(), procFile(os.Getpid(), fmt.Sprint("fd/", c.file.Fd())), fmt.Sprint(number, " ", c.root), strconv.Itoa(len(c.programs) - 1), program,
	}
	return append([]string{"/bin/sh", "-c", childScript, "weft-spawn"}, encode(append(own, args...))...)
}

// encode quotes words for the shell, and returns that in short pieces of base 64. MPICH's launcher fails on an argument
// that is empty or long, drops backslashes, and takes what follows a newline for its own protocol.
func encode(words []string) (pieces []string) {
	var text []byte
	for _, word := range words {
		text = append(text, " '"+strings.ReplaceAll(word, "'", `'\''`)+"'"...)
	}
	text = append(text, "  "[:2-(len(text)+2)%3]...) // so that it needs no padding
	for piece := range slices.Chunk(text, 600) {
		pieces = append(pieces, base64.StdEncoding.EncodeToString(piece))
	}
	return pieces
}

// scan calls f with the two numbers of each line of some kind.
func (c *Children) scan(kind string, f func(pid, n int)) {
	data, _ := io.ReadAll(io.NewSectionReader(c.file, 0, math.MaxInt64)) // without it, nothing is known of the children
	for line := range strings.Lines(string(data[:bytes.LastIndexByte(data, '\n')+1])) {
		var pid, n int
		if _, err := fmt.Sscanf(line, kind+" %d %d", &pid, &n); err == nil {
			f(pid, n)
		}
	}
}

func hasEnded(pid int) bool {
	stat, err := os.ReadFile(procFile(pid, "stat"))
	return errors.Is(err, os.ErrNotExist) || bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}

// Ended returns the program of a child that has ended, or "".
func (c *Children) Ended() (program string) {
	c.scan("started", func(pid, command int) {
		if uint(command) < uint(len(c.programs)) && hasEnded(pid) {
			program = c.programs[command]
		}
	})
	return program
}

// Signed returns the ranks of the children that run Weft, once all have started MPI. Each waits to hear from the root.
func (c *Children) Signed() (ranks []int) {
	c.scan("weft", func(_, rank int) { ranks = append(ranks, rank) })
	return slices.Compact(slices.Sorted(slices.Values(ranks)))
}

// Running reports whether any child that runs Weft has yet to end, and returns the ranks of those that have ended
// without finalizing MPI.
func (c *Children) Running() (some bool, failed []int) {
	c.scan("weft", func(pid, rank int) {
		if hasEnded(pid) {
			failed = append(failed, rank)
		} else {
			some = true
		}
	})
	c.scan("done", func(_, rank int) { failed = slices.DeleteFunc(failed, func(other int) bool { return other == rank }) })
	return some, failed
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

// SignAsChild tells the root that this rank runs Weft. It comes before MPI_Init. If it could, it returns the function that
// says that the rank may end.
func (l Launcher) SignAsChild() (done func()) {
	f, err := os.OpenFile(Spawned().file, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = fmt.Fprintln(f, "weft", os.Getpid(), l.rank)
	}
	if err != nil {
		return nil
	}
	return func() { _, _ = fmt.Fprintln(f, "done", os.Getpid(), l.rank) } // it fails only on a full disk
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
// first mpiexec on PATH, and waits for ever if there is none or it is another library's. Open MPI 5 runs prte.
func (l Launcher) ReadyToSpawn() (restore func() error, err error) {
	if l.name != "" || libmpi.IsOpenMPI() && strings.Contains(libmpi.Version(), " v4.") {
		return func() error { return nil }, nil
	}
	program := "mpiexec"
	if libmpi.IsOpenMPI() {
		program = "prte"
	}
	path, lib := os.Getenv("PATH"), filepath.Dir(libmpi.Path())
	for _, dir := range slices.Concat([]string{filepath.Join(lib, "../bin"), filepath.Join(lib, "../../bin")}, filepath.SplitList(path)) {
		if target, err := filepath.EvalSymlinks(filepath.Join(dir, program)); err == nil && (programs[filepath.Base(target)] == openMPI) == libmpi.IsOpenMPI() {
			return func() error { return os.Setenv("PATH", path) }, os.Setenv("PATH", dir+":"+path)
		}
	}
	return nil, fault.New(errors.ErrUnsupported, "to spawn without a launcher, %s needs its own %s, which is neither beside %s nor on PATH",
		libmpi.Version(), program, libmpi.Path())
}
