package launch

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Guard fails the job if this rank ends without finalizing MPI, where the launcher would not. Under --mpi=pmi2, Slurm
// lets the other ranks wait for a dead one for ever. MPICH's launcher ends them, but reports success if the rank's status
// was 0. Go runs no exit handler, so each rank leaves a shell waiting on a pipe. If the pipe closes with no word, the
// shell asks the launcher to abort the job, over the rank's own PMI socket.
type Guard struct {
	shell *exec.Cmd
	pipe  io.WriteCloser
}

// Both scripts take the rank, and whether the socket has been initialised. The socket is descriptor 3.

// slurmScript is the guard under srun.
//
// The library has chosen the protocol's version, and the server cannot be asked which it was. A server of version 1
// complains of version 2's request and goes on, but one of version 2 hangs up on version 1's, so the order matters. The
// shell outlives the warning signals that jobs ask for.
const slurmScript = `trap '' USR1 USR2
read -r _ && exit
echo "weft: rank $1 has ended without finalizing MPI, so the job step is being aborted" >&2
if [ "$2" = true ]; then
	echo "weft: Slurm may now complain of an invalid mpi/pmi2 request, which is part of the abort and not its cause" >&2
	printf '23    cmd=abort;isworld=TRUE;' >&3
else
	echo 'cmd=init pmi_version=1 pmi_subversion=1' >&3 && read -r _ <&3
fi
sleep 1
echo 'cmd=abort exitcode=1' >&3`

// hydraScript is the guard under MPICH's launcher. It passes on the rank's exit status, and leaves a death by a signal
// to the launcher. The kernel shows the status as the 52nd field until the launcher collects it. The launcher does that
// when something happens on the rank's descriptors, which the shell keeps open. The pause lets the message through.
const hydraScript = `trap '' USR1 USR2 INT TERM HUP
read -r _ && exit
rank=$1
{ read -r fields <"/proc/$PPID/stat"; } 2>/dev/null
set -- ${fields##*) }
[ $((${50:-0} % 256)) = 0 ] || exit
status=$((${50:-0} / 256))
echo "weft: rank $rank has exited${50:+ with status $status} without finalizing MPI, so the job is being aborted" >&2
sleep 0.1
echo "cmd=abort exitcode=$((status ? status : 1))" >&3`

// StartGuard returns nil where the launcher needs none, and where no shell can be started. greeted says whether the
// library has spoken to the launcher. The shell ignores the signals that the rank survives, since launchers send them
// to it too.
func (l Launcher) StartGuard(greeted bool, survived ...syscall.Signal) *Guard {
	fd, err := strconv.Atoi(os.Getenv("PMI_FD"))
	script := slurmScript
	if !l.srun {
		script = hydraScript
	}
	if !l.srun && (l.family != mpich || !greeted) || l.size < 2 || err != nil {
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

	for _, s := range survived {
		script = "trap '' " + strconv.Itoa(int(s)) + "\n" + script
	}
	shell := exec.Command("/bin/sh", "-c", script, "weft-guard", strconv.Itoa(l.rank), strconv.FormatBool(greeted))
	shell.Env = []string{"PATH=/usr/bin:/bin"} // and so no preloaded tool
	shell.Stdout, shell.Stderr, shell.ExtraFiles = os.Stdout, os.Stderr, []*os.File{socket}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: l.srun} // MPICH's launcher ends the shell together with a rank that it kills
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
