package mpi_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/job"
	"github.com/weft-hpc/weft/internal/launch"
	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// fileCase is a behaviour of files. It runs in an empty directory that all ranks share.
type fileCase struct {
	name string
	run  func(t *testing.T, c *mpi.Comm)
}

func runFileCases(t *testing.T, ranks int, cases []fileCase, opts ...mpitest.Option) {
	mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) { playFileCases(t, c, cases) }, opts...)
}

func playFileCases(t *testing.T, c *mpi.Comm, cases []fileCase) {
	for _, k := range cases {
		t.Run(k.name, func(t *testing.T) {
			t.Chdir(mpitest.TempDir(t))
			k.run(t, c)
			check.OK(t, c.Barrier())
			left := slices.Concat(check.Must(filepath.Glob(".*")), check.Must(filepath.Glob("*lock*")), check.Must(filepath.Glob("*/.*")))
			check.Equal(t, "the library's files", len(left), 0)
			check.OK(t, c.Barrier())
		})
	}
}

func create(c *mpi.Comm, name string) *mpi.File {
	return check.Must(mpi.OpenFile(c, name, os.O_CREATE|os.O_RDWR, nil))
}

// closeAndRead closes a file, and returns what it holds.
func closeAndRead(t *testing.T, c *mpi.Comm, f *mpi.File, name string) string {
	t.Helper()
	check.OK(t, f.Close(), c.Barrier())
	defer func() { check.OK(t, c.Barrier()) }()
	return string(check.Must(os.ReadFile(name)))
}

func okUnlessMixedOpenMPI(t *testing.T, err error) {
	t.Helper()
	if job.Guest() && libmpi.IsOpenMPI() {
		check.Is(t, err, errors.ErrUnsupported, "Open MPI")
	} else {
		check.OK(t, err)
	}
}

