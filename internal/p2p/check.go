package p2p

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/audit"
	"github.com/weft-hpc/weft/internal/deadlock"
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/finding"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/site"
	"github.com/weft-hpc/weft/internal/watch"
)

// This file starts and ends check mode, and gives each communicator its part in it. Package audit does the comparing,
// use.go and agree.go hook the messages and the collectives, and notes.go is the wire.

// checks is guarded by mu.
var checks struct {
	auditor      *audit.Auditor // nil outside check mode
	written      audit.Written
	oneProgram   bool // all ranks run the same executable, so their functions have the same names
	stopDetector func()
	pin          runtime.Pinner

	leftovers []string // what is reported at the end, in the order in which it was first found
	repeats   map[string]int
}

// maxLeftovers bounds that report.
const maxLeftovers = 20

// aside returns the tallies' communicator, for the exchanges that start and end check mode.
func aside(world *Comm) *Comm {
	return &Comm{handle: tallies.comm, rank: world.rank, size: world.size, peers: world.size, private: true}
}

// startChecks is collective over the world.
func startChecks(world *Comm, strict bool) error {
	notes.sentTo, notes.ring = make([]int64, world.size), make([]byte, audit.MaxNote)
	programs, err := Allgather(aside(world), crc32.ChecksumIEEE([]byte(filepath.Base(os.Args[0]))))
	if err != nil {
		return err
	}
	link, hosts := rings.link, rings.hosts
	if strict && hosts == nil && world.size > 1 { // advisory mode leaves /dev/shm to the program
		if link, hosts, err = openRings(world); err != nil {
			return err
		}
	}
	finding.Enable(strict)
	site.Here() // its first call takes time and memory, which a test might be measuring
	mu.Lock()
	rings.link, rings.hosts = link, hosts
	checks.auditor, checks.oneProgram = audit.New(world.rank, world.size, noteWire{}), slices.Min(programs) == slices.Max(programs)
	checks.repeats, observed = map[string]int{}, true
	world.name(0)
	session.self.name(newID())
	mu.Unlock()
	checks.stopDetector = deadlock.Start(world.rank, world.size, detectorWire{})
	return nil
}

// name gives c the id that all its ranks know it by. mu is held.
func (c *Comm) name(id int64) {
	if c.id, c.named = id, true; checks.auditor == nil {
		return
	}
	members, err := c.everyone()
	if err != nil {
		return
	}
	if c.meeting = watch.NewMeeting(id, members); !c.private {
		oneHost := finding.Strict() && !slices.ContainsFunc(members, func(rank int) bool { return !onThisHost(rank) })
		c.audit = checks.auditor.Open(id, members, slices.Index(members, fault.Rank()), oneHost)
	}
}

// namePrivate names a private communicator that has just been made from c, without an exchange. mu is held.
func (c *Comm) namePrivate(made *Comm) {
	if c.privates++; made == nil || !c.named || checks.auditor == nil {
		return
	}
	if members, err := made.group(false); err == nil {
		const odd = 0x9e3779b97f4a7c15
		made.name(int64((((uint64(c.id)+1)*odd+c.privates)*odd+uint64(members[0])+1)*odd>>2 | 1<<61))
	}
}

// everyone returns the world ranks of both of c's groups, in the same order on all of them. mu is held.
func (c *Comm) everyone() ([]int, error) {
	ours, err := c.group(false)
	if err != nil || !c.inter {
		return ours, err
	}
	theirs, err := c.group(true)
	return slices.Sorted(slices.Values(slices.Concat(ours, theirs))), err
}

// worldRank returns the world's rank for one that c addresses, or fault.None. mu is held.
func (c *Comm) worldRank(peer int) int {
	if peers, _ := c.group(c.inter); uint(peer) < uint(len(peers)) && peers[peer] < worldSize {
		return peers[peer]
	}
	return fault.None
}

// Meeting returns the count of c's collectives, or nil outside check mode.
func (c *Comm) Meeting() *watch.Meeting { return c.meeting }

// exported ends the checks on a communicator that other code has been given. mu is held.
func (c *Comm) exported() {
	if c.audit != nil {
		c.audit.Share()
		checks.auditor.Advance()
	}
}

// leftOver keeps a finding for the end. mu is held.
func leftOver(text string) {
	if text == "" {
		return
	}
	if len(checks.leftovers) >= maxLeftovers && checks.repeats[text] == 0 {
		text = fmt.Sprintf("rank %d has left other messages or requests unfinished", fault.Rank())
	}
	if checks.repeats[text]++; checks.repeats[text] == 1 {
		checks.leftovers = append(checks.leftovers, text)
	}
}

// dropped notes that a message has come for a communicator that has closed. mu is held.
func dropped(id int64, envelope match.Pattern, from, bytes int) {
	if checks.auditor != nil {
		leftOver(checks.auditor.Dropped(id, envelope, from, bytes))
	}
}

// gatherChecks waits for all ranks to reach Finalize, while the deadlock detector still runs. It then takes in all that
// they have sent aside.
func gatherChecks(world *Comm) error {
	c := aside(world)
	wait := watch.Begin(context.Background(), watch.Subject{Peer: fault.None, Of: "Finalize"})
	err := c.polled("Finalize", libmpi.Barrier, nil, nil, 0)
	wait.End()
	if checks.stopDetector(); err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	if err := pollFor(grace, func() bool { return checks.auditor.Pending() == 0 }); err != nil {
		return err
	}
	checks.auditor.Abandon(func(w audit.Waiter, call string) {
		leftOver(fmt.Sprintf("rank %d never completed a collective, since not all ranks have called it: %s", fault.Rank(), call))
		if d, ok := w.(*deferredStart); ok {
			d.fail(errOutlived)
		}
	})
	notes.closed = true
	mu.Unlock()
	counts, err := Alltoall(c, notes.sentTo)
	if mu.Lock(); err != nil {
		return err
	}
	expected := int64(0)
	for _, n := range counts {
		expected += n
	}
	return pollFor(grace, func() bool {
		for more := true; more; {
			_, _, more = takeAside(libmpi.Any, detectorTag)
			more = takeNote(libmpi.Any, messageTag) || takeNote(libmpi.Any, agreementTag) || more
		}
		takeRingNotes()
		world.discard() // each message is on its way, since it has been sent straight after its note
		return notes.taken == expected && (checks.auditor.Unmatched() == 0 || !world.audit.Checks())
	})
}

// pollFor is pollUntil with a limit.
func pollFor(limit time.Duration, done func() bool) error {
	end := progress.Now() + limit
	return pollUntil(func() bool { return done() || progress.Now() >= end })
}

// stopChecks reports what the program has left unfinished. mu is held.
func stopChecks() {
	if checks.auditor == nil {
		return
	}
	for u := uses.first; u != nil; u = u.next {
		if u.neglected() {
			leftOver(u.neglect())
		}
	}
	for _, text := range checks.leftovers {
		if n := checks.repeats[text]; n > 1 {
			text += fmt.Sprintf(" (%d times)", n)
		}
		finding.Report(text)
	}
	checks.auditor, checks.leftovers = nil, nil
}
