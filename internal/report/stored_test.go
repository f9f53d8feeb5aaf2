package report

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/trace"
)

// The traces in testdata are of real jobs on two hosts. Every release must read the same from them, so they are never
// recorded again. One has every kind of record and three clocks, and the other was killed.
func TestVersion1IsReadWhole(t *testing.T) {
	for name, want := range map[string]struct {
		events  map[trace.Kind]int
		sum     uint32 // of all that is in the files
		arrows  int
		phrases []string
	}{
		"whole": {map[trace.Kind]int{3: 62, 4: 26, 5: 36, 6: 8, 7: 3, 8: 5, 9: 12, 10: 3, 11: 1, 12: 3}, 2022186681, 5, []string{
			"3 ranks on 2 hosts, with clocks aligned to within 26.5 µs, for 611 ms", "Rank 2 computed longest", "waited most for rank 2",
			"mpi.Ssend at tests/trace_test.go:45", "8.00 MiB  north",
		}},
		"killed": {map[trace.Kind]int{3: 763, 4: 759, 5: 2, 6: 190, 8: 189}, 2385087139, 189, []string{
			"Ranks 0-1 ended without Finalize, in mpi.SendrecvView at heat/main.go:140.",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := check.Must(Read("testdata/version1/"+name, 0))
			events, sum := map[trace.Kind]int{}, crc32.NewIEEE()
			add := func(values ...any) { check.Must(fmt.Fprintln(sum, values...)) }
			for _, k := range r.ranks {
				f, e := k.file, k.file.Reader()
				add(f.Rank.Rank, f.Size, f.Job, f.Born, f.Host, f.Start(), f.Alive(), f.Ending)
				for e.Next() {
					events[e.Kind]++
					add(e.Kind, e.Time, e.Goroutine, e.Call, e.Site, e.Context, e.Peer, e.Tag, e.Bytes, e.Number, e.Ranks)
				}
				for _, s := range e.Sites {
					add(s.Call, s.Function, s.File, s.Line)
				}
				check.OK(t, e.Err)
			}
			check.Equal(t, "events", events, want.events)
			check.Equal(t, "checksum", sum.Sum32(), want.sum)
			check.Equal(t, "arrows", len(arrows(t, r)), want.arrows)
			check.Contains(t, output(t, r.Text), want.phrases...)
			check.Equal(t, "the page is whole", strings.HasSuffix(output(t, r.Page), "</html>\n"), true)
		})
	}
}
