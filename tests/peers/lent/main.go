// Command lent uses buffers that operations of windows, teams and endpoints own, for the race detector to report. Each
// function whose name begins with "early" does so once. The others use them only when they may.
package main

import (
	"context"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

func main() {
	mpi.Run(func(ctx context.Context, world *mpi.Comm) error {
		windows(ctx, world)
		teams(ctx, world)
		if world.Rank() == 0 {
			endpoints(ctx)
		}
		return nil
	})
}

// Sink keeps the early reads from being optimised away.
var Sink int

func ok(err error) { check.Must(0, err) }

func earlyAfterGet(buf []int)         { Sink = buf[0] }
func earlyAfterSoftwareGet(buf []int) { Sink = buf[0] }
func earlyAfterPut(buf []int)         { buf[0] = 1 }
func earlyAfterRget(buf []int)        { Sink = buf[0] }
func earlyAfterIallreduce(buf []int)  { Sink = buf[0] }
func earlyAfterIbcast(buf []int)      { buf[0] = 1 }
func earlyAfterIrecv(buf []byte)      { Sink = int(buf[0]) }
func earlyAfterIsend(buf []byte)      { buf[0] = 1 }

func windows(ctx context.Context, world *mpi.Comm) {
	peer := 1 - world.Rank()
	plain, software := check.Must(rma.Allocate[int](world, 8)), check.Must(rma.Allocate[int](world, 8, rma.Software()))
	for w, early := range map[*rma.Window[int]]func([]int){plain: earlyAfterGet, software: earlyAfterSoftwareGet} {
		buf := make([]int, 5)
		ok(w.LockAll())
		ok(w.GetView(buf[:3], mpi.Strided(0, 2, 1, 2), peer, 0, mpi.View{}))
		ok(w.Put(buf[3:], peer, 4))
		buf[1] = buf[3] // in the view's gap, and only read
		early(buf)
		ok(w.Flush(peer))
		clear(buf)
		ok(w.UnlockAll())
	}

	ok(plain.LockAll())
	put, got, flushed := make([]int, 1), make([]int, 1), make([]int, 1)
	ok(plain.Put(put, peer, 7))
	earlyAfterPut(put)
	request := check.Must(plain.Rget(got, peer, 0))
	check.Must(plain.Rget(flushed, peer, 0))
	earlyAfterRget(got)
	check.Must(request.Wait(ctx))
	clear(got)
	ok(plain.UnlockAll())
	clear(flushed)
}

func teams(ctx context.Context, world *mpi.Comm) {
	team := check.Must(coll.NewTeam(check.Must(rma.NewMesh(world)), 0, nil))
	sum, told := []int{1}, []int{1}
	first := check.Must(coll.Iallreduce(ctx, team, sum, sum, mpi.Sum))
	second := check.Must(coll.Ibcast(ctx, team, told, 0))
	ok(team.Barrier(ctx)) // both have finished then, but the program has yet to learn it
	earlyAfterIallreduce(sum)
	earlyAfterIbcast(told)
	check.Must(first.Wait(ctx))
	<-second.Done()
	clear(sum)
	clear(told)
}

func endpoints(ctx context.Context) {
	from, to := check.Must(ofi.Open(ofi.UseProvider("tcp"))), check.Must(ofi.Open(ofi.UseProvider("tcp")))
	in, out, abandoned := make([]byte, 8), make([]byte, 8), make([]byte, 8)
	receive := check.Must(to.Irecv(ofi.AnyPeer, in))
	check.Must(to.Irecv(ofi.AnyPeer, abandoned))
	selected := receive.Done()
	earlyAfterIrecv(in)
	send := check.Must(from.Isend(check.Must(from.AddPeer(to.Address())), out))
	earlyAfterIsend(out)
	check.Must(send.Wait(ctx))
	<-selected
	clear(in)
	clear(out)
	ok(from.Close())
	ok(to.Close())
	clear(abandoned)
}
