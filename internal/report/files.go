package report

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weft-hpc/weft/internal/trace"
)

// open returns the files of the latest job in dir, by rank.
func (r *Report) open(dir string) ([]*trace.File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the directory of a trace: %w", err)
	}
	var files []*trace.File
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() && strings.HasPrefix(name, "child.") {
			r.note("%s is for another job that ran at the same time, and needs a report of its own.", clean(filepath.Join(dir, name)))
		}
		if !trace.FilePattern.MatchString(name) {
			continue
		}
		f, err := trace.Open(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if name != trace.FileName(f.Rank.Rank) {
			return nil, fmt.Errorf("%s has been renamed: it is the trace of rank %d", f.Path, f.Rank.Rank)
		}
		files = append(files, f)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no trace: a job that runs with WEFT_TRACE=DIR leaves files such as DIR/%s", dir, trace.FileName(0))
	}
	slices.SortFunc(files, func(a, b *trace.File) int { return a.Rank.Rank - b.Rank.Rank })

	latest := slices.MaxFunc(files, func(a, b *trace.File) int { return cmp.Compare(a.Born, b.Born) })
	var earlier []int
	files = slices.DeleteFunc(files, func(f *trace.File) bool {
		// Ranks that have agreed on no number for their job are told apart by the wall clock.
		other := f.Job != latest.Job || f.Size != latest.Size || f.Job == 0 && f != latest && f.Alive()+int64(time.Second) < latest.Born
		if other {
			earlier = append(earlier, f.Rank.Rank)
		}
		return other
	})
	if earlier != nil {
		r.note("Left out, because an earlier job wrote them: the files of %s.", listRanks(runsOf(earlier)))
	}

	var missing []run
	next := 0
	for _, f := range append(slices.Clip(files), &trace.File{Rank: trace.Rank{Rank: latest.Size}}) {
		if f.Rank.Rank > next {
			missing = append(missing, run{next, f.Rank.Rank - 1})
		}
		next = f.Rank.Rank + 1
	}
	if r.size = latest.Size; missing != nil {
		r.note("There is no trace of %s. The figures cover the other %d of %d.", listRanks(missing), len(files), r.size)
	}
	return files, nil
}

// noteEndings says which traces stop short, and where.
func (r *Report) noteEndings() {
	var texts []string
	ranks := map[string][]int{}
	for _, k := range r.ranks {
		text := map[trace.Ending]string{
			trace.Unfinished: "ended without Finalize",
			trace.TooLong:    fmt.Sprintf("stopped recording at the limit of %d MiB", trace.MaxSize>>20),
			trace.Unwritten:  "stopped recording because the file could not be written",
		}[k.file.Ending]
		if text == "" {
			continue
		}
		if k.file.Ending == trace.Unfinished && trace.InUse(k.file.Path) {
			text = "had not ended when the trace was read"
		}
		if k.endedIn != nil {
			text += ", in " + k.endedIn.name()
		}
		if ranks[text] == nil {
			texts = append(texts, text)
		}
		ranks[text] = append(ranks[text], k.number)
	}
	for _, text := range texts[:min(len(texts), shownRows)] {
		r.note("R%s %s.", listRanks(runsOf(ranks[text]))[1:], text)
	}
	if len(texts) > shownRows {
		r.note("Other ranks' traces stop short in %d more places.", len(texts)-shownRows)
	}
}

func (r *Report) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// run is the ranks from first to last.
type run struct{ first, last int }

func runsOf(sorted []int) (runs []run) {
	for _, rank := range sorted {
		if n := len(runs); n > 0 && runs[n-1].last == rank-1 {
			runs[n-1].last = rank
		} else {
			runs = append(runs, run{rank, rank})
		}
	}
	return runs
}

// listRanks returns a text such as "ranks 0-3, 7".
func listRanks(runs []run) string {
	var words []string
	for _, r := range runs[:min(len(runs), shownRows)] {
		if r.first == r.last {
			words = append(words, strconv.Itoa(r.first))
		} else {
			words = append(words, fmt.Sprint(r.first, "-", r.last))
		}
	}
	switch {
	case len(runs) > shownRows:
		return "ranks " + strings.Join(words, ", ") + " and more"
	case len(runs) == 1 && runs[0].first == runs[0].last:
		return "rank " + words[0]
	}
	return "ranks " + strings.Join(words, ", ")
}

// clean replaces what a terminal would take for a command, and what is not UTF-8.
func clean(name string) string {
	return strings.Map(func(c rune) rune {
		if !unicode.IsGraphic(c) {
			return unicode.ReplacementChar
		}
		return c
	}, name)
}
