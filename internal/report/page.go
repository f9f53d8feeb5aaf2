package report

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"math"
	"slices"
	"time"
)

//go:embed page.html
var pageSource string

// The plots' sizes are in pixels. Where a job has more ranks than a plot has places, neighbours share one.
const (
	plotWidth   = 1000
	matrixWidth = 560
	maxCells    = 100 // along an edge of the matrix
	maxStripes  = 50  // in the plot over time
)

// plot is an SVG picture.
type plot struct {
	Width, Height  float64
	XTitle, YTitle string
	X, Y           []tick
	Boxes          []box
	Low, High      string // what the ends of the colour scale stand for, if it has one
}

type tick struct {
	At   float64
	Text string
}

type box struct {
	X, Y, W, H  float32
	Fill        string
	Hint, Label string
	Dark        bool
}

func (p *plot) add(x, y, w, h float64, b box) {
	round := func(v float64) float32 { return float32(math.Round(v*100) / 100) }
	b.X, b.Y, b.W, b.H = round(x), round(y), round(w), round(h)
	p.Boxes = append(p.Boxes, b)
}

// The colours, which the page's style has too.
const (
	computingFill = "#b9c6d3"
	waitingFill   = "#e2711d"
	movingFill    = "#2b6cb0"
)

// Page writes the report as one HTML page, which has no script and loads nothing.
func (r *Report) Page(to io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{"shade": shade}).Parse(pageSource)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(to)
	err = page.Execute(w, map[string]any{
		"Dir": r.dir, "Date": time.Unix(0, r.start).UTC().Format("2 January 2006, 15:04 MST"), "Notes": r.notes, "Summary": r.summary(),
		"Sites": r.siteTable(), "Ranks": r.rankTable(), "Culprits": r.culpritTable(), "Pairs": r.pairTable(),
		"ByRank": r.columns(220, "that computed longest", (*rank).computing, func(k *rank) []part {
			waited := min(k.waited, k.inside)
			return []part{{"computing", computingFill, k.computing()}, {"waiting", waitingFill, waited}, {"other communication", movingFill, k.inside - waited}}
		}),
		"Caused": r.columns(120, "that others waited for longest", func(k *rank) int64 { return k.caused }, func(k *rank) []part {
			return []part{{"others waited for", waitingFill, k.caused}}
		}),
		"OverTime": r.overTime(), "Matrix": r.matrix(),
	})
	return cmp.Or(err, w.Flush())
}

// groups returns how many ranks share a place if there may be so many places, and how many places that takes.
func (r *Report) groups(most int) (each, places int) {
	each = (r.size + most - 1) / most
	return each, (r.size + each - 1) / each
}

func (r *Report) groupName(place, each int) string {
	return listRanks([]run{{place * each, min(r.size, (place+1)*each) - 1}})
}

// rankTicks labels an axis on which a rank takes so many pixels.
func (r *Report) rankTicks(pixels, apart float64) (ticks []tick) {
	for rank := 0; rank < r.size; rank += int(roundUp(apart / pixels)) {
		ticks = append(ticks, tick{(float64(rank) + 0.5) * pixels, fmt.Sprint(rank)})
	}
	return ticks
}

// timeTicks labels an axis for the times up to most.
func timeTicks(most int64, count float64, at func(fraction float64) float64) (ticks []tick) {
	for t := int64(0); t <= most; t += roundUp(float64(most) / count) {
		ticks = append(ticks, tick{at(ratio(t, most)), duration(t)})
	}
	return ticks
}

// roundUp returns the first of 1, 2, 5, 10, 20 and so on that is at least x.
func roundUp(x float64) int64 {
	for ten := int64(1); ; ten *= 10 {
		for _, n := range [...]int64{ten, 2 * ten, 5 * ten} {
			if float64(n) >= x {
				return n
			}
		}
	}
}

type part struct {
	name, fill string
	time       int64
}

// columns plots a stack of times for each rank. Of the ranks that share a column, it shows the one with the greatest figure.
func (r *Report) columns(height float64, which string, figure func(*rank) int64, parts func(*rank) []part) *plot {
	each, places := r.groups(plotWidth / 4)
	shown, most := make([]*rank, places), int64(1)
	for _, k := range r.ranks {
		if s := &shown[k.number/each]; *s == nil || figure(k) > figure(*s) {
			*s = k
		}
		var sum int64
		for _, part := range parts(k) {
			sum += part.time
		}
		most = max(most, sum)
	}
	width, gap := plotWidth/float64(places), 0.0
	if width >= 8 {
		gap = width / 5
	}
	p := &plot{Width: plotWidth, Height: height, XTitle: "rank", X: r.rankTicks(width/float64(each), 40)}
	p.Y = timeTicks(most, height/36, func(f float64) float64 { return height * (1 - f) })
	if each > 1 {
		p.XTitle = fmt.Sprintf("rank (of each %d, the one %s)", each, which)
	}
	for i, k := range shown {
		if k == nil {
			continue
		}
		y := height
		for _, part := range parts(k) {
			h := height * ratio(part.time, most)
			y -= h
			b := box{Fill: part.fill, Hint: fmt.Sprintf("rank %d, %s: %s", k.number, part.name, duration(part.time)), Dark: part.fill != computingFill}
			if width >= 80 && h >= 16 {
				b.Label = duration(part.time)
			}
			p.add(float64(i)*width+gap/2, y, width-gap, h, b)
		}
	}
	return p
}

