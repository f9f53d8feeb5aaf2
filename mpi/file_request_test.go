package mpi_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/race"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// interleave gives each rank every n-th int64 of a file, and returns this rank's part of the sequence from 0 on.
func interleave(t *testing.T, c *mpi.Comm, f *mpi.File, count int) []int64 {
	check.OK(t, mpi.SetView[int64](f, int64(8*c.Rank()), mpi.Strided(0, 1, 1, c.Size())))
	mine := make([]int64, count)
	for i := range mine {
		mine[i] = int64(i*c.Size() + c.Rank())
	}
	return mine
}

func holdsSequence(t *testing.T, name string, n int) {
	t.Helper()
	got := make([]int64, check.Must(os.Stat(name)).Size()/8)
	check.Must(binary.Decode(check.Must(os.ReadFile(name)), binary.NativeEndian, got))
	check.Equal(t, name, got, check.Sequence[int64](0, n))
}

var fileRequestCases = []fileCase{
	{"requests report counts and the end of the file", func(t *testing.T, c *mpi.Comm) {
		type start = func(*mpi.File, []int64, mpi.View, int64) (*mpi.Request, error)
		for i, form := range [][2]start{{mpi.IwriteAt[int64], mpi.IreadAt[int64]}, {mpi.IwriteAtAll[int64], mpi.IreadAtAll[int64]}} {
			f := create(c, fmt.Sprint("form", i))
			mine, got := interleave(t, c, f, 100), make([]int64, 240)
			for at := 0; at < len(mine); at += 10 {
				defer func(r *mpi.Request) {
					check.Equal(t, "count", check.Must(r.Wait(t.Context())).Count, 10)
				}(check.Must(form[0](f, mine[at:at+10], mpi.View{}, int64(at))))
			}
			check.OK(t, f.Sync(), c.Barrier(), f.Sync())
			holdsSequence(t, fmt.Sprint("form", i), 100*c.Size())
			r := check.Must(form[1](f, got, mpi.Strided(0, 120, 1, 2), 0))
			<-r.Done()
			status, err := r.Wait(t.Context())
			check.Equal(t, "result", []any{status.Count, err}, []any{100, io.EOF})
			check.Equal(t, "the last element", got[198], mine[99])
			check.Is(t, check.Err(form[0](f, mine, mpi.View{}, -1)), mpi.ErrInvalid, "offset -1")
			check.Is(t, check.Err(check.Must(form[0](f, mine, mpi.View{}, 1<<60)).Wait(t.Context())), mpi.ErrInvalid, "outside the file's view")
			check.OK(t, f.Close())
			check.Is(t, check.Err(form[1](f, got, mpi.View{}, 0)), mpi.ErrClosed)
		}
	}},
	{"ranks write a block-cyclic matrix from shuffled memory", func(t *testing.T, c *mpi.Comm) {
		const rows, columns, block = 7, 23, 4
		f, me := create(c, "matrix"), c.Rank()
		var mine []int64
		for i := range rows * columns {
			if i%columns/block%c.Size() == me {
				mine = append(mine, int64(i))
			}
		}
		order := check.Sequence[int](0, len(mine))
		slices.Reverse(order)
		slices.Reverse(mine)
		backwards, got := mpi.Indexed(order), make([]int64, len(mine))
		check.Is(t, mpi.SetView[int64](f, 0, backwards), mpi.ErrInvalid, "ascending")
		check.Is(t, check.Err(mpi.ReadAt(f, got, mpi.Indexed([]int{1, 1}), 0)), mpi.ErrInvalid, "twice")
		check.OK(t, mpi.SetView[int64](f, 0, mpi.BlockCyclic([]int{rows, columns}, []int{2, block}, []int{1, c.Size()}, []int{0, me})))
		check.OK(t, check.Err(mpi.WriteAtAll(f, mine, backwards, 0)), f.Sync(), c.Barrier(), f.Sync())
		holdsSequence(t, "matrix", rows*columns)
		check.Must(check.Must(mpi.IreadAtAll(f, got, backwards, 0)).Wait(t.Context()))
		check.Equal(t, "what was read", got, mine)
		check.OK(t, f.Close())
	}},
	{"Close completes the requests that were dropped", func(t *testing.T, c *mpi.Comm) {
		f := create(c, "dropped")
		mine := interleave(t, c, f, 400)
		for i := range 20 {
			check.Must(mpi.IwriteAtAll(f, mine[20*i:][:10], mpi.View{}, int64(20*i)))
			check.Must(mpi.IwriteAtAll(f, mine[20*i+10:][:10], mpi.View{}, int64(20*i+10)))
		}
		check.OK(t, f.Close(), c.Barrier())
		holdsSequence(t, "dropped", 400*c.Size())
	}},
	{"a request advances while its rank waits in another file", func(t *testing.T, c *mpi.Comm) {
		first, second := create(c, "first"), create(c, "second")
		mine := interleave(t, c, first, 20)
		for i := range mine {
			if c.Rank() == 1 { // it starts only once rank 0 has
				check.Must(mpi.Recv(t.Context(), c, []byte{}, 0, 0))
			}
			r := check.Must(mpi.IwriteAtAll(first, mine[i:i+1], mpi.View{}, int64(i)))
			if c.Rank() == 0 {
				check.OK(t, check.Err(first.Size()), mpi.Send(c, []byte{}, 1, 0))
			} else {
				check.Must(r.Wait(t.Context()))
			}
			check.OK(t, second.Sync())
		}
		check.OK(t, first.Close(), second.Close(), c.Barrier())
		holdsSequence(t, "first", 20*c.Size())
	}},
	{"collective requests on several files start in any order", func(t *testing.T, c *mpi.Comm) {
		files := []*mpi.File{create(c, "0"), create(c, "1"), create(c, "2")}
		var mine []int64
		for _, f := range files {
			mine = interleave(t, c, f, 600)
		}
		for at := 0; at < len(mine); at += 30 {
			var requests []*mpi.Request
			for i := range files {
				requests = append(requests, check.Must(mpi.IwriteAtAll(files[(i+c.Rank())%3], mine[at:at+30], mpi.View{}, int64(at))))
			}
			check.OK(t, mpi.WaitAll(t.Context(), requests...))
		}
		for i, f := range files {
			check.OK(t, f.Close(), c.Barrier())
			holdsSequence(t, fmt.Sprint(i), 600*c.Size())
		}
	}},
}

