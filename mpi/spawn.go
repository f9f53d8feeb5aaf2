package mpi

import "github.com/weft-hpc/weft/internal/p2p"

// Command is a program for [Comm.Spawn] to start.
type Command struct {
	// Path is the program. The root looks for a name without a slash in the hint "path", in PATH, and in its working directory.
	Path string
	Args []string          // its arguments, without its own name
	N    int               // how many ranks run it; at least 1
	Info map[string]string // hints for the launcher, such as "wdir" and "host"
}

// Spawn starts the commands as one new job, whose ranks are in the order of the commands, and returns the
// inter-communicator to it. The children get theirs from [Parent]. It is collective, and only the root's commands count.
// A program that has no launcher can spawn too.
//
// A missing program or a bad command is an error on every rank; in a mixed job (see [Init]), only on the root. If a child
// ends before it has started MPI, no library can return from the call, and so Weft says why and aborts the job.
// docs/processes.md has the details.
func (c *Comm) Spawn(root int, commands ...Command) (*Comm, error) {
	inner := make([]p2p.Command, len(commands))
	for i, command := range commands {
		inner[i] = p2p.Command(command)
	}
	return comm(c.core().Spawn(root, inner))
}

// Parent returns the inter-communicator to the ranks that have spawned this job, which is the same one each time. It
// returns nil if this job was not spawned, and once that communicator has been closed.
func Parent() (*Comm, error) { return comm(p2p.Parent()) }

// Disconnect is [Comm.Close] that waits for c's sends and collectives to complete, and then parts from the processes of
// other jobs in it. It is collective: call it where the other side calls Disconnect or MPI_Comm_disconnect. If the other
// side frees the communicator or simply ends, call Close or nothing at all.
func (c *Comm) Disconnect() error { return c.core().Disconnect() }