// shade returns a colour from pale to deep blue, for a number from 0 to 1.
func shade(x float64) string {
	return fmt.Sprintf("#%02x%02x%02x", int(226-214*x), int(237-185*x), int(248-128*x))
}

func (r *Report) overTime() *plot {
	each, places := r.groups(maxStripes)
	height, width := min(24, 250/float64(places)), float64(plotWidth)/moments
	p := &plot{
		Width: plotWidth, Height: height * float64(places), XTitle: "time", YTitle: "rank", Y: r.rankTicks(height/float64(each), 20),
		X:   timeTicks(r.moment()*moments, 10, func(f float64) float64 { return plotWidth * f }),
		Low: "computing", High: "in communication",
	}
	inside, traced := make([][moments]int64, places), make([][moments]int64, places)
	for _, k := range r.ranks {
		for i, t := range k.during {
			inside[k.number/each][i] += t
			traced[k.number/each][i] += max(0, min(k.end, int64(i+1)*r.moment())-max(k.start, int64(i)*r.moment()))
		}
	}
	for place := range inside {
		for i, t := range inside[place] {
			if whole := traced[place][i]; whole > 0 {
				p.add(float64(i)*width, float64(place)*height, width, height, box{Fill: shade(ratio(t, whole)), Hint: r.groupName(place, each) + ": " + percent(t, whole)})
			}
		}
	}
	return p
}

// matrix returns nil if nothing was sent. Its colours are logarithmic, and span at least a factor of 16.
func (r *Report) matrix() *plot {
	each, places := r.groups(maxCells)
	cells, least, most := make([]traffic, places*places), int64(math.MaxInt64), int64(1)
	for p, t := range r.traffic {
		cell := &cells[p.from/each*places+p.to/each]
		cell.bytes, cell.count = cell.bytes+t.bytes, cell.count+t.count
	}
	for _, cell := range cells {
		if cell.count > 0 {
			least, most = min(least, cell.bytes), max(most, cell.bytes)
		}
	}
	least = max(1, min(least, most/16))
	edge := min(matrixWidth, 72*float64(places))
	width, gap := edge/float64(places), 0.0
	if width >= 16 {
		gap = 1
	}
	p := &plot{Width: edge, Height: edge, XTitle: "to rank", YTitle: "from rank", Low: size(least), High: size(most)}
	if p.X = r.rankTicks(width/float64(each), 32); each > 1 {
		p.XTitle = fmt.Sprintf("to rank (a cell is the sum for %d by %[1]d ranks)", each)
	}
	p.Y = p.X
	for i, cell := range cells {
		if cell.count == 0 {
			continue
		}
		from, to, depth := i/places, i%places, math.Log(max(1, ratio(cell.bytes, least)))/math.Log(max(2, ratio(most, least)))
		b := box{Fill: shade(depth), Dark: depth > 0.5, Hint: fmt.Sprintf("%s to %s: %s", r.groupName(from, each), r.groupName(to, each), size(cell.bytes))}
		if width >= 60 {
			b.Label = size(cell.bytes)
		}
		p.add(float64(to)*width+gap, float64(from)*width+gap, width-2*gap, width-2*gap, b)
	}
	if len(p.Boxes) == 0 {
		return nil
	}
	return p
}

// pairTable lists the pairs of ranks between which most was sent.
func (r *Report) pairTable() table {
	t := table{Head: []string{"sent", "transfers", "ranks"}}
	pairs := slices.SortedFunc(maps.Keys(r.traffic), func(a, b pair) int {
		return cmp.Or(cmp.Compare(r.traffic[b].bytes, r.traffic[a].bytes), a.from-b.from, a.to-b.to)
	})
	for _, p := range pairs[:min(len(pairs), shownRows)] {
		t.Rows = append(t.Rows, row{Cells: []string{size(r.traffic[p].bytes), fmt.Sprint(r.traffic[p].count), fmt.Sprint(p.from, " → ", p.to)}})
	}
	return t
}