var sharedPointerCases = []fileCase{
	{"a common log has every line once and whole", func(t *testing.T, c *mpi.Comm) {
		const goroutines, lines = 4, 150
		line := func(rank, g, i int) string {
			return fmt.Sprintf("%d %d %d %s\n", rank, g, i, strings.Repeat("x", i%40))
		}
		check.OK(t, os.MkdirAll("a", 0o700), os.MkdirAll("b", 0o700))
		names := []string{"a/log", "b/log"} // Open MPI tells pointers apart by the communicator and the name's last part
		logs := []*mpi.File{create(c, names[0]), create(check.Must(c.Dup()), names[1])}
		check.Go(t, goroutines, func(g int) (err error) {
			for i := 0; i < lines && err == nil; i++ {
				_, err = io.WriteString(logs[g%2], line(c.Rank(), g, i))
			}
			return err
		})()
		for n, f := range logs {
			var want []string
			for i := range c.Size() * goroutines * lines {
				if g := i / lines % goroutines; g%2 == n {
					want = append(want, line(i/lines/goroutines, g, i%lines))
				}
			}
			slices.Sort(want)
			check.Equal(t, "lines", slices.Sorted(strings.Lines(closeAndRead(t, c, f, names[n]))), want)
		}
	}},
	{"shared reads hand out each record once", func(t *testing.T, c *mpi.Comm) {
		const records = 301
		f := create(c, "work")
		check.OK(t, check.Err(mpi.WriteAtAll(f, check.Sequence[int](0, records), mpi.View{}, 0)), f.Close())
		f = check.Must(mpi.OpenFile(c, "work", os.O_RDONLY, nil))
		seen := make([]int, records)
		for err := error(nil); err != io.EOF; { //nolint:errorlint // it must not be wrapped
			var n int
			got := []int{-1, -1, -1}
			if n, err = mpi.ReadShared(f, got, mpi.Strided(0, 2, 1, 2)); !errors.Is(err, io.EOF) {
				check.OK(t, err)
			}
			for i := range n {
				seen[got[2*i]]++
			}
		}
		check.OK(t, mpi.Allreduce(c, seen, seen, mpi.Sum), f.Close())
		check.Equal(t, "times read", seen, slices.Repeat([]int{1}, records))
	}},
	{"ordered accesses go by rank", func(t *testing.T, c *mpi.Comm) {
		f, me, round := create(c, "ordered"), c.Rank(), ""
		for rank := range c.Size() {
			round += strings.Repeat(string(rune('a'+rank)), rank)
		}
		mine := bytes.Repeat([]byte{'a' + byte(me), '-'}, me)
		for range 20 {
			check.Equal(t, "count", check.Must(mpi.WriteOrdered(f, mine, mpi.Strided(0, me, 1, 2))), me)
		}
		check.OK(t, f.Sync(), c.Barrier(), f.Sync())
		check.Equal(t, "pointer", check.Must(f.SharedOffset()), int64(20*len(round)))
		check.OK(t, c.Barrier(), check.Err(f.SeekShared(int64(-len(round)), io.SeekEnd)))
		got := bytes.Repeat([]byte("?-"), me)
		check.OK(t, check.Err(mpi.ReadOrdered(f, got, mpi.Strided(0, me, 1, 2))), c.Barrier())
		check.Equal(t, "what was read", got, mine)
		check.OK(t, check.Err(f.SeekShared(-3, io.SeekCurrent)))
		n, err := mpi.ReadOrdered(f, make([]byte, 2), mpi.View{})
		want := min(max(3-2*me, 0), 2)
		if !job.Guest() || !errors.Is(err, io.ErrUnexpectedEOF) { // a mixed job may not know the count
			check.Equal(t, "a read past the end", []any{n, err}, []any{want, map[bool]error{true: io.EOF}[want < 2]})
		}
		check.Equal(t, "the file", closeAndRead(t, c, f, "ordered"), strings.Repeat(round, 20))
	}},
	{"a view puts the pointer at its start", func(t *testing.T, c *mpi.Comm) {
		f, n := create(c, "viewed"), c.Size()
		check.OK(t, check.Err(f.Write([]byte("h"))), c.Barrier(), mpi.SetView[int16](f, int64(n), mpi.View{}))
		check.Equal(t, "pointer", check.Must(f.SharedOffset()), 0)
		check.OK(t, c.Barrier(), check.Err(mpi.WriteShared(f, []int16{0x6262}, mpi.View{})), c.Barrier(), f.Sync(), c.Barrier(), f.Sync())
		check.Equal(t, "the end", check.Must(f.SeekShared(0, io.SeekEnd)), int64(2*n))
		check.Equal(t, "the file", closeAndRead(t, c, f, "viewed"), strings.Repeat("h", n)+strings.Repeat("bb", n))
	}},
	{"appending keeps what is there", func(t *testing.T, c *mpi.Comm) {
		want := ""
		for i, flags := range []int{os.O_CREATE, 0, os.O_TRUNC, os.O_CREATE} {
			f := check.Must(mpi.OpenFile(c, "log", os.O_WRONLY|os.O_APPEND|flags, nil))
			if flags == os.O_TRUNC {
				want = ""
			}
			want += strings.Repeat(fmt.Sprint(i), c.Size()) + strings.Repeat("v", c.Size())
			check.OK(t, check.Err(fmt.Fprint(f, i)), c.Barrier(), mpi.SetView[byte](f, 1, mpi.View{}))
			check.Is(t, check.Err(f.Write([]byte("lost"))), mpi.ErrInvalid, "call SeekShared")
			check.OK(t, check.Err(f.SeekShared(0, io.SeekEnd)), check.Err(f.Write([]byte("v"))))
			check.Equal(t, "the file", closeAndRead(t, c, f, "log"), want)
		}
	}},
	{"preallocation keeps the data and adds zeros", func(t *testing.T, c *mpi.Comm) {
		f := check.Must(mpi.OpenFile(c, "space", os.O_CREATE|os.O_WRONLY, nil))
		if okUnlessMixedOpenMPI(t, f.Preallocate(0)); job.Guest() && libmpi.IsOpenMPI() {
			check.OK(t, f.Close())
			return
		}
		check.OK(t, check.Err(f.WriteAt([]byte("data"), 2)), c.Barrier(), f.Preallocate(100_000))
		check.OK(t, mpi.SetView[byte](f, 1, mpi.Strided(0, 1, 1, 3)))
		check.OK(t, f.Preallocate(50_000))
		check.Equal(t, "the file", closeAndRead(t, c, f, "space") == "\x00\x00data"+strings.Repeat("\x00", 100_000-6), true)
	}},
	{"atomic accesses do not mix", func(t *testing.T, c *mpi.Comm) {
		const blocks, length = 64, 3000
		f := create(c, "atomic")
		check.OK(t, f.SetAtomic(true), mpi.SetView[byte](f, 0, mpi.Strided(0, blocks, length, 40*length)))
		got := make([]byte, blocks*length)
		check.OK(t, check.Err(f.WriteAt(got, 0)))
		okUnlessMixedOpenMPI(t, check.Err(mpi.WriteAtAll(f, bytes.Repeat([]byte{byte(c.Rank())}, len(got)), mpi.View{}, 0)))
		for i := range 10 {
			check.OK(t, check.Err(f.ReadAt(got, 0)))
			check.Equal(t, "bytes of one write", bytes.Count(got, got[:1]), len(got))
			check.OK(t, check.Err(f.WriteAt(bytes.Repeat([]byte{byte(i*c.Size() + c.Rank())}, len(got)), 0)))
		}
		check.OK(t, f.SetAtomic(false), f.Close())
	}},
	{"deleting", func(t *testing.T, c *mpi.Comm) {
		for _, name := range []string{"a", "step:1", strings.Repeat("f", 255)} {
			name = fmt.Sprint(c.Rank(), name)[:min(len(name)+1, 255)]
			check.OK(t, os.WriteFile(name, nil, 0o600), mpi.DeleteFile(name))
			check.Is(t, mpi.DeleteFile(name), fs.ErrNotExist, "DeleteFile", name[:2])
		}
		check.Is(t, mpi.DeleteFile(t.TempDir()), nil, "is a directory")
		check.Is(t, mpi.DeleteFile("a\x00b"), mpi.ErrInvalid, "NUL")
		check.Is(t, mpi.DeleteFile("ufs:missing"), fs.ErrNotExist)
	}},
}

