package launch

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Guard ends a Slurm job step if this rank dies. Under --mpi=pmi2, Slurm lets the other ranks wait for a dead one for
// ever, and those on other hosts have no way to notice. So each rank leaves a shell waiting on a pipe. If the pipe
// closes with no word, the shell asks Slurm to abort the step, over the rank's own PMI socket.
type Guard struct {
	shell *exec.Cmd
	pipe  io.WriteCloser
}

// guardScript takes the rank, and whether the socket has been initialised. The socket is descriptor 3.
//
// The library has chosen the protocol's version. A server of version 1 passes over version 2's request, but one of
// version 2 hangs up on version 1's, so the order matters. The shell outlives the warning signals that jobs ask for.
const guardScript = `trap '' USR1 USR2
read -r _ && exit
echo "weft: rank $1 has ended without finalizing MPI, so the job step is being aborted" >&2
[ "$2" = true ] || { echo 'cmd=init pmi_version=1 pmi_subversion=1' >&3 && read -r _ <&3; }
printf '23    cmd=abort;isworld=TRUE;' >&3
sleep 1
echo 'cmd=abort exitcode=1' >&3`

// StartGuard returns nil where the launcher needs none, and where no shell can be started. greeted says whether the
// library has spoken to the launcher.
func (l Launcher) StartGuard(greeted bool) *Guard {
	fd, err := strconv.Atoi(os.Getenv("PMI_FD"))
	if !l.srun || l.size < 2 || err != nil {
		return nil
	}
	if _, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil { // it has been closed
		return nil
	}
	if fd, err = syscall.Dup(fd); err != nil { // closing the copy leaves the library's
		return nil
	}
	socket := os.NewFile(uintptr(fd), "PMI")
	defer func() { _ = socket.Close() }() // the shell has its own

	shell := exec.Command("/bin/sh", "-c", guardScript, "weft-guard", strconv.Itoa(l.rank), strconv.FormatBool(greeted))
	shell.Env = []string{"PATH=/usr/bin:/bin"} // and so no preloaded tool
	shell.Stderr, shell.ExtraFiles = os.Stderr, []*os.File{socket}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return nil
	}
	return &Guard{shell, pipe}
}

// Dismiss tells the guard that this rank may now end. Doing so twice is harmless.
func (g *Guard) Dismiss() {
	if g != nil {
		// Either fails only if the shell has gone already.
		_, _ = io.WriteString(g.pipe, "done\n")
		_ = g.shell.Wait()
	}
}
