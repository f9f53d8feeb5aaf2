package p2p

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/deadlock"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/handle"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file has ports, and the calls that meet at them. MPI's calls block and cannot be cancelled. So Open MPI's are
// made to fail (see libmpi.Withdraw), and MPICH's are given a time limit.
//
// A connect of MPICH's that runs out leaves messages behind, which the next one between the same two would take for its
// own. So where the launcher's name service reaches the port, a connect begins only when the port is accepting.

const (
	// mpichTurn is how long one of MPICH's accepts lasts. It is the least that the library takes.
	mpichTurn = time.Second
	// openMPITurn ends a call before Open MPI's own limit of ten minutes, which only the root would return from.
	openMPITurn = 9 * time.Minute
)

// Port is where other jobs can connect.
type Port struct {
	name     string
	open     context.Context // ends when it closes
	end      context.CancelCauseFunc
	ref      handle.Ref // guarded by mu, as are the services
	services []string
}

var errPortClosed = fault.Closed("port")

func init() {
	handle.AtFinalize(handle.Files, func(ports []*Port) (err error) {
		for _, p := range ports {
			err = errors.Join(err, p.Close())
		}
		return err
	})
}

// whileRunning calls f while Weft cannot stop, if the library has ports.
func whileRunning(op string, f func() error) error {
	transition.Lock()
	defer transition.Unlock()
	if session.world == nil {
		return fault.Wrap(op, fault.None, ErrNotRunning)
	}
	if err := libmpi.Ports.Check(); err != nil {
		return fault.Wrap(op, fault.None, err)
	}
	return fault.Wrap(op, fault.None, f())
}

// OpenPort opens a port.
func OpenPort() (p *Port, err error) {
	err = whileRunning("OpenPort", func() error {
		name, err := libmpi.OpenPort()
		if err == nil {
			p = &Port{name: name}
			p.open, p.end = context.WithCancelCause(context.Background())
			handle.Add(p)
			if mark := markOf(name, "open"); setMark(mark, name) {
				p.services = []string{mark}
			}
		}
		return err
	})
	return p, err
}

// markOf returns the service that is published while a port of MPICH's is in some state, or "" if there is none.
func markOf(port, state string) string {
	if libmpi.IsOpenMPI() || job.CheckLauncher() != nil {
		return ""
	}
	return fmt.Sprintf("weft+%.16x+%s", sha256.Sum256([]byte(port)), state)
}

func setMark(mark, port string) bool { return mark != "" && libmpi.Publish(mark, port) == nil }

func hasMark(mark string) bool {
	if mark == "" {
		return false
	}
	_, err := libmpi.Lookup(mark)
	return err == nil
}

// spent holds the names of the ports for which a connect of MPICH's has run out.
var spent sync.Map

// Name returns the name to connect to, or "" for a nil port.
func (p *Port) Name() string {
	if p == nil {
		return ""
	}
	return p.name
}

// acquire begins a use, which release ends.
func (p *Port) acquire() error {
	mu.Lock()
	defer mu.Unlock()
	switch {
	case p.Name() == "":
		return fault.Invalid("the port is nil")
	case p.ref.Closed():
		return errPortClosed
	}
	p.ref.Acquire()
	return nil
}

func (p *Port) release() error {
	mu.Lock()
	last := p.ref.Release()
	mu.Unlock()
	if !last {
		return nil
	}
	return libmpi.ClosePort(p.name)
}

// Close withdraws the port's services, and ends the calls that accept on it.
func (p *Port) Close() (err error) {
	if p.Name() == "" {
		return nil
	}
	p.end(errPortClosed)
	mu.Lock()
	wasOpen, services := p.ref.Close(), p.services
	mu.Unlock()
	if !wasOpen {
		return nil
	}
	handle.Remove(p)
	for _, service := range services {
		err = errors.Join(err, libmpi.Unpublish(service, p.name))
	}
	return fault.Wrap("Port.Close", fault.None, errors.Join(err, p.release()))
}

