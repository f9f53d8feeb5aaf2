package trace

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
)

// begin starts a trace, and returns its writer and the warnings that it will have given.
func begin(t testing.TB) (*Writer, *[]error) {
	w := check.Must(Create(filepath.Join(t.TempDir(), FileName(1)), Rank{Rank: 1, Size: 4, Job: 7, Host: "node", Clock: WallClock()}))
	warnings := new([]error)
	Start(w, func(err error) { *warnings = append(*warnings, err) })
	t.Cleanup(func() { check.OK(t, Stop(Sync{})) })
	return w, warnings
}

func read(path string) (f *File, events []Event, sites []Site, err error) {
	if f, err = Open(path); err != nil {
		return nil, nil, nil, err
	}
	r := f.Reader()
	for r.Next() {
		events = append(events, r.Event)
	}
	return f, events, r.Sites, r.Err
}

func TestEveryKindOfEventIsReadBack(t *testing.T) {
	w, _ := begin(t)
	m := Message{Context: -1 << 40, Peer: 3, Tag: -5, Bytes: 1 << 33}
	outer := Enter()
	_, _, line, _ := runtime.Caller(0)
	check.Is(t, Sending(m, func() error { return os.ErrClosed }), os.ErrClosed)
	check.Go(t, 1, func(int) error { Received(m); return nil })()
	Accessed(2, 8, 16)
	AwaitingSend(m)
	AwaitingCollective(4, 3)
	outer.LeaveCollective(Collective{4, 5, 6, 7})
	check.Equal(t, "in use", InUse(w.file.Name()), true)
	check.OK(t, Stop(Sync{}))
	check.Equal(t, "on, and in use", []bool{On(), InUse(w.file.Name())}, []bool{false, false})
	outer.Leave() // as a goroutine does that outlives Finalize
	Sent(m)

	f, events, sites, err := read(w.file.Name())
	check.OK(t, err)
	check.Equal(t, "header", []any{f.Rank.Rank, f.Size, f.Job, f.Host, f.Ending}, []any{1, 4, uint64(7), "node", Finished})
	check.Equal(t, "lines", []int{sites[0].Line, sites[1].Line}, []int{line - 1, line + 1})
	first, last := events[0].Goroutine, f.Start()
	for i := range events {
		e := &events[i]
		if e.Time < last || e.Time > f.Alive() || (e.Goroutine == first) != (e.Kind != Receive) {
			t.Errorf("event %d has the wrong time or goroutine: %+v", i, e)
		}
		last, e.Time, e.Goroutine = e.Time, 0, 0
	}
	message := func(kind Kind) Event {
		return Event{Kind: kind, Context: m.Context, Peer: 3, Tag: -5, Bytes: 1 << 33}
	}
	check.Equal(t, "events", events, []Event{
		{Kind: Entered, Call: 1}, {Kind: Entered, Call: 2, Site: 1}, message(Send), message(Unsend), {Kind: Left, Call: 2},
		message(Receive), {Kind: Put, Peer: 2, Bytes: 8}, {Kind: Get, Peer: 2, Bytes: 16},
		message(AwaitSend), {Kind: AwaitCollective, Context: 4, Number: 3},
		{Kind: LeftCollective, Call: 1, Context: 4, Number: 5, Bytes: 6, Ranks: 7},
	})
}

func TestTheFileIsWholeAtEveryMoment(t *testing.T) {
	w, _ := begin(t)
	for sent := 1; sent <= 10000; sent++ {
		if Sent(Message{Tag: sent}); sent%997 == 0 {
			f, events, _, err := read(w.file.Name())
			check.OK(t, err)
			check.Equal(t, "ending, events and last tag", []int{int(f.Ending), len(events), int(events[len(events)-1].Tag)}, []int{0, sent, sent})
		}
	}
	check.NoAllocs(t, "a traced message", func() {
		call := Enter()
		Sent(Message{})
		call.LeaveCollective(Collective{})
	})
}

func TestALongTraceTakesNoMoreMemory(t *testing.T) {
	w, _ := begin(t)
	before := check.Heap()
	for tag := range 1 << 19 {
		check.Must(0, Sending(Message{Tag: tag}, func() error { return nil }))
	}
	if grown := check.Heap() - before; grown > 256<<10 || w.end < 4<<20 {
		t.Errorf("the heap has grown by %d bytes for a file of %d", grown, w.end)
	}
}

