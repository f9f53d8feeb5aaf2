package mpi_test

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// sharedDir returns a directory that all ranks know.
func sharedDir(t *testing.T, c *mpi.Comm) string {
	dir := check.Must(mpi.BcastValue(c, t.TempDir(), 0))
	t.Cleanup(func() { _ = c.Barrier() }) // fails if the test has finalized
	return dir + "/"
}

func TestBoxesOfAnArrayMakeOneFile(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		const rows, columns, header, snapshots = 4, 5, 3, 2
		name, me := sharedDir(t, c)+"boxes", c.Rank()
		first, width := []int{0, 2, 2}[me], []int{2, 0, 3}[me]
		box, inner := mpi.Subarray([]int{rows, columns}, []int{0, first}, []int{rows, width}), mpi.Strided(1, rows, width, width+2)
		local := func(snapshot int) []int32 { // with a halo
			cells := make([]int32, rows*(width+2))
			for i := range rows * width {
				cells[i/width*(width+2)+1+i%width] = int32(snapshot*rows*columns + i/width*columns + first + i%width)
			}
			return cells
		}

		f := check.Must(mpi.OpenFile(c, name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, nil))
		check.OK(t, check.Err(f.WriteAt([]byte{'a' + byte(me)}, int64(me))), mpi.SetView[int32](f, header, box))
		check.Equal(t, "count", check.Must(mpi.WriteAtAll(f, local(0), inner, 0)), rows*width)
		check.OK(t, check.Err(mpi.WriteAt(f, local(1), inner, int64(rows*width))), f.Sync(), f.Close(), f.Close(), c.Barrier())
		want := check.Must(binary.Append([]byte("abc"), binary.NativeEndian, check.Sequence[int32](0, snapshots*rows*columns)))
		check.Equal(t, "the file", check.Must(os.ReadFile(name)), want)

		f = check.Must(mpi.OpenFile(c, name, os.O_RDONLY, nil))
		check.OK(t, mpi.SetView[int32](f, header, box), f.Sync())
		for _, read := range []func(*mpi.File, []int32, mpi.View, int64) (int, error){mpi.ReadAt[int32], mpi.ReadAtAll[int32]} {
			got := make([]int32, rows*(width+2))
			check.Must(read(f, got, inner, int64(rows*width)))
			check.Equal(t, "second snapshot", got, local(1))
			for _, left := range []int{width, 0} {
				n, err := read(f, make([]int32, 20), mpi.View{}, int64(snapshots*rows*width-left))
				check.Equal(t, "a read past the end", []any{n, err}, []any{left, io.EOF})
			}
		}
		// Left to Finalize.
	})
}

func TestRandomViewsOfAFile(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		rng := rand.New(rand.NewPCG(5, 6))
		f := check.Must(mpi.OpenFile(c, t.TempDir()+"/views", os.O_RDWR|os.O_CREATE, nil))
		for range 200 {
			v, picked := randomView(rng)
			length := rng.IntN(300)
			check.OK(t, mpi.SetView[byte](f, 0, mpi.View{}), f.Truncate(0))
			check.OK(t, check.Err(mpi.WriteAt(f, check.Sequence[int64](0, length), mpi.View{}, 0)), mpi.SetView[int64](f, 0, v))
			var want []int64
			for _, at := range picked {
				if at < length {
					want = append(want, int64(at))
				}
			}
			got := make([]int64, len(picked))
			n, err := mpi.ReadAt(f, got, mpi.View{}, 0)
			check.Equal(t, "elements", got[:n], want)
			check.Equal(t, "error", err, map[bool]error{true: io.EOF}[n < len(picked)])
		}
	})
}

