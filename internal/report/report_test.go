package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/check"
	place "github.com/weft-hpc/weft/internal/site"
	"github.com/weft-hpc/weft/internal/trace"
)

const (
	ms    = int64(time.Millisecond)
	epoch = int64(1.7e18)
)

// script writes a rank's trace. Its times are milliseconds.
type script struct {
	*trace.Writer
	rank      int
	clock     int64 // each rank has another
	goroutine uint64
	sites     map[string]*place.Site
}

// play writes a job's traces, which end at a time, or are not finished if that is 0.
func play(t testing.TB, dir string, job uint64, size int, end int64, f func(s *script)) string {
	for rank := range size {
		s := &script{rank: rank, clock: int64(rank) * 1e12, goroutine: 1, sites: map[string]*place.Site{}}
		s.Writer = check.Must(trace.Create(filepath.Join(dir, trace.FileName(rank)), trace.Rank{
			Rank: rank, Size: size, Job: job, Born: epoch + int64(job), Host: fmt.Sprint("node", rank/32), Clock: trace.Sync{At: s.clock, Offset: epoch - s.clock},
		}))
		if f(s); end > 0 {
			s.Finish(s.clock+end*ms, trace.Sync{})
		}
		check.OK(t, s.Close())
	}
	return dir
}

func (s *script) enter(name string, time int64) int64 {
	if s.sites[name] == nil {
		s.sites[name] = &place.Site{ID: uint32(len(s.sites)), Call: name, Function: name, File: "/src/app/main.go", Line: 7}
	}
	return s.Enter(s.clock+time*ms, s.goroutine, s.sites[name])
}

func (s *script) leave(call, time int64) { s.Leave(s.clock+time*ms, s.goroutine, call, nil) }

func (s *script) message(kind trace.Kind, time int64, peer int, bytes int64) {
	s.Record(s.clock+time*ms, s.goroutine, kind, 0, int64(peer), 5, bytes)
}

func (s *script) send(start, end int64, peer int, bytes int64) {
	call := s.enter("Send", start)
	s.message(trace.Send, start, peer, bytes)
	s.leave(call, end)
}

func (s *script) recv(start, end int64, peer int, bytes int64) {
	call := s.enter("Recv", start)
	s.message(trace.Receive, end, peer, bytes)
	s.leave(call, end)
}

func (s *script) collective(start, end int64, number uint64, ranks int) {
	s.Leave(s.clock+end*ms, s.goroutine, s.enter("Bcast", start), &trace.Collective{Number: number, Ranks: ranks})
}

func output(t testing.TB, write func(io.Writer) error) string {
	var b bytes.Buffer
	check.OK(t, write(&b))
	return b.String()
}

func figures(r *Report, figure func(*rank) int64) (all []int64) {
	for _, k := range r.ranks {
		all = append(all, figure(k)/ms)
	}
	return all
}

