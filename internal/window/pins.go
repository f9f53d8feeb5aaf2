package window

import (
	"runtime"

	"github.com/weft-hpc/weft/internal/libmpi"
	"github.com/weft-hpc/weft/internal/race"
)

// perPinner is how many objects a runtime.Pinner holds without allocating, with one to spare.
const perPinner = 4

// maxLent is how many accesses without a request are shown to the race detector, for each target between two completions.
// Each costs it as much as a goroutine does.
const maxLent = 256

// pins keeps any number of buffers in place, and allocates nothing once it has grown.
type pins struct {
	loans   race.Loan // of the buffers, whether or not they are pinned
	lent    int
	pinners []runtime.Pinner
	count   int
	last    *byte
}

func (p *pins) add(b []byte) {
	if len(b) == 0 || &b[0] == p.last {
		return
	}
	if p.count == len(p.pinners)*perPinner {
		p.pinners = append(p.pinners, runtime.Pinner{})
	}
	libmpi.Pin(&p.pinners[p.count/perPinner], b)
	p.count++
	p.last = &b[0]
}

func (p *pins) release() {
	for i := 0; i*perPinner < p.count; i++ {
		p.pinners[i].Unpin()
	}
	p.loans.Return()
	p.count, p.last, p.loans, p.lent = 0, nil, race.Loan{}, 0
}