// checkService admits only names that every launcher's protocol carries as they are, and that are not the entries with
// which Open MPI connects.
func checkService(service string) error {
	if !regexp.MustCompile(`^[\w./-]{1,63}$`).MatchString(service) {
		return fault.Invalid("the name of the service, %.80q, must have 1 to 63 letters, digits or characters of \"_./-\"", service)
	}
	return job.CheckLauncher()
}

// Publish makes LookupPort find p, until it closes.
func (p *Port) Publish(service string) error {
	return whileRunning("Port.Publish", func() (err error) {
		if err := checkService(service); err != nil {
			return err
		}
		if err := p.acquire(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, p.release()) }()
		if _, err := libmpi.Lookup(service); err == nil { // some launchers would keep both
			return fault.New(fs.ErrExist, "the service %q has been published already", service)
		}
		if err := libmpi.Publish(service, p.name); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if p.ref.Closed() {
			return errors.Join(errPortClosed, libmpi.Unpublish(service, p.name))
		}
		p.services = append(p.services, service)
		return nil
	})
}

// LookupPort returns the name of the port that has been published for a service.
func LookupPort(service string) (name string, err error) {
	err = whileRunning("LookupPort", func() (err error) {
		if err := checkService(service); err != nil {
			return err
		}
		if name, err = libmpi.Lookup(service); err != nil && (&fault.Error{Err: err}).Class() == "MPI_ERR_NAME" {
			return fault.New(fs.ErrNotExist, "no port has been published for the service %q", service)
		}
		return err
	})
	return name, err
}

// Accept waits for another group to connect to the root's port.
func (c *Comm) Accept(ctx context.Context, p *Port, root int) (*Comm, error) {
	r := rendezvous{accept: true, root: root}
	if c.Rank() != root {
		return r.run(ctx, c, "Comm.Accept", nil)
	}
	if err := p.acquire(); err != nil {
		return r.run(ctx, c, "Comm.Accept", err)
	}
	r.port, r.owner = p.name, p
	return r.run(ctx, c, "Comm.Accept", nil)
}

// Connect waits for the port that the root names to accept.
func (c *Comm) Connect(ctx context.Context, name string, root int) (*Comm, error) {
	r := rendezvous{port: name, root: root}
	return r.run(ctx, c, "Comm.Connect", nil)
}

// rendezvous is one call of Accept or Connect.
type rendezvous struct {
	accept  bool
	root    int
	port    string // empty on a rank that does not know it
	endable bool   // the program's context may end
	owner   *Port  // on the root of an Accept, which has acquired it
}