func TestWaitsAreLaidToTheRankThatWasLate(t *testing.T) {
	for name, c := range map[string]struct {
		ranks          []func(s *script)
		waited, caused []int64
	}{
		"late sender": {[]func(*script){
			func(s *script) { s.recv(10, 45, 1, 8) }, func(s *script) { s.send(40, 41, 0, 8) },
		}, []int64{30, 0}, []int64{0, 30}},
		"early sender": {[]func(*script){
			func(s *script) { s.recv(50, 60, 1, 8) }, func(s *script) { s.send(40, 41, 0, 8) },
		}, []int64{0, 0}, []int64{0, 0}},
		"late receiver": {[]func(*script){
			func(s *script) { s.send(10, 55, 1, 8) }, func(s *script) { s.recv(50, 56, 0, 8) },
		}, []int64{40, 0}, []int64{0, 40}},
		"late receiver of a request": {[]func(*script){
			func(s *script) {
				s.send(1, 2, 1, 8)
				call := s.enter("Wait", 20)
				s.message(trace.AwaitSend, 20, 1, 0)
				s.leave(call, 55)
			}, func(s *script) { s.recv(50, 56, 0, 8) },
		}, []int64{30, 0}, []int64{0, 30}},
		"chain": {[]func(*script){
			func(s *script) { s.recv(0, 53, 1, 8) }, func(s *script) { s.recv(0, 51, 2, 8); s.send(52, 52, 0, 8) }, func(s *script) { s.send(50, 50, 1, 8) },
		}, []int64{52, 50, 0}, []int64{0, 0, 102}},
		"slow link of a chain": {[]func(*script){
			func(s *script) { s.recv(0, 53, 1, 8) }, func(s *script) { s.recv(0, 6, 2, 8); s.send(52, 52, 0, 8) }, func(s *script) { s.send(5, 5, 1, 8) },
		}, []int64{52, 5, 0}, []int64{0, 52, 5}},
		"last of two senders": {[]func(*script){
			func(s *script) {
				call := s.enter("WaitAll", 0)
				s.message(trace.Receive, 21, 1, 8)
				s.message(trace.Receive, 71, 2, 8)
				s.leave(call, 72)
			}, func(s *script) { s.send(20, 20, 0, 8) }, func(s *script) { s.send(70, 70, 0, 8) },
		}, []int64{70, 0, 0}, []int64{0, 0, 70}},
		"failed send": {[]func(*script){
			func(s *script) { s.recv(10, 45, 1, 8) },
			func(s *script) { s.send(1, 2, 0, 8); s.message(trace.Unsend, 2, 0, 8); s.send(40, 41, 0, 8) },
		}, []int64{30, 0}, []int64{0, 30}},
		"receive ahead of its send's clock": {[]func(*script){
			func(s *script) { s.recv(10, 39, 1, 8) }, func(s *script) { s.send(40, 41, 0, 8); s.send(90, 91, 0, 8) },
		}, []int64{29, 0}, []int64{0, 29}},
		"broadcast that one rank leaves before the last comes": {[]func(*script){
			func(s *script) { s.collective(20, 21, 1, 3) }, func(s *script) { s.collective(5, 22, 1, 3) }, func(s *script) { s.collective(80, 81, 1, 3) },
		}, []int64{0, 15, 0}, []int64{15, 0, 0}},
		"request of a collective": {[]func(*script){
			func(s *script) {
				s.collective(1, 2, 1, 2)
				call := s.enter("Wait", 30)
				s.Record(s.clock+30*ms, 1, trace.AwaitCollective, 0, 1)
				s.leave(call, 85)
			}, func(s *script) { s.collective(80, 81, 1, 2) },
		}, []int64{50, 0}, []int64{0, 50}},
	} {
		t.Run(name, func(t *testing.T) {
			r := check.Must(Read(play(t, t.TempDir(), 1, len(c.ranks), 100, func(s *script) { c.ranks[s.rank](s) }), 0))
			check.Equal(t, "waited", figures(r, func(k *rank) int64 { return k.waited }), c.waited)
			check.Equal(t, "caused", figures(r, func(k *rank) int64 { return k.caused }), c.caused)
		})
	}
}

func TestCallsThatOverlapCountOnceForTheirRank(t *testing.T) {
	r := check.Must(Read(play(t, t.TempDir(), 1, 2, 100, func(s *script) {
		if s.rank == 1 {
			return
		}
		outer := s.enter("Outer", 10)
		s.send(20, 30, 1, 2048)
		s.goroutine = 2
		other := s.enter("Other", 35)
		s.goroutine = 1
		s.leave(outer, 40)
		s.goroutine = 2
		s.Record(50*ms, 2, trace.Get, 1, 100)
		s.leave(other, 60)
	}), 0))
	check.Equal(t, "computing", figures(r, (*rank).computing), []int64{50, 100})
	check.Equal(t, "bytes", []int64{r.traffic[pair{0, 1}].bytes, r.traffic[pair{1, 0}].bytes}, []int64{2048, 100})
	check.Contains(t, strings.Join(strings.Fields(output(t, r.Text)), " "), "Communication took 25.0%", "The imbalance is 25.0%. Rank 1 computed longest",
		"30.0 ms 54.5% 0 1 2.00 KiB 30.0 ms on rank 0 Outer at app/main.go:7 25.0 ms 45.5% 0 1 100 B 25.0 ms on rank 0 Other at app/main.go:7")
}

