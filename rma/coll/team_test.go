package coll_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// member is a rank in a new team, in which one rank is the odd one out.
type member struct {
	*coll.Team
	ctx   context.Context // that of the test
	world *mpi.Comm
	mesh  *rma.Mesh
	odd   int // 1 on that rank
}

// everyCase runs each with a team of five, and then checks that the mesh and the team's id are still of use.
func everyCase(t *testing.T, cases map[string]func(t *testing.T, m member)) {
	t.Helper()
	mpitest.Run(t, 5, func(t *testing.T, c *mpi.Comm) {
		everyMesh(t, c, func(t *testing.T, mesh *rma.Mesh) {
			for i, name := range slices.Sorted(maps.Keys(cases)) {
				t.Run(name, func(t *testing.T) {
					m := member{check.Must(coll.NewTeam(mesh, 1, nil)), t.Context(), c, mesh, 0}
					if c.Rank() == i%c.Size() {
						m.odd = 1
					}
					check.OK(t, m.Barrier(m.ctx))
					cases[name](t, m)
					meet(c)
					check.OK(t, m.Close())
					next, n := check.Must(coll.NewTeam(mesh, 1, nil)), []int{1}
					check.OK(t, coll.Allreduce(m.ctx, next, n, n, mpi.Sum), next.Close())
					check.Equal(t, "the next team's sum", n[0], c.Size())
				})
			}
		})
	})
}

// fails checks an error, and that the next call has the same cause.
func (m member) fails(t *testing.T, err, cause error, phrases ...string) {
	t.Helper()
	for _, err := range []error{err, m.Barrier(m.ctx), finish(m.Ibarrier(m.ctx))} {
		check.Is(t, err, coll.ErrFailed)
		check.Is(t, err, cause, phrases...)
	}
}

func TestRanksThatDisagreeAllGetAnErrorThatSaysSo(t *testing.T) {
	buf := make([]int64, 100_000)
	everyCase(t, map[string]func(*testing.T, member){
		"operation": func(t *testing.T, m member) {
			if m.odd == 1 {
				m.fails(t, m.Barrier(m.ctx), coll.ErrMismatch, "on the operation", "Barrier", "Bcast of 8 bytes with root 3")
			} else {
				m.fails(t, coll.Bcast(m.ctx, m.Team, buf[:1], 3), coll.ErrMismatch, "on the operation")
			}
		},
		"root": func(t *testing.T, m member) {
			m.fails(t, coll.Reduce(m.ctx, m.Team, buf, buf, mpi.Sum, 2*m.odd), coll.ErrMismatch, "on the root", "root 2")
		},
		"all are roots": func(t *testing.T, m member) {
			m.fails(t, coll.Bcast(m.ctx, m.Team, buf, m.Rank()), coll.ErrMismatch, "on the root")
		},
		"length": func(t *testing.T, m member) {
			m.fails(t, coll.Bcast(m.ctx, m.Team, buf[:m.odd], 0), coll.ErrMismatch, "on the length", "of 0 bytes", "of 8 bytes")
		},
		"length that changes the plan": func(t *testing.T, m member) {
			part := buf[:1+m.odd*90_000]
			m.fails(t, finish(coll.Iallreduce(m.ctx, m.Team, part, part, mpi.Sum)), coll.ErrMismatch, "on the length")
		},
		"type": func(t *testing.T, m member) {
			if m.odd == 1 {
				m.fails(t, coll.Bcast(m.ctx, m.Team, []float64{1}, 0), coll.ErrMismatch, "element type")
			} else {
				m.fails(t, coll.Bcast(m.ctx, m.Team, buf[:1], 0), coll.ErrMismatch, "element type")
			}
		},
		"reduction": func(t *testing.T, m member) {
			op := []mpi.Op[int64]{mpi.Sum[int64], mpi.Max[int64]}[m.odd]
			m.fails(t, coll.Allreduce(m.ctx, m.Team, buf, buf, op), coll.ErrMismatch, "on the reduction")
		},
		"earlier operations still succeed": func(t *testing.T, m member) {
			good := check.Must(coll.Iallreduce(m.ctx, m.Team, buf, buf, mpi.Sum))
			m.fails(t, coll.Allreduce(m.ctx, m.Team, make([]int, m.odd), make([]int, m.odd), mpi.Sum), coll.ErrMismatch)
			check.OK(t, finish(good, nil))
		},
		"one bad argument": func(t *testing.T, m member) {
			err := coll.Bcast(m.ctx, m.Team, buf, -m.odd)
			if m.odd == 1 {
				check.Is(t, err, mpi.ErrInvalid, "root -1")
				err = m.Barrier(m.ctx)
			}
			m.fails(t, err, coll.ErrMismatch, "invalid argument")
		},
		"order of members": func(t *testing.T, m member) {
			team := check.Must(coll.NewTeam(m.mesh, 2, []int{m.odd, 1 - m.odd, 2, 3, 4}))
			check.Is(t, team.Barrier(m.ctx), coll.ErrMismatch, "another order")
			check.OK(t, team.Close())
		},
		"scratch": func(t *testing.T, m member) {
			team := check.Must(coll.NewTeam(m.mesh, 3, nil, coll.Scratch(1<<(20+m.odd))))
			check.Is(t, team.Barrier(m.ctx), coll.ErrMismatch, "Scratch")
			check.OK(t, team.Close())
		},
		"members": func(t *testing.T, m member) {
			if m.Rank() < 3 {
				team := check.Must(coll.NewTeam(m.mesh, 4, []int{0, 1, 2}[:2+min(m.Rank(), 1)]))
				check.Is(t, team.Barrier(m.ctx), coll.ErrMismatch, "different members")
			}
		},
	})
}

