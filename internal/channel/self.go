package channel

import (
	"sync"

	"github.com/weft-hpc/weft/internal/transport/shm"
)

// selfRoute is a rank's route to itself. Its channels are on Go's heap, where the race detector sees them, and both ends
// share one pipe.
type selfRoute struct {
	*Mesh
	chunks
}

func newSelfRoute(m *Mesh) selfRoute {
	return selfRoute{m, chunks{sync.OnceValue(func() *shm.Pool { return shm.PrivatePool(2 * maxOutside) })}}
}

func (r *selfRoute) open(peer int) (*pipe, error) {
	return newPipe(make([]byte, blockSize), r, peer), nil
}
func (r *selfRoute) announce(p *pipe)             { r.offer(p) }
func (*selfRoute) follow(p *pipe) ([]byte, error) { return p.full, nil }
func (*selfRoute) wake(p *pipe, s side)           { p.signal(s) }

func (*selfRoute) grow(p *pipe, size int, _ urgency) error {
	p.full, p.fullSize = make([]byte, size), uint32(size)
	return nil
}

func (*selfRoute) fail(p *pipe, report []byte) error {
	p.report = report
	return nil
}

func (*selfRoute) failure(p *pipe) ([]byte, error) { return p.report, nil }

func (r *selfRoute) closeSender(p *pipe) {
	p.flags.Or(senderClosed)
	p.signal(receiving)
	r.release(p)
	p.compact()
}

func (r *selfRoute) refuse(p *pipe, flags uint32) {
	p.flags.Or(refused | flags)
	p.signal(sending)
	r.release(p)
}

func (r *selfRoute) release(p *pipe) {
	if p.refs.Add(-1) == 0 {
		r.putUnread(p)
	}
}

func (r *selfRoute) giveBack(p *pipe, g grant) {
	r.pool().Put(g.at)
	p.returned.Add(chunksIn(g.size))
}
