package p2p

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/deadlock"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
)

// This file starts other jobs, finds the one that has started this, and parts from them.
//
// The root of a spawn learns from package launch which children run Weft. Its first message to each of those says
// whether all parents and all children do. A child in another language is sent nothing.

// Command is a program to spawn.
type Command struct {
	Path string
	Args []string
	N    int
	Info map[string]string
}

// maxCommandText leaves room for the protocol in the 64 KiB that MPICH's launcher reads at once.
const maxCommandText = 48 << 10

// parents is guarded by mu.
var parents struct {
	comm    *Comm // once the program has asked for it
	allWeft bool  // of them and this job
}

// Spawn starts the root's commands as a new job.
func (c *Comm) Spawn(root int, commands []Command) (*Comm, error) {
	var made *Comm
	err := c.collective("Comm.Spawn", shapeOf("Comm.Spawn", fmt.Sprint("root ", root)), func() (err error) {
		if err := cmp.Or(libmpi.Spawning.Check(), c.CheckIntra()); err != nil {
			return err
		}
		made, err = c.spawn(root, commands)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, made.Close())
	}
	return made, nil
}

func (c *Comm) spawn(root int, commands []Command) (made *Comm, err error) {
	var children *launch.Children
	var lines []libmpi.Command
	if err = fault.CheckRank(root, c.size); c.rank == root {
		if children, err = launch.NewChildren(root); err == nil {
			defer func() { err = errors.Join(err, job.LetGo(children)) }()
			lines, err = commandLines(children, commands)
		}
	}
	if err = c.agreeOnRoot(root, err); err != nil {
		return nil, err
	}
	deadlock.Connected()
	makeRoom()
	if c.rank == root {
		made, err = c.child(job.Spawn(c.handle, root, lines, children))
	} else {
		made, err = c.child(libmpi.Spawn(c.handle, root, nil))
	}
	if err != nil {
		return made, err
	}
	all := false
	if c.rank == root {
		signed := slices.DeleteFunc(children.Signed(), func(rank int) bool { return fault.CheckRank(rank, made.peers) != nil })
		all = c.AllWeft() && len(signed) == made.peers
		for _, rank := range signed {
			err = cmp.Or(err, passVerdict(context.Background(), made, layout.One(&all), rank, 0, false))
		}
	}
	if c.AllWeft() {
		verdicts, failure := Allgather(c, all)
		made.kin, err = verdicts[root], cmp.Or(err, failure)
	}
	return made, err
}

// agreeOnRoot returns any rank's cause, or an error if they name different roots. In a mixed job it returns the rank's own.
func (c *Comm) agreeOnRoot(root int, cause error) error {
	if !c.AllWeft() {
		return cause
	}
	if err := Agree(c, cause); err != nil {
		return err
	}
	roots, err := Allgather(c, root)
	if low, high := slices.Min(roots), slices.Max(roots); err == nil && low != high {
		return fault.New(fault.ErrMismatch, "some pass the root %d, and others %d", low, high)
	}
	return err
}

// commandLines checks the commands, and returns what the library is to run.
func commandLines(children *launch.Children, commands []Command) (lines []libmpi.Command, err error) {
	if len(commands) == 0 {
		return nil, fault.Invalid("the root has passed no command")
	}
	total, length := 0, 0
	for i, command := range commands {
		var program string
		switch {
		case command.N < 1 || command.N > math.MaxInt32-total:
			err = fault.Invalid("N is %d; it must be at least 1, and the sum must fit in 32 bits", command.N)
		case command.Path == "":
			err = fault.Invalid("Path is empty")
		case strings.ContainsRune(command.Path+strings.Join(command.Args, ""), 0):
			err = fault.Invalid("the path or an argument holds NUL")
		case strings.Contains(fmt.Sprint(command.Info), "\n"):
			err = fault.Invalid("a hint holds a newline")
		default:
			if err = libmpi.CheckHints(command.Info); err == nil {
				program, err = launch.FindProgram(command.Path, command.Info)
			}
		}
		words := children.Words(program, command.Args)
		if total, length = total+command.N, length+len(strings.Join(words, " "))+len(fmt.Sprint(command.Info)); err == nil && length > maxCommandText {
			err = fault.Invalid("the commands are too long: as the launcher gets them, they take over %d bytes", maxCommandText)
		}
		if err != nil {
			return nil, fmt.Errorf("command %d: %w", i, err)
		}
		lines = append(lines, libmpi.Command{Words: words, Ranks: command.N, Hints: command.Info})
	}
	return lines, nil
}

// hearParents takes the root's message, if this rank has been spawned and is sent one.
func hearParents() error {
	if !job.SignedAsChild() {
		return nil
	}
	h, err := libmpi.CommParent()
	if h == 0 {
		return err
	}
	return passVerdict(context.Background(), &Comm{handle: h}, layout.One(&parents.allWeft), launch.Spawned().Root, 0, true)
}

// Parent returns the inter-communicator to the processes that have spawned this job, or nil. It is wrapped only now,
// since a program that never asks may leave it to its C code.
func Parent() (*Comm, error) {
	transition.Lock()
	defer transition.Unlock()
	if session.world == nil {
		return nil, fault.Wrap("Parent", fault.None, ErrNotRunning)
	}
	mu.Lock()
	defer mu.Unlock()
	if c := parents.comm; c != nil {
		if c.usable() != nil {
			c = nil
		}
		return c, nil
	}
	c, err := adoptParent()
	parents.comm = c
	return c, fault.Wrap("Parent", fault.None, err)
}

func adoptParent() (*Comm, error) {
	h, err := libmpi.CommParent()
	if h == 0 {
		return nil, err
	}
	if job.Guest() { // it is the host program's
		return borrowHandle(h)
	}
	if err := libmpi.CommReturnErrors(h); err != nil {
		return nil, err
	}
	c, err := adopt(h)
	if err != nil {
		return nil, err
	}
	c.kin = parents.allWeft
	return c, c.findOutsiders()
}

// findOutsiders notes whether a new communicator holds processes of other jobs. mu is held.
func (c *Comm) findOutsiders() error {
	members, err := c.everyone()
	if c.outside = err == nil && slices.Max(members) >= worldSize; c.outside {
		deadlock.Connected()
	}
	return err
}

// Disconnect closes c, waits for its operations, and then frees it together with its other ranks.
func (c *Comm) Disconnect() error {
	const op = "Comm.Disconnect"
	if err := c.enter(op, 0); err != nil {
		return err
	}
	mu.Lock()
	err := job.CheckThread()
	if c.borrowed {
		err = fault.Invalid("the communicator is not the program's to free: it is the world, Self, or other code's")
	}
	// Only a process that may not run Weft needs MPI's call, which hangs in Open MPI if the other side merely ends.
	byMPI := err == nil && c.outside && !c.kin
	if err == nil {
		c.borrowed = byMPI // and so it neither retires nor is freed
		c.close()
	}
	mu.Unlock()
	if err == nil {
		err = errors.Unwrap(Await(context.Background(), op, func(int) (bool, error) {
			return c.ref.Users() == 1 || c.ref.Users() == 2 && slices.Contains(retiring, c), nil
		}))
	}
	if byMPI && err == nil {
		mu.Lock()
		c.borrowed = false
		c.discard()
		c.borrowed = true
		mu.Unlock()
		err = libmpi.CommDisconnect(c.handle)
	}
	return c.leave(op, err)
}
