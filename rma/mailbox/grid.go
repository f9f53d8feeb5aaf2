package mailbox

import "math"

// maxDirect is the most ranks that all send to each other.
const maxDirect = 64

// grid lays the ranks out in rows, of which the last may be short. A rank's peers are those of its row and of its column.
// They are numbered first along the row, with the rank itself, and then down the column.
type grid struct {
	rank, size int
	width      int
	start      int // the first rank of this one's row
	inRow      int // how many that row has
}

func newGrid(rank, size int) grid {
	g := grid{rank: rank, size: size, width: size}
	if size > maxDirect {
		g.width = int(math.Ceil(math.Sqrt(float64(size))))
	}
	g.start = rank - rank%g.width
	g.inRow = min(g.width, size-g.start)
	return g
}

// peers returns the rank of each peer, by its number.
func (g grid) peers() (ranks []int) {
	for rank := g.start; rank < g.start+g.inRow; rank++ {
		ranks = append(ranks, rank)
	}
	for rank := g.rank - g.start; rank < g.size; rank += g.width {
		if rank != g.rank {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// hop returns the number of the peer to which a value for a rank goes, and whether that is the rank itself.
func (g grid) hop(rank int) (peer int, last bool) {
	if at := rank - g.start; uint(at) < uint(g.inRow) {
		return at, true
	}
	row, column := rank/g.width, rank%g.width
	if last = column == g.rank-g.start; !last && column < g.inRow {
		return column, false
	}
	if rank > g.rank { // the column leaves this rank out
		row--
	}
	return g.inRow + row, last // a short row has no such column, so the value goes down this rank's first
}