func TestFileServesTheStandardLibraryAndGoroutines(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		dir := sharedDir(t, c)
		f := check.Must(mpi.OpenFile(c, dir+"at 12:30.zip", os.O_RDWR|os.O_CREATE, map[string]string{"cb_buffer_size": "1048576"}))
		check.Equal(t, "hint", check.Must(f.Info())["cb_buffer_size"], "1048576")
		if c.Rank() == 0 {
			w := zip.NewWriter(io.NewOffsetWriter(f, 0))
			check.OK(t, check.Err(io.WriteString(check.Must(w.Create("note")), "from rank 0")), w.Close())
		}
		check.OK(t, f.Sync(), c.Barrier(), f.Sync())
		archive := check.Must(zip.NewReader(f, check.Must(f.Size())))
		check.Equal(t, "note", string(check.Must(fs.ReadFile(archive, "note"))), "from rank 0")
		check.OK(t, f.Close(), check.Err(os.Stat(dir+"at 12:30.zip")))

		files := []*mpi.File{
			check.Must(mpi.OpenFile(c, dir+"at 12:30.zip", os.O_RDWR|os.O_TRUNC, nil)),
			check.Must(mpi.OpenFile(mpi.Self(), t.TempDir()+"/own", os.O_RDWR|os.O_CREATE, nil)),
		}
		check.Equal(t, "size after O_TRUNC", check.Must(files[0].Size()), 0)
		check.OK(t, c.Barrier())
		check.Go(t, 16, func(g int) error {
			for i := range 50 {
				at, got := ((c.Rank()*16+g)*50+i)*100, make([]int, 100)
				check.Must(mpi.WriteAt(files[g%2], check.Sequence[int](at, 100), mpi.View{}, int64(at)))
				check.Must(mpi.ReadAt(files[g%2], got, mpi.View{}, int64(at)))
				check.Equal(t, "what was written", got, check.Sequence[int](at, 100))
			}
			return nil
		})()
	})
}

func TestFileErrorsNameTheCause(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		dir, buf := sharedDir(t, c), []byte{0}
		open := func(name string, flags int) error { return check.Err(mpi.OpenFile(c, name, flags, nil)) }
		w := check.Must(mpi.OpenFile(c, dir+"file", os.O_WRONLY|os.O_CREATE, nil))
		r := check.Must(mpi.OpenFile(c, dir+"file", os.O_RDONLY, nil))
		check.Is(t, open(dir+"missing", os.O_RDONLY), fs.ErrNotExist, "OpenFile", "missing")
		check.Is(t, open(dir+"missing/file", os.O_RDWR|os.O_CREATE), fs.ErrNotExist)
		check.Is(t, open(dir+"file", os.O_RDWR|os.O_CREATE|os.O_EXCL), fs.ErrExist)
		check.Is(t, open(dir, os.O_RDWR), nil, dir)
		check.Is(t, open(dir+"file", os.O_RDWR|c.Rank()*os.O_CREATE), mpi.ErrMismatch, "flags")
		own := fmt.Sprint(dir, "rank", c.Rank())
		check.Is(t, open(own, os.O_RDWR|os.O_CREATE), mpi.ErrMismatch, "different files", "mpi.Self()")
		check.Is(t, check.Err(os.Stat(own)), fs.ErrNotExist)
		check.OK(t, os.Mkdir(own+".d", 0o700), os.WriteFile(own, buf, 0o600), os.WriteFile(own+".d/copy", buf, 0o600), os.Link(dir+"file", own+".link"))
		check.Is(t, open(own, os.O_RDONLY), mpi.ErrMismatch, "different files")
		if check.Must(c.SplitShared()).Size() == 2 {
			check.Is(t, open(own+".d/copy", os.O_WRONLY), mpi.ErrMismatch, "different files")
		}
		check.OK(t, open(own+".d/copy", os.O_RDONLY), open(own+".link", os.O_RDWR))
		check.OK(t, mpi.SetView[byte](w, 0, mpi.Strided(0, 0, 0, 0)))
		for phrase, err := range map[string]error{
			"MPI-IO takes":            open(dir+"file", os.O_WRONLY|os.O_SYNC),
			"goes with no other":      open(dir+"file", os.O_RDONLY|os.O_CREATE),
			"needs O_CREATE":          open(dir+"file", os.O_RDWR|os.O_EXCL),
			"the name is empty":       open("", os.O_RDONLY),
			"not open for reading":    check.Err(w.ReadAt(buf, 0)),
			"not open for writing":    check.Err(r.WriteAt(buf, 0)),
			"offset -1":               check.Err(r.ReadAt(buf, -1)),
			"outside the file's view": check.Err(w.WriteAt(buf, 0)),
			"the size is -1":          w.Truncate(-1),
			"displacement is -1":      mpi.SetView[int](r, -1, mpi.View{}),
			"the view needs 2":        check.Err(mpi.ReadAt(r, buf, mpi.Strided(1, 1, 1, 1), 0)),
			"holds a pointer":         check.Err(mpi.ReadAt(r, []string{}, mpi.View{}, 0)),
			"the file is nil":         (*mpi.File)(nil).Sync(),
		} {
			check.Is(t, err, mpi.ErrInvalid, phrase)
		}
		check.OK(t, r.Close(), w.Close())
		check.Is(t, check.Err(r.Size()), mpi.ErrClosed)

		full := check.Must(mpi.OpenFile(mpi.Self(), "/dev/full", os.O_WRONLY, nil))
		check.Is(t, check.Err(full.WriteAt(buf, 0)), syscall.ENOSPC, "/dev/full")
		check.Is(t, check.Err(mpi.WriteAtAll(full, buf, mpi.View{}, 0)), syscall.ENOSPC, "/dev/full")
	})
}

