package tests

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/rma"
	"github.com/weft-hpc/weft/rma/coll"
)

// These tests use the stand-in in peers/gpu, whose memory the CPU cannot read or write.
const (
	gpuBase  = 0x600000000000
	gpuShift = 1 << 40
)

var gpuUsed uintptr = 4096

func at[T any](address uintptr, n int) []T {
	return unsafe.Slice(*(**T)(unsafe.Pointer(&address)), n)
}

// onGPU returns a copy of values in the GPU's memory.
func onGPU[T any](values []T) []T {
	buf := at[T](gpuBase+gpuUsed, len(values))
	gpuUsed += (uintptr(len(values))*unsafe.Sizeof(values[0]) + 511) &^ 255
	copy(contents(buf), values)
	return buf
}

// contents returns what a buffer holds, wherever it is.
func contents[T any](buf []T) []T {
	if address := uintptr(unsafe.Pointer(unsafe.SliceData(buf))); address-gpuBase < gpuShift {
		return at[T](address+gpuShift, len(buf))
	}
	return buf
}

// passesThrough reports whether f gives the library a pointer to the GPU, other than to have it copy.
func passesThrough(f func()) bool {
	calls := &at[atomic.Int64](gpuBase+gpuShift, 1)[0]
	before := calls.Load()
	f()
	return calls.Load() > before
}

// withGPU returns the option that preloads a driver under some name, and makes the library aware of it or not.
func withGPU(t *testing.T, driver string, aware bool, env ...string) mpitest.Option {
	if strings.Contains(os.Getenv("LD_PRELOAD"), "weft-tests") { // this is a rank
		return mpitest.Env()
	}
	const cc = "cc -O2 -Wall -Wextra -Werror -shared -fPIC -I../cgo/mpi"
	preload := build(t, driver, nil, cc, "-Wl,-soname,"+driver, "peers/gpu/driver.c")
	if aware {
		preload += ":" + build(t, "aware.so", nil, cc, "peers/gpu/aware.c", "-ldl")
	}
	return mpitest.Env(append(env, "LD_PRELOAD="+preload)...)
}

func TestGPUMemoryIsNeverTouched(t *testing.T) {
	for _, mode := range [][]string{{"libcuda.so.1", "WEFT_CHECK=off"}, {"libhsa-runtime64.so.1", "WEFT_DIRECT=on", "WEFT_CHECK=on"}} {
		mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			for _, both := range []bool{true, false} {
				place := func(values []int) []int {
					if both || world.Rank() == 0 {
						return onGPU(values)
					}
					return slices.Clone(values)
				}
				gpuMessages(t, world, place)
				gpuCollectives(t, world, place)
				gpuWindows(t, world, place)
			}
			gpuWindows(t, mpi.Self(), onGPU)
			sum := onGPU([]int{1})
			check.Equal(t, "an all-reduce passes through", passesThrough(func() { check.OK(t, mpi.Allreduce(world, sum, onGPU([]int{1}), mpi.Sum)) }), len(mode) == 2)
			gpuRefusals(t, world)
		}, withGPU(t, mode[0], true, mode[1:]...))
	}
}

func gpuMessages(t *testing.T, c *mpi.Comm, place func([]int) []int) {
	ctx, rank, peer := t.Context(), c.Rank(), 1-c.Rank()
	for _, n := range []int{1, 100, 1 << 16} {
		out, in := place(check.Sequence[int](rank, n)), place(make([]int, n+1))
		status := check.Must(mpi.Sendrecv(ctx, c, out, peer, 0, in, mpi.AnySource, 0))
		check.Equal(t, "a message", contents(in)[:status.Count+1], append(check.Sequence[int](peer, n), 0))

		sent := check.Must(mpi.Isend(c, out, peer, 1))
		check.OK(t, check.Err(mpi.Recv(ctx, c, in[1:], peer, 1)), mpi.WaitAll(ctx, sent))
		check.Equal(t, "a blocking receive", contents(in)[1:], check.Sequence[int](peer, n))

		short := check.Must(mpi.Irecv(c, in[:n], peer, 2))
		check.OK(t, mpi.Send(c, place(make([]int, n+1)), peer, 2))
		check.Is(t, mpi.WaitAll(ctx, short), mpi.ErrTruncated)
		check.Equal(t, "what follows a short buffer", contents(in)[n], peer+n-1)
	}
	grid := place(check.Sequence[int](10*rank, 6))
	check.Must(mpi.SendrecvView(ctx, c, grid, mpi.Strided(0, 3, 1, 2), peer, 3, mpi.Indexed([]int{5, 1, 3}), peer, 3))
	check.Equal(t, "views", contents(grid), []int{10 * rank, 10*peer + 2, 10*rank + 2, 10*peer + 4, 10*rank + 4, 10 * peer})
	parts := place([]int{10 * rank, 10*rank + 1})
	p := check.Must([]func(*mpi.Comm, []int, int, int, int) (*mpi.Persistent, error){mpi.PsendInit[int], mpi.PrecvInit[int]}[rank](c, parts, 2, peer, 5))
	started := check.Must(p.Start())
	if rank == 0 {
		check.OK(t, p.Ready(1, 0))
	}
	check.OK(t, mpi.WaitAll(ctx, started), p.Close())
	check.Equal(t, "a partitioned message", contents(parts), []int{0, 1})
	one := place([]int{rank})
	check.Must(mpi.SendrecvReplace(ctx, c, one, mpi.View{}, peer, 4, peer, 4))
	check.Equal(t, "SendrecvReplace", contents(one), []int{peer})
}

