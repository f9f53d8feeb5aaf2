package mpi_test

// This file models messages between views.

import (
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// playMessages sends a few messages. They have only two tags, so most are matched by their order.
func (e element[T]) playMessages(s *step) {
	x := e.in(s)
	blocking := s.own.IntN(4) == 0 // such a rank starts all of its receives first
	var names []string
	var sends, receives []func()
	for i := range 1 + s.shared.IntN(6) {
		from, to, tag := oneOf(s.shared, s.groups[0]...), oneOf(s.shared, s.everyone()...), s.shared.IntN(2)
		if s.inter() {
			if to = oneOf(s.shared, s.groups[1]...); coin(s.shared) {
				from, to = to, from
			}
		}
		out, in := viewIn(s.shared, repeating), viewIn(s.shared, shuffled)
		for len(out.picked) > len(in.picked) {
			out, in = viewIn(s.shared, repeating), viewIn(s.shared, shuffled)
		}
		names = append(names, fmt.Sprintf("(%d: %s to %d: %s)", from, out.name, to, in.name))
		data := x.data(out.length, from, i)
		if from == s.self {
			sends = append(sends, func() { x.send(x.source(data), out, slices.Index(s.peers(), to), tag, blocking) })
		}
		if to == s.self {
			sent := mapped(out.picked, func(at int) T { return data[at] })
			receives = append(receives, func() { x.receive(sent, in, slices.Index(s.peers(), from), tag) })
		}
	}
	s.begin("%s", x.describe("messages", names))
	for len(sends)+len(receives) > 0 {
		next := &sends
		if len(receives) > 0 && (blocking || len(sends) == 0 || coin(s.own)) {
			next = &receives
		}
		(*next)[0]()
		*next = (*next)[1:]
	}
	s.hasMessages = true
}

func (x typedStep[T]) send(buf []T, v modelView, dest, tag int, blocking bool) {
	switch {
	case blocking:
		x.ok(mpi.SendView(x.c, buf, v.view, dest, tag))
	case coin(x.own):
		x.started(mpi.IsendView(x.c, buf, v.view, dest, tag))
	default:
		p, err := oneOf(x.own, mpi.SendInit[T], mpi.SsendInit[T])(x.c, buf, v.view, dest, tag)
		x.ok(err)
		x.started(p.Start())
	}
}

func (x typedStep[T]) receive(sent []T, v modelView, source, tag int) {
	want := x.junk(v.length)
	for i, value := range sent {
		want[v.picked[i]] = value
	}
	r, err := mpi.IrecvView(x.c, x.target(want), v.view, source, tag)
	x.started(r, err)
	x.checks = append(x.checks, func() {
		status, _, _ := r.Test() // the wait has reported any error
		x.equal("the status", status, mpi.Status{Source: source, Tag: tag, Count: len(sent)})
	})
}
