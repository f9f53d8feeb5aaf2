package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// shownRows is how many rows of a table the terminal gets.
const shownRows = 16

// table is shown both in the terminal and in the page. Its last column is a name, and the others are numbers.
type table struct {
	Head []string
	Rows []row
}

type row struct {
	Cells        []string
	Hint         string
	Whole, First float64 // of the row's bar in the page, and of its first part, in percent
}

// summary is the job in a few figures.
type summary struct {
	Job, Length, Communication, Waiting, Imbalance string
	Busiest, Culprit                               string // sentences
}

func (r *Report) summary() summary {
	var total, inside, waited, caused int64
	for _, k := range r.ranks {
		total, inside, waited, caused = total+k.end-k.start, inside+k.inside, waited+min(k.waited, k.inside), caused+k.caused
	}
	busiest, mean := r.ranksBy((*rank).computing)[0], (total-inside)/int64(len(r.ranks))
	s := summary{
		Job: plural(r.size, "rank") + " on " + plural(r.hosts(), "host"), Length: duration(r.length),
		Communication: percent(inside, total), Waiting: percent(waited, total), Imbalance: percent(busiest.computing()-mean, busiest.computing()),
		Busiest: fmt.Sprintf("Rank %d computed longest, for %s. The mean is %s.", busiest.number, duration(busiest.computing()), duration(mean)),
		Culprit: "No rank is known to have waited for another.",
	}
	if r.clockError > 0 {
		s.Job += ", with clocks aligned to within " + duration(r.clockError)
	}
	if k := r.ranksBy(func(k *rank) int64 { return k.caused })[0]; k.caused > 0 {
		s.Culprit = fmt.Sprintf("The others waited most for rank %d: %s, which is %s of all waiting.", k.number, duration(k.caused), percent(k.caused, caused))
	}
	return s
}

// ranksBy sorts the ranks by a figure, the greatest first.
func (r *Report) ranksBy(figure func(*rank) int64) []*rank {
	return slices.SortedStableFunc(slices.Values(r.ranks), func(a, b *rank) int { return cmp.Compare(figure(b), figure(a)) })
}

func (r *Report) siteTable() table {
	t := table{Head: []string{"time", "share", "waiting", "calls", "sent", "most", "call"}}
	sites := slices.DeleteFunc(slices.Collect(maps.Values(r.sites)), func(s *site) bool { return s.calls == 0 })
	slices.SortFunc(sites, func(a, b *site) int { return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(a.name(), b.name())) })
	var total int64
	for _, s := range sites {
		total += s.time
	}
	for _, s := range sites {
		t.Rows = append(t.Rows, row{
			Cells: []string{
				duration(s.time), percent(s.time, total), duration(s.waited), fmt.Sprint(s.calls), size(s.bytes),
				fmt.Sprintf("%s on rank %d", duration(s.most.time), s.most.rank.number), s.name(),
			},
			Hint: fmt.Sprintf("%s, %s:%d", s.Function, s.File, s.Line), Whole: 100 * ratio(s.time, sites[0].time), First: 100 * ratio(s.waited, s.time),
		})
	}
	return t
}

// rankTable has the ranks in order if the terminal shows all, and otherwise begins with those that computed longest.
func (r *Report) rankTable() table {
	t, ranks := table{Head: []string{"rank", "computing", "communication", "share", "waiting", "sent", "host"}}, r.ranks
	if len(ranks) > shownRows {
		ranks = r.ranksBy((*rank).computing)
	}
	for _, k := range ranks {
		t.Rows = append(t.Rows, row{Cells: []string{
			fmt.Sprint(k.number), duration(k.computing()), duration(k.inside), percent(k.inside, k.end-k.start), duration(k.waited), size(k.sent),
			clean(k.file.Host),
		}})
	}
	return t
}

func (r *Report) culpritTable() table {
	t, ranks := table{Head: []string{"rank", "others waited", "share", "host"}}, r.ranksBy(func(k *rank) int64 { return k.caused })
	var total int64
	for _, k := range ranks {
		total += k.caused
	}
	for _, k := range ranks[:min(len(ranks), 5)] {
		if k.caused > 0 {
			t.Rows = append(t.Rows, row{Cells: []string{fmt.Sprint(k.number), duration(k.caused), percent(k.caused, total), clean(k.file.Host)}})
		}
	}
	return t
}

// Text writes the report for a terminal.
func (r *Report) Text(to io.Writer) error {
	var b bytes.Buffer
	s := r.summary()
	fmt.Fprintf(&b, "%s, for %s.\n", s.Job, s.Length)
	for _, note := range r.notes {
		fmt.Fprintln(&b, note)
	}
	fmt.Fprintf(&b, "\nCommunication took %s of the ranks' time, and waiting for a late rank %s.\nThe imbalance is %s. %s\n%s\n",
		s.Communication, s.Waiting, s.Imbalance, s.Busiest, s.Culprit)
	r.siteTable().text(&b, "Time in communication by call site, summed over the ranks", 0)
	r.rankTable().text(&b, "Time by rank", shownRows/2)
	r.culpritTable().text(&b, "The ranks that others waited for", 0)
	_, err := b.WriteTo(to)
	return err
}

// text writes at most shownRows, of which so many are the table's last.
func (t table) text(b *bytes.Buffer, title string, last int) {
	if len(t.Rows) == 0 {
		return
	}
	fmt.Fprintf(b, "\n%s:\n", title)
	w := tabwriter.NewWriter(b, 0, 0, 2, ' ', tabwriter.AlignRight)
	rows := t.Rows
	if more := len(rows) - shownRows; more > 0 {
		gap := make([]string, len(t.Head))
		gap[len(gap)-1] = fmt.Sprintf("(%d more are in the page)", more)
		rows = slices.Concat(rows[:shownRows-last], []row{{Cells: gap}}, rows[len(rows)-last:])
	}
	for _, row := range append([]row{{Cells: t.Head}}, rows...) {
		n := len(row.Cells) - 1
		_, _ = fmt.Fprintf(w, "%s\t  %s\n", strings.Join(row.Cells[:n], "\t"), row.Cells[n])
	}
	_ = w.Flush() // a buffer takes every write
}

func ratio(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func percent(part, whole int64) string { return fmt.Sprintf("%.1f%%", 100*ratio(part, whole)) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func duration(ns int64) string { return scaled(ns, 1000, "ns", "µs", "ms", "s") }

func size(bytes int64) string { return scaled(bytes, 1024, "B", "KiB", "MiB", "GiB", "TiB") }

// scaled gives about three digits.
func scaled(n int64, step float64, units ...string) string {
	x, unit := float64(n), 0
	for ; x >= step-0.5 && unit < len(units)-1; unit++ {
		x /= step
	}
	switch {
	case n == 0:
		return "0"
	case unit == 0 || x >= 99.95:
		return fmt.Sprintf("%.0f %s", x, units[unit])
	case x >= 9.995:
		return fmt.Sprintf("%.1f %s", x, units[unit])
	}
	return fmt.Sprintf("%.2f %s", x, units[unit])
}
