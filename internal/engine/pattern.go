package engine

import "github.com/weft-hpc/weft/internal/libmpi"

// pattern is a source and a tag, either of which may be libmpi.Any.
type pattern struct{ source, tag int }

var anything = pattern{libmpi.Any, libmpi.Any}

func envelopeOf(o libmpi.Outcome) pattern { return pattern{int(o.Source), int(o.Tag)} }

func (r *Request) pattern() pattern { return pattern{r.peer, r.tag} }

// fits returns the patterns that fit a message.
func (p pattern) fits() [4]pattern {
	return [4]pattern{p, {libmpi.Any, p.tag}, {p.source, libmpi.Any}, anything}
}

// overlaps reports whether one message could fit both patterns.
func (p pattern) overlaps(q pattern) bool {
	meet := func(a, b int) bool { return a == b || a == libmpi.Any || b == libmpi.Any }
	return meet(p.source, q.source) && meet(p.tag, q.tag)
}