// arrows returns the arrows of a timeline, each from the slice that Perfetto would tie its start to, to that of its end.
func arrows(t *testing.T, r *Report) (list []string) {
	var file struct{ TraceEvents []event }
	check.OK(t, json.Unmarshal([]byte(output(t, r.Timeline)), &file))
	starts := map[int]string{}
	for i, e := range file.TraceEvents {
		if e.Phase != "s" && e.Phase != "f" {
			continue
		}
		slice := file.TraceEvents[i-1]
		check.Equal(t, "slice", []any{slice.Phase, slice.Thread, slice.Time}, []any{"X", e.Thread, e.Time})
		if text := fmt.Sprintf("%s on %d at %g", slice.Name, e.Process-1, e.Time/1e3); e.Phase == "s" {
			starts[e.ID] = text
		} else {
			list = append(list, starts[e.ID]+", "+text)
		}
	}
	return list
}

func TestArrowsLeadFromEachSendToItsReceive(t *testing.T) {
	dir := play(t, t.TempDir(), 1, 2, 100, func(s *script) {
		if s.rank == 0 {
			s.send(10, 11, 1, 1<<20)
			s.send(12, 13, 1, 8)
			s.send(50, 51, 1, 16)
			return
		}
		s.message(trace.Receive, 14, 0, 8)
		s.message(trace.Receive, 20, 0, 1<<20)
		s.recv(30, 52, 0, 16)
	})
	want := []string{"send on 0 at 12, receive on 1 at 14", "send on 0 at 10, receive on 1 at 20", "send on 0 at 50, receive on 1 at 52"}
	check.Equal(t, "arrows", arrows(t, check.Must(Read(dir, 0))), want)
	check.Equal(t, "arrows from 40 ms", arrows(t, check.Must(Read(dir, 40*time.Millisecond))), want[2:])
	check.Contains(t, output(t, check.Must(Read(dir, time.Hour)).Text), "The timeline is empty")
}

func TestALongJobFillsTheTimelineAndNotTheMemory(t *testing.T) {
	const trips = 110_000
	dir := play(t, t.TempDir(), 1, 2, 3*trips, func(s *script) {
		for i := range int64(trips) {
			if s.rank == 0 {
				s.send(3*i, 3*i, 1, 8)
			} else {
				s.recv(3*i, 3*i+1, 0, 8)
			}
			s.collective(3*i+1, 3*i+2, uint64(i), 2)
		}
	})
	r := check.Must(Read(dir, 0))
	check.Contains(t, output(t, r.Text), "The timeline is full at 250 s. For the next part, use -from 4m10", "220000")
	if n := len(r.timeline.calls) + 2*len(r.timeline.messages); n > maxSlices+10 || len(r.queues)+len(r.meetings) > 0 {
		t.Errorf("there are %d slices, %d queues and %d meetings", n, len(r.queues), len(r.meetings))
	}
}

// grid is a halo exchange on 25 by 40 ranks, of which rank 613 is slow.
func grid(s *script) {
	for step := range int64(10) {
		start := 100*step + 40 + int64(s.rank*7%13)
		if s.rank == 613 {
			start = 100*step + 90
		}
		for _, d := range []int{-40, -1, 1, 40} {
			if peer := s.rank + d; peer >= 0 && peer < 1000 {
				s.send(start, start, peer, int64(4096*d*d))
			}
		}
		s.collective(start+1, 100*step+95, uint64(step), 1000)
	}
}

