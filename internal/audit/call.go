package audit

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/internal/site"
)

// This file says when two ranks' calls of a collective conflict, and describes them.

// Call is one rank's call of a collective.
type Call struct {
	Site *site.Site
	Name string // the same for calls that match each other
	Form int    // likewise

	// The rest does not apply to a rank that is idle, as one that passes ProcNull is.
	Idle      bool
	Rooted    bool
	Root      int            // a rank of the world
	GivenRoot int            // as the program has passed it, or negative if that is not a number to show
	Layout    *layout.Layout // nil if it moves no elements
	Bytes     int            // of the block that all ranks must agree on, or negative if there is none
	Counts    []int          // those that all ranks must agree on
	Op        string         // the name of the reduction, if it is one
	Function  string         // that of the program's function for it, if that is known
	Terms     string         // the other arguments that all ranks must agree on, in a call that has no Op

	Blocks  bool    // its blocks may differ in length, and are listed here
	Edges   bool    // they are the edges of a graph instead, and their Bytes count those
	Out, In []Block // what this rank sends and receives
}

// Block is what a collective moves between this rank and another of the world.
type Block struct{ Rank, Bytes int }

// side is the fixed part of a Call in a note. The texts of the site, the type and the operation follow it.
type side struct {
	Type                        uint64
	Bytes                       int64
	Name, Counts, Op, Function  uint32
	Rank, Root, GivenRoot       int32
	ElemSize                    int32
	Idle, Rooted, Blocks, Edges bool
}

func sum(text string) uint32 {
	return crc32.ChecksumIEEE(unsafe.Slice(unsafe.StringData(text), len(text)))
}

func (k *Call) encode(note []byte, rank int) []byte {
	s := side{
		Name: sum(k.Name) + uint32(k.Form), Op: sum(cmp.Or(k.Op, k.Terms)), Bytes: int64(k.Bytes), Rank: int32(rank), Root: int32(k.Root),
		GivenRoot: int32(k.GivenRoot), Idle: k.Idle, Rooted: k.Rooted, Blocks: k.Blocks, Edges: k.Edges,
	}
	for _, count := range k.Counts {
		s.Counts = (s.Counts + uint32(count)) * 0x9e3779b1
	}
	name := ""
	if l := k.Layout; l != nil {
		name, s.ElemSize = l.Name, int32(l.Size)
		switch {
		case k.Bytes == 0:
		case k.Op != "": // bytes are numbers here
			s.Type, s.Function = l.Signature, sum(k.Function)
		default:
			s.Type = typeOf(l)
		}
	}
	return appendText(appendText(appendText(append(note, layout.One(&s)...), k.Site.Text), name), cmp.Or(k.Function, k.Op, k.Terms))
}

// weight says how much a side tells. One that agrees with the most telling side of a set agrees with all of it.
func weight(note []byte) int {
	switch s, _ := layout.Read[side](note); {
	case s.Idle:
		return 0
	case s.Type == 0:
		return 1
	case s.Function == 0:
		return 2
	}
	return 3
}

// conflict describes how two sides differ, or returns "".
func conflict(one, other []byte) string {
	a, _ := layout.Read[side](one)
	b, _ := layout.Read[side](other)
	var what string
	switch {
	case a.Name != b.Name:
		what = "they call different collectives"
	case a.Idle || b.Idle:
		return ""
	case a.Root != b.Root:
		what = "the roots differ"
	case !a.Blocks && typesDiffer(a.Type, b.Type):
		what = "the element types differ"
	case a.Op != b.Op && a.ElemSize == 0:
		what = "the arguments differ"
	case a.Op != b.Op || typesDiffer(uint64(a.Function), uint64(b.Function)):
		what = "the operations differ"
	case a.Bytes != b.Bytes:
		what = "the lengths differ"
	case a.Counts != b.Counts:
		what = "the counts differ"
	default:
		return ""
	}
	if a.Rank > b.Rank {
		a, b, one, other = b, a, other, one
	}
	return fmt.Sprintf("%s:\n\trank %d: %s\n\trank %d: %s", what, a.Rank, describe(one), b.Rank, describe(other))
}

// blockConflict is conflict for a block, whose length the sender has put in its side.
func blockConflict(sender, receiver []byte, expected int) string {
	a, _ := layout.Read[side](sender)
	b, _ := layout.Read[side](receiver)
	var what string
	switch {
	case a.Bytes > 0 && typesDiffer(a.Type, b.Type):
		what = "element types"
	case a.Bytes != int64(expected):
		what = "lengths"
	default:
		return ""
	}
	from, sent, _ := texts(sender)
	to, received, _ := texts(receiver)
	if a.Edges {
		return fmt.Sprintf("the ends of an edge differ:\n\trank %d: %s, has rank %d as a destination %s\n\trank %[3]d: %[5]s, has rank %[1]d as a source %[6]s",
			a.Rank, from, b.Rank, times(int(a.Bytes)), to, times(expected))
	}
	return fmt.Sprintf("the %s of a block differ:\n\trank %d: %s, sends %s to rank %d\n\trank %[5]d: %s, expects %s from rank %[2]d",
		what, a.Rank, from, elements(int(a.Bytes), int(a.ElemSize), sent), b.Rank, to, elements(expected, int(b.ElemSize), received))
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprint(n, " times")
}

func texts(note []byte) (at, typ, op string) {
	at, rest := cutText(note[unsafe.Sizeof(side{}):])
	typ, rest = cutText(rest)
	op, _ = cutText(rest)
	return at, typ, op
}

// describe returns a side's call, as in "mpi.Reduce at main.go:12, with 4 × int, Sum, root 0".
func describe(note []byte) string {
	s, _ := layout.Read[side](note)
	text, typ, op := texts(note)
	switch {
	case s.Idle:
		return text + ", with root ProcNull"
	case typ != "" && s.Bytes >= 0:
		text += ", with " + elements(int(s.Bytes), int(s.ElemSize), typ)
	case typ != "":
		text += ", with " + typ
	}
	if op != "" {
		text += ", " + op
	}
	if s.Rooted && s.GivenRoot >= 0 {
		text += fmt.Sprint(", root ", s.GivenRoot)
	} else if s.Rooted {
		text += ", as the root"
	}
	return text
}