func gpuCollectives(t *testing.T, c *mpi.Comm, place func([]int) []int) {
	ctx, rank := t.Context(), c.Rank()
	wait := func(r *mpi.Request, err error) error { return errors.Join(err, mpi.WaitAll(ctx, r)) }
	add := mpi.NewOp(func(dst, src []int) {
		for i := range dst {
			dst[i] += src[i]
		}
	}, true)
	ring, apart := check.Must(c.Cartesian([]int{2}, []bool{true}, false)), mpi.Blocks{Counts: []int{1, 1}, Offsets: []int{3, 0}}
	halves := []mpi.View{mpi.Strided(0, 2, 1, 2), mpi.Strided(1, 2, 1, 2)}
	mine := func(zero, one []int) []int { return [][]int{zero, one}[rank] }
	// src is 1, 2, 3, 4 on rank 0, and 11, 12, 13, 14 on rank 1. dst is all 9.
	for _, k := range []struct {
		name string
		call func(dst, src []int) error
		want []int
	}{
		{"Allreduce", func(dst, src []int) error { return mpi.Allreduce(c, dst, src, mpi.Sum) }, []int{12, 14, 16, 18}},
		{"Allreduce in Go, in place", func(dst, _ []int) error { return mpi.Allreduce(c, dst, dst, add) }, []int{18, 18, 18, 18}},
		{"Iallreduce", func(dst, src []int) error { return wait(mpi.Iallreduce(c, dst, src, mpi.Max)) }, []int{11, 12, 13, 14}},
		{"Iscan in Go", func(dst, src []int) error { return wait(mpi.Iscan(c, dst, src, add)) }, mine([]int{1, 2, 3, 4}, []int{12, 14, 16, 18})},
		{"Reduce in place", func(dst, _ []int) error { return mpi.Reduce(c, dst, dst, mpi.Sum, 1) }, mine([]int{9, 9, 9, 9}, []int{18, 18, 18, 18})},
		{"Bcast", func(dst, _ []int) error { contents(dst)[0] = rank; return mpi.Bcast(c, dst, 1) }, []int{1, 9, 9, 9}},
		{"Allgather in place", func(dst, _ []int) error {
			contents(dst)[2*rank] = rank
			return mpi.Allgather(c, dst, dst[2*rank:][:2])
		}, []int{0, 9, 1, 9}},
		{"Allgatherv", func(dst, src []int) error { return mpi.Allgatherv(c, dst, apart, src[:1]) }, []int{11, 9, 9, 1}},
		{"Ialltoall", func(dst, src []int) error { return wait(mpi.Ialltoall(c, dst, src)) }, mine([]int{1, 2, 11, 12}, []int{3, 4, 13, 14})},
		{"AlltoallvInPlace", func(dst, _ []int) error {
			copy(contents(dst), []int{rank, 9, 9, rank})
			return mpi.AlltoallvInPlace(c, dst, apart)
		}, []int{1, 9, 9, 0}},
		{"Alltoallw", func(dst, src []int) error { return mpi.Alltoallw(c, dst, halves, src, halves) }, mine([]int{1, 11, 3, 13}, []int{2, 12, 4, 14})},
		{"NeighborAlltoall", func(dst, src []int) error { return mpi.NeighborAlltoall(ring, dst, src) }, mine([]int{13, 14, 11, 12}, []int{3, 4, 1, 2})},
		{"AllgatherSlices", func(dst, src []int) error {
			all, err := mpi.AllgatherSlices(c, src[:1+rank])
			copy(contents(dst), slices.Concat(all...))
			return err
		}, []int{1, 11, 12, 9}},
		{"persistent Allreduce", func(dst, src []int) error {
			p := check.Must(c.CollectiveInit(func() (*mpi.Request, error) { return mpi.Iallreduce(c, dst, src, mpi.Sum) }))
			err := wait(p.Start())
			contents(src)[0] = 0
			return errors.Join(err, wait(p.Start()), p.Close())
		}, []int{0, 14, 16, 18}},
	} {
		dst := place([]int{9, 9, 9, 9})
		check.OK(t, k.call(dst, place(check.Sequence[int](1+10*rank, 4))))
		check.Equal(t, k.name, contents(dst), k.want)
	}
	// Weft mends the libraries' handling of NaNs with a reduction of its own.
	greatest := onGPU([]float64{float64(rank)})
	check.OK(t, mpi.Allreduce(c, greatest, greatest, mpi.Max))
	check.Equal(t, "the greatest float", contents(greatest), []float64{1})
}