func TestAThousandRanksFitTheTerminalAndThePage(t *testing.T) {
	r := check.Must(Read(play(t, t.TempDir(), 1, 1000, 1000, grid), 0))
	text, page := output(t, r.Text), output(t, r.Page)
	check.Contains(t, text, "1000 ranks on 32 hosts", "waited most for rank 613", "Rank 613 computed longest", "(984 more are in the page)")
	check.Contains(t, page, "rank 613, computing: 960 ms", "ranks 0-9 to ranks 40-49: 625 MiB")
	if lines := strings.Count(text, "\n"); lines > 50 || len(page) > 2<<20 {
		t.Errorf("the text has %d lines, and the page %d bytes", lines, len(page))
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "</title></svg><script>alert(1)</script>\"'\x1b[2J\n\t\xff"
	dir := filepath.Join(t.TempDir(), "<img src=x>")
	check.OK(t, os.Mkdir(dir, 0o777))
	w := check.Must(trace.Create(filepath.Join(dir, trace.FileName(0)), trace.Rank{Size: 1, Host: name}))
	w.Enter(1, 1, &place.Site{Call: name, Function: name, File: name})
	check.OK(t, w.Close())
	r := check.Must(Read(dir, 0))
	text, page := output(t, r.Text), output(t, r.Page)
	check.Contains(t, text, "<script>alert(1)</script>\"'�[2J���")
	check.Contains(t, page, "&lt;script&gt;alert(1)", "&lt;img src=x&gt;")
	for _, markup := range []string{"<script", "<img", "\x1b", "\"'", "http:", "https:", "href", "ZgotmplZ"} {
		check.Equal(t, "the page has "+markup, strings.Contains(page, markup), false)
	}
	check.Equal(t, "the text has an escape", strings.Contains(text, "\x1b"), false)
	check.Equal(t, "the timeline is JSON", json.Valid([]byte(output(t, r.Timeline))), true)
}

func TestWhatATraceLacksIsStated(t *testing.T) {
	dir := play(t, t.TempDir(), 2, 6, 0, func(s *script) {
		s.collective(int64(s.rank), 10, 1, 6)
		if s.rank < 2 {
			s.enter("Recv", 20)
			s.Alive(s.clock + 70*ms)
		}
	})
	earlier := play(t, t.TempDir(), 1, 8, 100, func(*script) {})
	for _, rank := range []int{2, 6, 7} {
		check.OK(t, os.Rename(filepath.Join(earlier, trace.FileName(rank)), filepath.Join(dir, trace.FileName(rank))))
	}
	check.OK(t, os.Remove(filepath.Join(dir, trace.FileName(5))), os.Mkdir(filepath.Join(dir, "child.9"), 0o777))
	r := check.Must(Read(dir, 0))
	check.Equal(t, "notes", r.notes, []string{
		dir + "/child.9 is for another job that ran at the same time, and needs a report of its own.",
		"Left out, because an earlier job wrote them: the files of ranks 2, 6-7.",
		"There is no trace of ranks 2, 5. The figures cover the other 4 of 6.",
		"Ranks 0-1 ended without Finalize, in Recv at app/main.go:7.",
		"Ranks 3-4 ended without Finalize.",
	})
	check.Equal(t, "in communication", figures(r, func(k *rank) int64 { return k.inside }), []int64{60, 59, 7, 6})
	check.Contains(t, output(t, r.Page), r.notes...)
}

func TestABadDirectoryGetsAClearError(t *testing.T) {
	for want, spoil := range map[string]func(path string) error{
		"has no trace":             os.Remove,
		"is truncated":             func(path string) error { return os.Truncate(path, check.Must(os.Stat(path)).Size()-1) },
		"is not a trace of Weft's": func(path string) error { return os.WriteFile(path, []byte("{}"), 0o666) },
		"use a newer weft":         func(path string) error { return os.WriteFile(path, []byte("WEFTTRC\n\x02\x00\x00\x00"), 0o666) },
		"is the trace of rank 0":   func(path string) error { return os.Rename(path, strings.Replace(path, "rank.0", "rank.1", 1)) },
		"no such file":             func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"does not match its checksum": func(path string) error {
			data := check.Must(os.ReadFile(path))
			data[len(data)-1]++
			return os.WriteFile(path, data, 0o666)
		},
	} {
		dir := play(t, t.TempDir(), 1, 1, 100, func(s *script) { s.send(1, 2, 0, 8) })
		check.OK(t, spoil(filepath.Join(dir, trace.FileName(0))))
		check.Contains(t, fmt.Sprint(check.Err(Read(dir, 0))), dir, want)
	}
}
