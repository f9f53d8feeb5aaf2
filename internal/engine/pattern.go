package engine

import "github.com/weft-hpc/weft/internal/native"

// pattern is a source and a tag, either of which may be native.Any.
type pattern struct{ source, tag int }

var anything = pattern{native.Any, native.Any}

func envelopeOf(o native.Outcome) pattern { return pattern{int(o.Source), int(o.Tag)} }

func (r *Request) pattern() pattern { return pattern{r.peer, r.tag} }

// fits returns the patterns that fit a message.
func (p pattern) fits() [4]pattern {
	return [4]pattern{p, {native.Any, p.tag}, {p.source, native.Any}, anything}
}

// overlaps reports whether one message could fit both patterns.
func (p pattern) overlaps(q pattern) bool {
	meet := func(a, b int) bool { return a == b || a == native.Any || b == native.Any }
	return meet(p.source, q.source) && meet(p.tag, q.tag)
}