func TestATeamFailsCleanlyOnEveryRank(t *testing.T) {
	soon := func(t *testing.T) context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	buf := make([]int64, 1<<17)
	// One rank has a deadline, and its neighbour comes only when all the others have failed.
	late := func(call func(ctx context.Context, m member) error) func(*testing.T, member) {
		return func(t *testing.T, m member) {
			ctx := m.ctx
			if m.Rank() == 3 {
				ctx = soon(t)
			}
			if m.Rank() != 4 {
				m.fails(t, call(ctx, m), context.DeadlineExceeded)
			}
			meet(m.world)
			m.fails(t, call(ctx, m), context.DeadlineExceeded)
		}
	}
	everyCase(t, map[string]func(*testing.T, member){
		"deadline":            late(func(ctx context.Context, m member) error { return coll.Allreduce(ctx, m.Team, buf, buf, mpi.Sum) }),
		"deadline of a start": late(func(ctx context.Context, m member) error { return finish(coll.Ibcast(ctx, m.Team, buf, 2)) }),
		"cancelled mid-stream": func(t *testing.T, m member) {
			ctx := []context.Context{m.ctx, soon(t)}[m.odd]
			var err error
			for err == nil {
				err = coll.Allreduce(ctx, m.Team, buf, buf, mpi.Sum)
			}
			m.fails(t, err, context.DeadlineExceeded)
		},
		"a wait that gives up leaves the request": func(t *testing.T, m member) {
			if m.odd == 1 {
				meet(m.world)
			}
			r := check.Must(m.Ibarrier(m.ctx))
			if m.odd == 0 {
				check.Is(t, check.Err(r.Wait(soon(t))), context.DeadlineExceeded)
				meet(m.world)
			}
			check.OK(t, finish(r, nil))
		},
		"a member closes": func(t *testing.T, m member) {
			if m.odd == 1 {
				check.OK(t, m.Close(), m.Close())
				check.Is(t, m.Barrier(m.ctx), mpi.ErrClosed)
			} else {
				m.fails(t, m.Barrier(m.ctx), rma.ErrPeerClosed, "has closed the team")
			}
		},
		"closing ends a call": func(t *testing.T, m member) {
			if m.odd == 1 {
				result := check.Blocks(t, func() error { return m.Barrier(m.ctx) })
				check.OK(t, m.Close())
				check.Is(t, result(), mpi.ErrClosed)
			}
		},
		"two at once": func(t *testing.T, m member) {
			if m.odd == 1 {
				result := check.Blocks(t, func() error { return m.Barrier(m.ctx) })
				check.Is(t, coll.Bcast(m.ctx, m.Team, buf, 0), mpi.ErrConcurrent, "Bcast", "Team.Barrier")
				check.Is(t, result(), mpi.ErrConcurrent)
			}
			meet(m.world)
			time.Sleep(20 * time.Millisecond)
			m.fails(t, coll.Bcast(m.ctx, m.Team, buf, 0), coll.ErrFailed)
		},
		"a reduction panics": func(t *testing.T, m member) {
			op := mpi.NewOp(func(_, _ []int64) { panic("boom") }, true)
			defer func() { check.Equal(t, "the panic", recover(), []any{"boom", nil}[min(m.Rank(), 1)]) }()
			if m.Rank() < 2 {
				team := check.Must(coll.NewTeam(m.mesh, 5, []int{0, 1}))
				check.Is(t, coll.Reduce(m.ctx, team, buf, buf, op, 0), coll.ErrFailed, "boom")
			}
		},
		"bad arguments on all ranks fail only the call": func(t *testing.T, m member) {
			for phrase, err := range map[string]error{
				"root 5 is outside":        coll.Bcast(m.ctx, m.Team, buf, 5),
				"holds a pointer":          coll.Bcast(m.ctx, m.Team, []string{""}, 0),
				"operation is nil":         coll.Allreduce(m.ctx, m.Team, buf, buf, nil),
				"for windows":              coll.Allreduce(m.ctx, m.Team, buf, buf, rma.Replace),
				"dst has 1 elements":       coll.Allreduce(m.ctx, m.Team, buf[:1], buf, mpi.Sum),
				"overlap":                  coll.Allreduce(m.ctx, m.Team, buf[:2], buf[1:3], mpi.Sum),
				"needs 10":                 check.Err(coll.Iallgather(m.ctx, m.Team, buf[:9], make([]int64, 2))),
				"5 ranks cannot share":     coll.Alltoall(m.ctx, m.Team, buf[:7], buf[:7]),
				"ask for more Scratch":     coll.Allreduce(m.ctx, m.Team, nil, nil, mpi.NewOp(func(_, _ [][1 << 17]byte) {}, true)),
				"the team is nil":          coll.Bcast(m.ctx, nil, buf, 0),
				"the mesh is nil":          check.Err(coll.NewTeam(nil, 9, nil)),
				"listed twice":             check.Err(coll.NewTeam(m.mesh, 9, []int{1, 1})),
				"rank 5 is outside":        check.Err(coll.NewTeam(m.mesh, 9, []int{5})),
				"not among":                check.Err(coll.NewTeam(m.mesh, 9, []int{})),
				"Scratch(1) is outside 16": check.Err(coll.NewTeam(m.mesh, 9, nil, coll.Scratch(1))),
			} {
				check.Is(t, err, mpi.ErrInvalid, phrase)
			}
			check.Is(t, check.Err(coll.NewTeam(m.mesh, 1, nil)), rma.ErrInUse)
			check.OK(t, m.Barrier(m.ctx))
		},
	})
}