var agreedRequestCases = []fileCase{
	{"goroutines start requests at once", func(t *testing.T, c *mpi.Comm) {
		const goroutines, each = 8, 50
		f := create(c, "many")
		check.Go(t, goroutines, func(g int) error {
			at, got := (c.Rank()*goroutines+g)*each, make([]int64, each)
			for i := at; i < at+each; i++ {
				check.Must(mpi.IwriteAt(f, []int64{int64(i)}, mpi.View{}, int64(i)))
			}
			_, err := check.Must(mpi.IreadAt(f, got, mpi.View{}, int64(at))).Wait(t.Context())
			check.Equal(t, "what was written before", got, check.Sequence[int64](at, each))
			return err
		})()
		check.OK(t, f.Close())
	}},
	{"a request that the others never start fails", func(t *testing.T, c *mpi.Comm) {
		f := create(c, "lone")
		if c.Rank() == 0 {
			r := check.Must(mpi.IwriteAtAll(f, []byte("x"), mpi.View{}, 0))
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			check.Is(t, check.Err(r.Wait(ctx)), context.Canceled)
			check.Is(t, r.Cancel(), mpi.ErrInvalid, "IwriteAtAll")
			check.Must(check.Must(mpi.IwriteAt(f, []byte("y"), mpi.View{}, 1)).Wait(t.Context()))
		}
		check.OK(t, c.Barrier())
		check.Is(t, f.Close(), mpi.ErrMismatch, "IwriteAtAll", "different collective calls")
	}},
}

func TestNonBlockingAccessToAFile(t *testing.T) {
	runFileCases(t, 3, slices.Concat(fileRequestCases, agreedRequestCases))
}

func TestFinalizeCompletesAFilesRequests(t *testing.T) {
	name := mpitest.TempDir(t) + "/left"
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		f := create(c, name)
		mine := interleave(t, c, f, 2000)
		check.Must(mpi.IwriteAtAll(f, mine[:1000], mpi.View{}, 0))
		check.Must(mpi.IwriteAt(f, mine[1000:], mpi.View{}, 1000))
	})
	holdsSequence(t, name, 4000)
}

func TestFilesInCheckModeAndDirectMode(t *testing.T) {
	buffers := fileCase{"a request owns its buffer", func(t *testing.T, c *mpi.Comm) {
		if race.Enabled || os.Getenv("WEFT_CHECK") == "off" {
			return // the detector would report what follows
		}
		f, buf := create(c, "owned"), make([]int32, 4)
		r := check.Must(mpi.IwriteAt(f, buf, mpi.View{}, 0))
		buf[3]++
		check.Is(t, check.Err(r.Wait(t.Context())), mpi.ErrInvalid, "buffer was changed", "mpi.IwriteAt at")
		if c.Rank() == 1 {
			check.OK(t, c.Barrier())
		}
		if r = check.Must(mpi.IreadAtAll(f, buf, mpi.View{}, 0)); c.Rank() == 0 {
			check.Is(t, mpi.Send(c, buf, 1, 0), mpi.ErrInvalid, "overlaps", "mpi.IreadAtAll at")
			check.OK(t, c.Barrier())
		}
		check.OK(t, check.Err(r.Wait(t.Context())), f.Close())
	}}
	runFileCases(t, 2, slices.Concat(fileRequestCases, agreedRequestCases, sharedPointerCases[:3], []fileCase{buffers}),
		mpitest.Check(), mpitest.Env("WEFT_DIRECT=on", "WEFT_TRACE="+t.TempDir(), "WEFT_WATCHDOG=30s"))
}