func TestATraceThatCannotGoOnEndsWithOneWarning(t *testing.T) {
	for name, c := range map[string]struct {
		spoil   func(t *testing.T, w *Writer)
		warning string
		ending  Ending
	}{
		"limit": {func(_ *testing.T, w *Writer) { w.limit = 3 * frontSize }, "has reached the limit", TooLong},
		"full": {func(t *testing.T, _ *Writer) {
			var old syscall.Rlimit
			check.OK(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
			check.OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 5 * frontSize / 2, Max: old.Max}))
			t.Cleanup(func() { check.OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) })
		}, "file too large", Unwritten},
		"truncated": {func(t *testing.T, w *Writer) { check.OK(t, os.Truncate(w.file.Name(), 0)) }, "has been truncated", Unfinished},
	} {
		t.Run(name, func(t *testing.T) {
			w, warnings := begin(t)
			c.spoil(t, w)
			sent := 0
			for ; On(); sent++ {
				Sent(Message{Tag: sent})
			}
			Enter().Leave()
			check.OK(t, Stop(Sync{}))
			check.Equal(t, "warnings", len(*warnings), 1)
			check.Contains(t, errors.Join(*warnings...).Error(), c.warning)
			if c.ending != Unfinished {
				f, events, _, err := read(w.file.Name())
				check.OK(t, err)
				check.Equal(t, "ending and events", []int{int(f.Ending), len(events)}, []int{int(c.ending), sent - 1})
			}
		})
	}
}

func TestABadFileGetsAClearError(t *testing.T) {
	w, _ := begin(t)
	for range 3000 {
		Enter().Leave()
		Sent(Message{Tag: 1 << 30})
	}
	check.OK(t, Stop(Sync{}))
	good := string(check.Must(os.ReadFile(w.file.Name())))
	with := func(at int, text string) string { return good[:at] + text + good[at+len(text):] }
	path := filepath.Join(t.TempDir(), "bad")
	try := func(content string) error {
		check.OK(t, os.WriteFile(path, []byte(content), 0o666))
		_, _, _, err := read(path)
		return err
	}
	for _, c := range [][2]string{
		{"", "is empty"}, {"hello", "not a trace"}, {strings.Repeat("\x00", 1<<15), "not a trace"},
		{good[:3], "truncated"}, {good[:200], "truncated"}, {good[:frontSize], "truncated"}, {good[:len(good)-1], "truncated"},
		{with(8, "\x02"), "has version 2 of the format, and this weft reads up to version 1"}, {with(8, "\x02")[:12], "has version 2"},
		{with(12, "\x02"), "header is not valid"}, {with(lengthAt, "\xff\xff"), "header is not valid"},
		{with(frontSize+100, "\xff\xff\xff"), "does not match its checksum"}, {with(frontSize, "\xff\xff\xff\xff"), "does not match"},
	} {
		err := try(c[0])
		if err == nil {
			t.Fatalf("no error that says %q", c[1])
		}
		check.Contains(t, err.Error(), path, c[1])
	}
	check.Contains(t, check.Err(Open(t.TempDir())).Error(), "not a regular file")
	for seed := range check.Seeds(100) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		at := frontSize + random.IntN(len(good)-frontSize)
		if try(with(at, string([]byte{good[at] ^ 1<<random.IntN(8)}))) == nil {
			t.Errorf("seed %d: a wrong bit at byte %d is not noticed", seed, at)
		}
	}
}

func TestDriftIsSpreadOverTheJob(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	w := check.Must(Create(path, Rank{Size: 1, Clock: Sync{At: 5e9, Offset: 1e12}}))
	w.Record(6e9, 1, Put, 0, 1)
	w.Finish(9e9, Sync{At: 9e9, Offset: 1e12 + 1<<18})
	check.OK(t, w.Close())
	f, events, _, err := read(path)
	check.OK(t, err)
	check.Equal(t, "microseconds", []int64{f.Start() / 1e3, events[0].Time / 1e3, f.Alive() / 1e3}, []int64{1005e6, 1006e6 + 65, 1009e6 + 262})
}

func benchmark(b *testing.B, events int, f func()) {
	w, _ := begin(b)
	w.limit = 1 << 40
	for b.Loop() {
		f()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*events), "ns/event")
	b.ReportMetric(float64(w.end)/float64(b.N*events), "B/event")
}

// The benchmarks include writing the file.

func BenchmarkCall(b *testing.B) { benchmark(b, 2, func() { Enter().Leave() }) }

func BenchmarkMessage(b *testing.B) {
	i := 0
	benchmark(b, 1, func() { // as in a halo exchange
		i++
		Received(Message{Context: 1 << 46, Peer: i % 4 * 32, Tag: i % 4, Bytes: 8 << 10 << (i % 2)})
	})
}
