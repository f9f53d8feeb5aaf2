package mpi_test

import (
	"bytes"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

const beyond32Bits = 1<<31 + 2

// marks are the only bytes of a long buffer that are not 0.
var marks = []int{0, 1 << 20, 1<<30 - 1, 1 << 30, 1<<30 + 1, 1<<31 - 1, 1 << 31, 1<<31 + 1}

func mark(buf []byte, value byte) {
	for _, at := range marks {
		buf[at] = value
	}
}

func expectMarks(t *testing.T, what string, buf []byte, value byte) {
	t.Helper()
	var got []byte
	for _, at := range marks {
		got = append(got, buf[at])
	}
	check.Equal(t, what, got, bytes.Repeat([]byte{value}, len(marks)))
	check.Equal(t, what+": marked bytes", bytes.Count(buf, []byte{value}), len(marks))
}

// longJob gives each of two ranks memory that Go does not own, which also spares the race detector's shadow of it.
func longJob(t *testing.T, body func(t *testing.T, c *mpi.Comm, buf []byte)) {
	t.Helper()
	if testing.Short() {
		t.Skip("takes 8 GiB")
	}
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		buf := check.Must(syscall.Mmap(-1, 0, beyond32Bits, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON))
		_ = syscall.Madvise(buf, syscall.MADV_HUGEPAGE) // only faster
		body(t, c, buf)
	}, mpitest.Timeout(3*time.Minute))
}

func TestCountBeyond32BitsNeverWraps(t *testing.T) {
	longJob(t, func(t *testing.T, c *mpi.Comm, buf []byte) {
		const half = beyond32Bits / 2
		me := c.Rank()
		if me == 0 {
			mark(buf, 1)
			check.OK(t, mpi.Send(c, buf, 1, 0))
		} else {
			check.Equal(t, "count", check.Must(mpi.Recv(t.Context(), c, buf, 0, 0)).Count, beyond32Bits)
			expectMarks(t, "Recv", buf, 1)
			mark(buf, 2)
		}
		check.OK(t, mpi.Bcast(c, buf, 1))
		expectMarks(t, "Bcast", buf, 2)
		check.OK(t, await(mpi.Iallreduce(c, buf, buf, mpi.BitOr)), mpi.Allreduce(c, buf, buf, mpi.Sum))
		expectMarks(t, "Allreduce", buf, 4)

		clear(buf[half-me*half:][:half])
		check.OK(t, mpi.Allgather(c, buf, buf[me*half:][:half]))
		expectMarks(t, "Allgather", buf, 4)
		check.Is(t, mpi.Allgatherv(c, buf, mpi.Blocks{Counts: []int{half, half}}, nil), mpi.ErrInvalid, "the Slices forms")
		if got := check.Must(mpi.GatherSlices(c, buf[:me*beyond32Bits], 0)); me == 0 {
			expectMarks(t, "GatherSlices", got[1], 4)
		}

		// The second view starts further from the first than MPI's displacements reach.
		views := []mpi.View{mpi.Indexed([]int{2, 0}), mpi.Indexed([]int{1<<31 + 1, 1 << 31})}
		check.OK(t, mpi.Alltoallw(c, buf, views, check.Sequence[uint8](10*me+10, 4), []mpi.View{mpi.Strided(0, 2, 1, 2), mpi.Strided(1, 2, 1, 2)}))
		check.Equal(t, "Alltoallw", []byte{buf[2], buf[0], buf[1<<31+1], buf[1<<31]}, []byte{byte(10 + me), byte(12 + me), byte(20 + me), byte(22 + me)})
	})
}

func TestFileAccessBeyond32Bits(t *testing.T) {
	longJob(t, func(t *testing.T, c *mpi.Comm, buf []byte) {
		f, n := check.Must(mpi.OpenFile(c, sharedDir(t, c)+"long", os.O_RDWR|os.O_CREATE, nil)), c.Rank()*beyond32Bits
		mark(buf, 1)
		check.Equal(t, "written", check.Must(mpi.WriteAtAll(f, buf[:n], mpi.View{}, 5)), n)
		mark(buf, 0)
		if check.Equal(t, "read", check.Must(f.ReadAt(buf[:n], 5)), n); n > 0 {
			expectMarks(t, "ReadAt", buf, 1)
		}
		check.OK(t, f.Close())
	})
}