func (r *rendezvous) run(ctx context.Context, c *Comm, op string, cause error) (made *Comm, err error) {
	if ctx == nil {
		ctx, cause = context.Background(), fault.Invalid("the context is nil")
	}
	r.endable = watch.CanEnd(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer beginErrand(func() { cancel(errCommClosed) })()
	if p := r.owner; p != nil {
		defer context.AfterFunc(p.open, func() { cancel(errPortClosed) })()
		defer func() { err = errors.Join(err, p.release()) }()
	}
	err = c.collective(op, shapeOf(op, fmt.Sprint("root ", r.root)), func() (err error) {
		if err := cmp.Or(libmpi.Ports.Check(), c.CheckIntra()); err != nil {
			return err
		}
		if err := r.agree(ctx, c, cause); err != nil {
			return err
		}
		deadlock.Connected()
		if err := r.awaitAccept(ctx, c); err != nil {
			return err
		}
		makeRoom()
		made, err = c.child(r.meet(ctx, c))
		return err
	})
	if err != nil {
		return nil, errors.Join(err, made.Close())
	}
	return made, nil
}

// agree checks the arguments, and gives every rank the name of the port if all run Weft.
func (r *rendezvous) agree(ctx context.Context, c *Comm, cause error) error {
	if cause = cmp.Or(fault.CheckRank(r.root, c.size), cause); c.rank != r.root {
		r.port = ""
	} else if cause == nil && !r.accept {
		cause = libmpi.CheckPortName(r.port)
		if _, tried := spent.Load(r.port); tried {
			cause = fault.New(errors.ErrUnsupported, "%s cannot connect to a port again after an attempt has failed; open another", libmpi.Version())
		}
	}
	if cause == nil && r.endable && r.accept && !libmpi.CanLimitAccept() {
		cause = fault.New(errors.ErrUnsupported, "%s cannot end an accept, so the context must be one that never ends; that needs MPICH 4.1 or Open MPI", libmpi.Version())
	}
	if cause == nil && !job.Threaded() {
		cause = fault.New(errors.ErrUnsupported, "it needs MPI_THREAD_MULTIPLE")
	}
	if !c.AllWeft() {
		return cause
	}
	if err := c.agreeOnRoot(r.root, cmp.Or(cause, fault.Ended(ctx))); err != nil {
		return err
	}
	var name [1024]byte
	copy(name[:], r.port)
	if err := c.poll("Bcast", &libmpi.Collective{Kind: libmpi.Bcast, Root: r.root, Dst: libmpi.Side{Mem: name[:], Count: len(name), Type: libmpi.TypeOf(layout.Opaque)}}); err != nil {
		return err
	}
	r.port = string(bytes.TrimRight(name[:], "\x00"))
	if r.accept {
		return nil
	}
	if slices.ContainsFunc(handle.All[Port](), func(p *Port) bool { return p.name == r.port }) {
		cause = fault.Invalid("the port belongs to a rank that is connecting to it")
	}
	return Agree(c, cause)
}

// awaitAccept holds a connect back while its port is known to be open, and not to be accepting.
func (r *rendezvous) awaitAccept(ctx context.Context, c *Comm) error {
	for seen := false; !r.accept && !libmpi.IsOpenMPI() && c.AllWeft(); time.Sleep(20 * time.Millisecond) {
		cause, idle := fault.Ended(ctx), false
		if c.rank == r.root {
			open := hasMark(markOf(r.port, "open"))
			if seen && !open {
				cause = errPortClosed
			}
			seen, idle = open, open && !hasMark(markOf(r.port, "accepting"))
		}
		if err := Agree(c, cause); err != nil {
			return err
		}
		if all, err := Allgather(c, idle); err != nil || !all[r.root] {
			return err
		}
	}
	return nil
}

// meet makes MPI's call until it succeeds or some rank's context ends.
func (r *rendezvous) meet(ctx context.Context, c *Comm) (libmpi.Handle, error) {
	if mark := markOf(r.port, "accepting"); r.owner != nil && setMark(mark, r.port) {
		defer func() { _ = libmpi.Unpublish(mark, r.port) }() // at worst, a connect begins early
	}
	for {
		h, again, err := r.attempt(ctx, c)
		switch {
		case err == nil:
			return h, nil
		case !c.AllWeft(): // a rank in another language would not call again
			return 0, cmp.Or(fault.Ended(ctx), err)
		}
		if failure := Agree(c, fault.Ended(ctx)); failure != nil {
			return 0, failure
		}
		if again || c.rank != r.root {
			err = nil
		}
		if err := Agree(c, err); err != nil {
			return 0, err
		}
	}
}

// attempt makes MPI's call once. again says that it has failed only because its turn was over.
func (r *rendezvous) attempt(ctx context.Context, c *Comm) (h libmpi.Handle, again bool, err error) {
	var turn, limit time.Duration
	deadline, limited := ctx.Deadline()
	switch {
	case libmpi.IsOpenMPI():
		turn = openMPITurn
	case r.accept && c.AllWeft():
		turn, limit = mpichTurn, mpichTurn
	case limited:
		limit = max(time.Until(deadline), 1)
	}
	start := time.Now()
	if libmpi.IsOpenMPI() && r.port != "" {
		returned, withdrawn := make(chan struct{}), make(chan struct{})
		ctx, cancel := context.WithTimeout(ctx, turn)
		defer cancel()
		stop := context.AfterFunc(ctx, func() {
			defer close(withdrawn)
			libmpi.Withdraw(r.port, r.accept, returned)
		})
		defer func() {
			if close(returned); !stop() {
				<-withdrawn
			}
		}()
	}
	h, err = libmpi.Meet(c.handle, r.root, r.port, r.accept, limit)
	if err != nil && !r.accept && c.rank == r.root && !libmpi.IsOpenMPI() {
		spent.Store(r.port, nil)
	}
	return h, turn > 0 && time.Since(start) > turn*9/10, err
}
