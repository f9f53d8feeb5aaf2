package mpi

import "github.com/weft-hpc/weft/internal/p2p"

// Command is a program for [Comm.Spawn] to start.
type Command struct {
	// Path is the program's file. If it has no slash, the root searches the directories of the hint "path", those of
	// PATH, and its own working directory.
	Path string
	Args []string          // the arguments, not including the program's name
	N    int               // how many ranks run it; at least 1
	Info map[string]string // hints for the launcher, such as "wdir" and "host"
}

// Spawn starts the commands as one new job, and returns an inter-communicator to it, as MPI_Comm_spawn_multiple does.
// The new job's ranks are numbered in the order of the commands, and get their side of the inter-communicator from
// [Parent]. The call is collective, and only the commands of rank root are used. A program that was started without a
// launcher can spawn too.
//
// If a program is missing or a command is invalid, every rank gets an error; in a mixed job (see [Init]), only the root
// does. If a child exits before it has started MPI, the library's call would never return, so Weft prints the reason
// and aborts the job. docs/processes.md has the details.
func (c *Comm) Spawn(root int, commands ...Command) (*Comm, error) {
	inner := make([]p2p.Command, len(commands))
	for i, command := range commands {
		inner[i] = p2p.Command(command)
	}
	return comm(c.core().Spawn(root, inner))
}

// Parent returns the inter-communicator to the ranks that have spawned this job, as MPI_Comm_get_parent does. Every
// call returns the same one. Parent returns nil if this job was not spawned, or if that communicator has been closed.
func Parent() (*Comm, error) { return comm(p2p.Parent()) }

// Disconnect is like [Comm.Close], but first waits for the sends and collectives on c to complete, and then disconnects
// from the processes of other jobs in c. It corresponds to MPI_Comm_disconnect, and is collective. Call it only if the
// other side calls Disconnect or MPI_Comm_disconnect too. If the other side frees the communicator or simply exits,
// call Close, or nothing at all.
func (c *Comm) Disconnect() error { return c.core().Disconnect() }