func TestClosingAMeshEndsItsTeams(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		everyMesh(t, c, func(t *testing.T, m *rma.Mesh) {
			all := check.Must(coll.NewTeam(m, 1, nil))
			check.OK(t, all.Barrier(t.Context()))
			if c.Rank() == 0 {
				pending := check.Must(check.Must(coll.NewTeam(m, 3, nil)).Ibarrier(t.Context()))
				check.OK(t, m.Close())
				check.Is(t, errors.Join(finish(pending, nil), all.Barrier(t.Context())), mpi.ErrClosed)
				return
			}
			check.Is(t, all.Barrier(t.Context()), rma.ErrPeerClosed)
			check.Is(t, check.Must(coll.NewTeam(m, 2, nil)).Barrier(t.Context()), rma.ErrPeerClosed)
		})
	})
}

func TestARankMayBeSeveralTeamsOfOneIdAhead(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		mesh := check.Must(rma.NewMesh(world))
		for id := range 20 {
			var team *coll.Team
			for turn := range 2 {
				if turn == world.Rank() {
					check.OK(t, check.Must(coll.NewTeam(mesh, id, nil)).Close())
					team = check.Must(coll.NewTeam(mesh, id, nil))
				}
				check.OK(t, world.Barrier())
			}
			check.OK(t, team.Barrier(t.Context()), team.Close())
		}
	})
}

func TestTeamsAreCheapAndAreFreed(t *testing.T) {
	used := func() int {
		var fs syscall.Statfs_t
		check.Must(0, syscall.Statfs("/dev/shm", &fs))
		return int(fs.Blocks-fs.Bfree) * int(fs.Bsize)
	}
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		m, buf := check.Must(rma.NewMesh(c)), make([]byte, 1<<17)
		meet(c)
		before, threads := used(), check.Threads()
		teams := make([]*coll.Team, 1000)
		check.Go(t, len(teams), func(id int) error {
			teams[id] = check.Must(coll.NewTeam(m, id, nil))
			return teams[id].Barrier(t.Context())
		})()
		if each := (used() - before) / len(teams) / 2; each > 6<<10 || check.Threads() > threads+16 {
			t.Errorf("each team takes %d bytes, and there are %d more threads", each, check.Threads()-threads)
		}
		for _, team := range teams {
			check.OK(t, team.Close())
		}
		for range 500 {
			team := check.Must(coll.NewTeam(m, 0, nil))
			check.OK(t, coll.Bcast(t.Context(), team, buf, 0), team.Close())
		}
		if left := used() - before; left > 8<<20 {
			t.Errorf("%d bytes are left", left)
		}
		meet(c)
	})
}