func TestAnyNameThatTheSystemTakesWorks(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		t.Chdir(sharedDir(t, c))
		deep, long := strings.Repeat(strings.Repeat("d", 250)+"/", 15), strings.Repeat("f", 255)
		check.OK(t, os.MkdirAll(deep, 0o700), os.MkdirAll("run:1", 0o700))
		for range c.Rank() * 5 { // so that the ranks' descriptors have different numbers
			defer check.Must(os.Open(".")).Close() //nolint:errcheck // it is not used
		}
		for _, name := range []string{"a", "step:1.dat", "run:1/x", "x:", ":", "a b", "é", long[:216], long, deep + "x", deep + long} {
			for _, flags := range []int{os.O_CREATE | os.O_EXCL | os.O_WRONLY, os.O_RDWR} {
				f, err := mpi.OpenFile(c, name, flags, nil)
				check.OK(t, err)
				check.OK(t, check.Err(mpi.WriteAtAll(f, []byte{'0' + byte(c.Rank())}, mpi.View{}, int64(c.Rank()))), f.Close())
				check.Equal(t, name, string(check.Must(os.ReadFile(name))), "01")
			}
			check.Is(t, check.Err(mpi.OpenFile(c, name, os.O_CREATE|os.O_EXCL|os.O_RDWR, nil)), fs.ErrExist)
		}
		check.Is(t, check.Err(mpi.OpenFile(c, long+"f", os.O_CREATE|os.O_RDWR, nil)), syscall.ENAMETOOLONG)
		if !strings.HasPrefix(check.Must(mpi.About()).Library, "Open MPI") {
			f := check.Must(mpi.OpenFile(c, "ufs:a", os.O_RDONLY, nil))
			check.Equal(t, "the size through a prefix", check.Must(f.Size()), 2)
		}
	})
}

func TestFileThatOnlySomeRanksHaveIsAnErrorOnAll(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		t.Chdir(t.TempDir())
		for lacking := range 2 {
			name := fmt.Sprint("input", lacking)
			if c.Rank() != lacking {
				check.OK(t, os.WriteFile(name, nil, 0o600))
			}
			check.Is(t, check.Err(mpi.OpenFile(c, name, os.O_RDONLY, nil)), fs.ErrNotExist, fmt.Sprint("rank ", lacking), name)
		}
		check.Is(t, check.Err(mpi.OpenFile(c, "output", os.O_CREATE|os.O_WRONLY, nil)), fs.ErrNotExist)
		check.Is(t, check.Err(os.Stat("output")), fs.ErrNotExist)
	})
}

func TestGapsAreZerosAndNestedReadsAreWhole(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		f, me := check.Must(mpi.OpenFile(c, sharedDir(t, c)+"gaps", os.O_CREATE|os.O_RDWR, nil)), c.Rank()
		check.OK(t, mpi.SetView[byte](f, int64(me), mpi.Strided(0, 1, 1, 5)))
		check.OK(t, check.Err(f.WriteAt([]byte("aaaa"), 0)), c.Barrier(), check.Err(mpi.WriteAtAll(f, []byte("bbbb"), mpi.View{}, 4)))
		check.OK(t, f.Sync(), c.Barrier(), f.Sync(), mpi.SetView[byte](f, 0, mpi.View{}))
		want := strings.Repeat("aaa\x00\x00", 4) + strings.Repeat("bbb\x00\x00", 4)
		from, to := []int{0, 2, 5}[me], []int{38, 4, 9}[me]
		got := make([]byte, to-from)
		check.Must(mpi.ReadAtAll(f, got, mpi.View{}, int64(from)))
		check.Equal(t, "the file", string(got), want[from:to])
	}, mpitest.Env("MALLOC_PERTURB_=1"))
}