// agreedPointerCases need every rank to be known to run Weft.
var agreedPointerCases = []fileCase{
	{"any name has a shared pointer", func(t *testing.T, c *mpi.Comm) {
		deep, long := strings.Repeat(strings.Repeat("d", 250)+"/", 15), strings.Repeat("f", 255)
		check.OK(t, os.MkdirAll(deep, 0o700))
		for _, name := range []string{"a", "step:1", long[:215], long[:240], long, deep + "x"} {
			f := check.Must(mpi.OpenFile(c, name, os.O_CREATE|os.O_WRONLY|os.O_APPEND, nil))
			check.OK(t, check.Err(f.Write([]byte("s"))), check.Err(mpi.WriteOrdered(f, []byte("o"), mpi.View{})))
			check.Equal(t, name, closeAndRead(t, c, f, name), strings.Repeat("s", c.Size())+strings.Repeat("o", c.Size()))
		}
	}},
	{"files whose names end alike have their own pointers", func(t *testing.T, c *mpi.Comm) {
		check.OK(t, os.MkdirAll("a", 0o700))
		first, second := create(c, "log"), create(c, "a/log")
		check.OK(t, check.Err(first.Write([]byte("1"))), check.Err(second.Write([]byte("2"))), first.Close())
		check.Equal(t, "the second file", closeAndRead(t, c, second, "a/log"), strings.Repeat("2", c.Size()))
	}},
	{"a fast rank does not move the pointer under a slow one", func(t *testing.T, c *mpi.Comm) {
		f, want := create(c, "phases"), ""
		for i := range 30 {
			check.OK(t, mpi.SetView[byte](f, int64(len(want)), mpi.View{}), check.Err(f.Write([]byte{'A' + byte(i)})))
			check.OK(t, check.Err(mpi.WriteOrdered(f, []byte("o"), mpi.View{})), check.Err(f.Write([]byte("s"))))
			check.Equal(t, "pointer", check.Must(f.SeekShared(0, io.SeekCurrent)), int64(3*c.Size()))
			check.OK(t, check.Err(f.Write([]byte("."))))
			for _, letter := range []rune{'A' + rune(i), 'o', 's', '.'} {
				want += strings.Repeat(string(letter), c.Size())
			}
		}
		check.Equal(t, "the file", closeAndRead(t, c, f, "phases"), want)
	}},
	{"the pointer follows a view that has gaps", func(t *testing.T, c *mpi.Comm) {
		f := create(c, "gaps")
		check.OK(t, mpi.SetView[byte](f, 0, mpi.Strided(1, 1, 1, 2)), check.Err(f.Write([]byte("ss"))))
		check.OK(t, check.Err(mpi.WriteOrdered(f, []byte("oo"), mpi.View{})))
		check.Equal(t, "the file", closeAndRead(t, c, f, "gaps"), strings.Repeat("\x00s", 2*c.Size())+strings.Repeat("\x00o", 2*c.Size()))
	}},
	{"ranks that reach a file by different ways share its pointer", func(t *testing.T, c *mpi.Comm) {
		own := fmt.Sprint("dir", c.Rank())
		check.OK(t, os.Mkdir(own, 0o700), os.Symlink("../log", own+"/link"))
		f := create(c, own+"/link")
		check.OK(t, os.Chdir(own), check.Err(f.Write([]byte("x"))), os.Chdir(".."))
		check.Equal(t, "the file", closeAndRead(t, c, f, "log"), strings.Repeat("x", c.Size()))
	}},
	{"misuse names its cause on all ranks", func(t *testing.T, c *mpi.Comm) {
		f, me := create(c, "misused"), int64(c.Rank())
		check.Is(t, check.Err(f.SeekShared(-1, io.SeekEnd)), mpi.ErrInvalid, "offset -1")
		check.Is(t, check.Err(f.SeekShared(0, 3)), mpi.ErrInvalid, "whence is 3")
		check.Is(t, f.Preallocate(-1), mpi.ErrInvalid, "size is -1")
		for _, err := range []error{check.Err(f.SeekShared(me, io.SeekStart)), f.Preallocate(me), f.Truncate(me), f.SetAtomic(me == 1)} {
			check.Is(t, err, mpi.ErrMismatch, "other arguments")
		}
		check.Is(t, check.Err([]func(*mpi.File, []byte, mpi.View) (int, error){mpi.ReadOrdered[byte], mpi.WriteOrdered[byte]}[me%2](f, nil, mpi.View{})),
			mpi.ErrMismatch, "different collective calls")
		check.OK(t, mpi.SetView[byte](f, me, mpi.View{}))
		check.Is(t, check.Err(f.Write([]byte("x"))), mpi.ErrInvalid, "the same view")
		check.OK(t, mpi.SetView[byte](f, 0, mpi.Strided(0, 1, 1, 1+int(me))))
		check.Is(t, check.Err(mpi.WriteOrdered(f, []byte("x"), mpi.View{})), mpi.ErrInvalid, "the same view")
		check.Equal(t, "the file", closeAndRead(t, c, f, "misused"), "")
	}},
}