func gpuWindows(t *testing.T, c *mpi.Comm, place func([]int) []int) {
	memory, got, next := place([]int{0, 1, 2}), place([]int{9}), (c.Rank()+1)%c.Size()
	w := check.Must(rma.Create(c, memory))
	check.OK(t, w.Fence(), w.Put(place([]int{7}), next, 0), w.Accumulate(place([]int{10}), next, 1, mpi.Sum), w.Get(got, next, 2), w.Fence(), w.Close())
	check.Equal(t, "the window, and what was got", append(slices.Clone(contents(memory)), contents(got)...), []int{7, 11, 2, 2})
}

// gpuRefusals tries what always runs on the CPU.
func gpuRefusals(t *testing.T, c *mpi.Comm) {
	ctx, buf, mesh := t.Context(), onGPU([]int{1, 2}), check.Must(rma.NewMesh(c))
	sender, receiver := check.Must(rma.NewSender[int](mesh, c.Rank(), 0)), check.Must(rma.NewReceiver[int](mesh, c.Rank(), 0))
	software := check.Must(rma.Allocate[int](c, 2, rma.Software()))
	file := check.Must(mpi.OpenFile(c, filepath.Join(mpitest.TempDir(t), "data"), os.O_RDWR|os.O_CREATE, nil))
	check.OK(t, sender.Send(ctx, []int{1}), sender.Send(ctx, []int{2}), check.Err(receiver.Recv(ctx, nil)), software.Fence())
	_, _, errAppend := mpi.RecvAppend(ctx, c, buf[:0], 0, 0)
	_, _, errTry := receiver.TryRecv(buf[:0])
	for _, err := range []error{
		sender.Send(ctx, buf), check.Err(sender.TrySend(buf)), check.Err(receiver.Recv(ctx, buf[:0])), errTry, errAppend,
		coll.Allreduce(ctx, check.Must(coll.NewTeam(mesh, 0, nil)), buf, buf, mpi.Sum),
		software.Put(buf, 0, 0), check.Err(rma.Create(c, buf, rma.Software())),
		check.Err(mpi.WriteAt(file, buf, mpi.View{}, 0)), check.Err(mpi.AllgatherAppend(c, buf[:0], nil, []int{1})),
	} {
		check.Is(t, err, errors.ErrUnsupported, "GPU's memory")
	}
	check.Equal(t, "the message that was not taken", check.Must(receiver.Recv(ctx, nil)), []int{2})
	check.OK(t, sender.Send(ctx, contents(buf)), software.Fence()) // the CPU can use managed memory
}

func TestGPUMemoryIsRefusedWhereTheLibraryCannotTakeIt(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		buf, peer, w := onGPU([]int{1, 2}), 1-c.Rank(), check.Must(rma.Allocate[int](c, 2))
		check.OK(t, w.Fence())
		for _, err := range []error{
			mpi.Send(c, buf, peer, 0), check.Err(mpi.Recv(t.Context(), c, buf, peer, 0)),
			check.Err(mpi.Isend(c, buf, peer, 0)), check.Err(mpi.Irecv(c, buf, peer, 0)),
			mpi.Bcast(c, buf, 0), mpi.Allreduce(c, []int{0, 0}, buf, mpi.Sum), check.Err(mpi.Ialltoall(c, buf, []int{0, 0})),
			check.Err(mpi.GatherSlices(c, buf, 0)), check.Err(rma.Create(c, buf)), w.Put(buf, peer, 0), w.Get(buf, peer, 0),
			check.Err(mpi.SendrecvReplace(t.Context(), c, buf, mpi.View{}, peer, 0, peer, 0)),
			check.Err(c.CollectiveInit(func() (*mpi.Request, error) { return mpi.Ibcast(c, buf, 0) })),
			check.Must(mpi.About()).Features()["support for CUDA's memory"],
		} {
			check.Is(t, err, errors.ErrUnsupported, "CUDA-aware")
		}
		check.OK(t, w.Fence(), mpi.Allreduce(c, contents(buf), []int{1, 1}, mpi.Sum))
	}, withGPU(t, "libcuda.so.1", false))
}
