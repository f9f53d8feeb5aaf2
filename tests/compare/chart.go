package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// chart is lines on two logarithmic axes.
type chart struct {
	xTitle, yTitle string
	xs             []int
	lines          []line
}

// line has a value for each of the first xs.
type line struct {
	label string
	ys    []float64
}

// strokes differ to the colour-blind too. The last is for a limit.
var strokes = []string{`"#0072b2"`, `"#e69f00"`, `"#009e73" stroke-dasharray="7 3"`, `"#777" stroke-dasharray="2 3"`}

func tick(x int) string {
	switch {
	case x%(1<<20) == 0:
		return fmt.Sprint(x>>20, "M")
	case x%(1<<10) == 0:
		return fmt.Sprint(x>>10, "K")
	}
	return fmt.Sprint(x)
}

func (c chart) svg() string {
	const left, right, top, bottom = 70, 530, 20, 290
	low, high := math.Inf(1), math.Inf(-1)
	for _, l := range c.lines {
		low, high = min(low, math.Floor(math.Log10(slices.Min(l.ys)))), max(high, math.Floor(math.Log10(slices.Max(l.ys)))+1)
	}
	xAt := func(x int) float64 {
		return left + (right-left)*math.Log(float64(x)/float64(c.xs[0]))/math.Log(float64(c.xs[len(c.xs)-1])/float64(c.xs[0]))
	}
	yAt := func(power float64) float64 { return bottom - (bottom-top)*(power-low)/(high-low) }

	var b strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	text := func(x, y float64, attributes, s string) {
		add(`<text x="%.0f" y="%.0f" %s>%s</text>`, x, y, attributes, html.EscapeString(s))
	}
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 340" width="720" font-family="sans-serif" font-size="13">`)
	add(`<rect width="720" height="340" fill="white"/>`)
	for power := low; power <= high; power++ {
		add(`<path d="M%d %.0fH%d" stroke="#ddd"/>`, left, yAt(power), right)
		text(left-6, yAt(power)+4, `text-anchor="end"`, fmt.Sprint(math.Pow10(int(power))))
	}
	for _, x := range c.xs {
		text(xAt(x), bottom+18, `text-anchor="middle"`, tick(x))
	}
	text((left+right)/2, bottom+40, `text-anchor="middle"`, c.xTitle)
	text(-(top+bottom)/2, 16, `text-anchor="middle" transform="rotate(-90)"`, c.yTitle)
	for i, l := range c.lines {
		var points []string
		for j, y := range l.ys {
			points = append(points, fmt.Sprintf("%.0f,%.0f", xAt(c.xs[j]), yAt(math.Log10(y))))
		}
		key := float64(top + 10 + 22*i)
		add(`<path d="M%s M%d %.0fh28" fill="none" stroke-width="2" stroke=%s/>`, strings.Join(points, " "), right+16, key, strokes[i])
		text(right+50, key+4, "", l.label)
	}
	add("</svg>")
	return b.String()
}