func TestSharedPointerAndModesOfAFile(t *testing.T) {
	runFileCases(t, 4, slices.Concat(sharedPointerCases, agreedPointerCases))
}

var mixedFileCases = []fileCase{
	{"the library's pointer is refused where it would fail", func(t *testing.T, c *mpi.Comm) {
		long := strings.Repeat("f", 240)
		check.Is(t, check.Err(mpi.OpenFile(c, long, os.O_CREATE|os.O_WRONLY|os.O_APPEND, nil)), mpi.ErrInvalid, "last slash")
		check.OK(t, os.MkdirAll("a", 0o700))
		f, namesake := create(c, "log"), create(c, "a/log")
		if libmpi.IsOpenMPI() {
			check.Is(t, check.Err(f.Write([]byte("x"))), errors.ErrUnsupported, "names end alike")
		} else {
			check.Is(t, check.Err(f.Write(make([]byte, 1<<30+1))), mpi.ErrInvalid, "1073741825 bytes")
		}
		check.OK(t, mpi.SetView[byte](f, 0, mpi.Strided(0, 1, 1, 2)))
		check.Is(t, check.Err(f.Write([]byte("x"))), errors.ErrUnsupported, "no gaps")
		check.OK(t, f.Close(), namesake.Close())
	}},
}

// A job counts as mixed if other code has initialised MPI, as the test does here.
func TestFilesOfAMixedJob(t *testing.T) {
	if os.Getenv("WEFT_MPITEST_CALL") != "" {
		runtime.LockOSThread()
		check.OK(t, launch.Detect().Load(), libmpi.Init())
		t.Cleanup(func() { // a host program has to work around libmpi.FinalizeHangs itself
			check.OK(t, libmpi.Exchange(libmpi.World, [][]byte{{0}, {0}, {0}}, [][]byte{{0}, {0}, {0}}))
			time.Sleep(200 * time.Millisecond)
			check.OK(t, libmpi.Finalize())
		})
	}
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		playFileCases(t, c, slices.Concat(sharedPointerCases, fileRequestCases, mixedFileCases))
		check.OK(t, job.AdoptLevel(libmpi.Serialized))
		playFileCases(t, c, fileRequestCases)
	})
}
