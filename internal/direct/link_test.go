package direct

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/bootstrap/local"
	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
)

// rank owns a link. All ranks of a test share one lock, which the test holds except while it waits for a knock.
type rank struct {
	*Link
	arrived  func(m *Message)
	wanting  bool
	knocking chan struct{}
}

func (r *rank) Arrived(m *Message) { r.arrived(m) }
func (r *rank) Wants() bool        { return r.wanting }

func (r *rank) Knocked() {
	select {
	case r.knocking <- struct{}{}:
	default:
	}
}

type moved func(e Envelope, size int, err error)

func (f moved) Moved(e Envelope, size int, err error) { f(e, size, err) }

func open(t *testing.T, n int) ([]*rank, *sync.Mutex) {
	ranks, lock := make([]*rank, n), new(sync.Mutex)
	lock.Lock()
	check.OK(t, local.Run(make([]int, n), func(g bootstrap.Group) (err error) {
		r := &rank{knocking: make(chan struct{}, 1)}
		r.Link, err = Open(g, lock, r)
		ranks[g.Rank()] = r
		return err
	}))
	t.Cleanup(func() {
		lock.Unlock()
		for _, r := range ranks {
			check.OK(t, r.Close())
		}
	})
	return ranks, lock
}

// randomBuffer returns a buffer of n bytes, with or without gaps, and the function that reads those bytes.
func randomBuffer(random *rand.Rand, n int) (Buffer, func() []byte) {
	b, step := Buffer{Mem: make([]byte, n), ElemSize: 1}, 1
	if n > 1 && random.IntN(4) == 0 {
		b.Mem, b.View, step = make([]byte, 2*n-1), layout.Strided(0, n, 1, 2), 2
	}
	for i := range b.Mem {
		b.Mem[i] = byte(random.Uint32())
	}
	return b, func() (picked []byte) {
		for i := 0; i < len(b.Mem); i += step {
			picked = append(picked, b.Mem[i])
		}
		return picked
	}
}

func TestMessagesArriveInOrderAndWholeHoweverTheRanksTakeTurns(t *testing.T) {
	seeds := 12
	if testing.Short() {
		seeds = 2
	}
	for seed := range check.Seeds(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			const size, messages = 3, 200
			random := rand.New(rand.NewPCG(uint64(seed), 17))
			ranks, _ := open(t, size)
			var sent [size][size][][]byte
			var arrived [size][size]int32
			var unclaimed []func()
			unfinished := 0
			for to, r := range ranks {
				if seed%2 == 1 { // as on a crowded host
					r.ringSize, r.piece, r.short = minRing, minRing/4, minRing/4
				}
				r.arrived = func(m *Message) {
					check.Equal(t, "the number of the message", m.Tag, arrived[m.Source][to])
					arrived[m.Source][to]++
					want := sent[m.Source][to][m.Tag]
					claim := func() {
						into, read := randomBuffer(random, []int{0, len(want) / 3, len(want), len(want), len(want) + 9}[random.IntN(5)])
						expected := read()
						copy(expected, want)
						m.Receive(into, moved(func(_ Envelope, size int, err error) {
							if unfinished--; err != nil || size != len(want) || !bytes.Equal(read(), expected) {
								t.Fatalf("a message of %d bytes has arrived wrong, with %d and the error %v", len(want), size, err)
							}
						}))
					}
					if random.IntN(3) == 0 {
						unclaimed = append(unclaimed, claim)
					} else {
						claim()
					}
				}
				for from := range ranks { // one rank of a pair may be able to reach the other, and not the reverse
					r.Peer(from).reach = []reach{untried, unreachable}[random.IntN(2)]
				}
			}
			for left, steps := messages, 0; left > 0 || unfinished > 0; steps++ {
				from, to := random.IntN(size), random.IntN(size)
				switch action := random.IntN(6); {
				case steps > 1000*messages:
					t.Fatalf("%d operations have not finished", unfinished)
				case action < 2 && left > 0:
					b, read := randomBuffer(random, random.IntN(1+[]int{16, 600, 20_000, 200_000}[random.IntN(4)]))
					e, mode := Envelope{Source: int32(from), Tag: int32(len(sent[from][to]))}, Mode(random.IntN(4))
					sent[from][to], left, unfinished = append(sent[from][to], read()), left-1, unfinished+1
					if p := ranks[from].Peer(to); b.View != nil || mode != 0 || !p.Quick(e, b.Mem) {
						unfinished++
						p.Send(e, b, mode, moved(func(_ Envelope, _ int, err error) {
							check.OK(t, err)
							if unfinished--; mode&Synchronous != 0 && arrived[from][to] <= e.Tag {
								t.Fatal("a synchronous send has ended before its message arrived")
							}
							clear(b.Mem)
						}))
					}
				case action == 2 && len(unclaimed) > 0:
					i := random.IntN(len(unclaimed))
					claim := unclaimed[i]
					unclaimed = slices.Delete(unclaimed, i, i+1)
					claim()
				default:
					check.Must(ranks[from].Advance(action > 3))
				}
			}
			for _, r := range ranks {
				check.Equal(t, "what is unfinished and held", []int{r.Unfinished(), r.Held()}, []int{0, 0})
			}
		})
	}
}

func TestBytesThatCannotBeCopiedBetweenTheRanksComeThroughTheRing(t *testing.T) {
	ranks, _ := open(t, 2)
	want, ended := check.Sequence[uint8](0, 3*maxAttach), 0
	got, done := make([]byte, len(want)), moved(func(Envelope, int, error) { ended++ })
	ranks[1].arrived = func(m *Message) {
		m.source = 8 // which is not mapped
		m.Receive(Buffer{Mem: got}, done)
	}
	ranks[0].Peer(1).Send(Envelope{}, Buffer{Mem: want}, Blocking, done)
	for i := 0; i < 1000 && ended < 2; i++ {
		check.Must(ranks[i%2].Advance(true))
	}
	check.Equal(t, "the ends, and whether the bytes are right", []any{ended, bytes.Equal(got, want)}, []any{2, true})
}

func TestAReceiveLastsUntilItsAnswerHasBeenWritten(t *testing.T) {
	for _, abandon := range []bool{false, true} {
		ranks, _ := open(t, 2)
		received, back := 0, ranks[1].Peer(0)
		check.OK(t, back.Connect())
		for back.Quick(Envelope{}, nil) { // leaves no room for the answer
		}
		ranks[0].arrived = (*Message).Drop
		ranks[1].arrived = func(m *Message) { m.Receive(Buffer{}, moved(func(Envelope, int, error) { received++ })) }
		ranks[0].Peer(1).Send(Envelope{}, Buffer{}, Synchronous, moved(func(Envelope, int, error) {}))
		check.Must(ranks[1].Advance(true))
		check.Equal(t, "receives that have ended while the ring is full", received, 0)
		if abandon {
			ranks[1].Abandon(errors.New("abandoned"))
		}
		check.Must(ranks[0].Advance(true))
		check.Must(ranks[1].Advance(true))
		check.Equal(t, "receives that have ended", received, 1)
	}
}

func TestAProcessWithAnotherTokenIsNotTakenForThePeer(t *testing.T) {
	ranks, _ := open(t, 2)
	p := ranks[0].Peer(1)
	check.OK(t, p.Connect())
	p.outHead.owner.token++
	check.Must(ranks[1].Advance(false))
	check.Equal(t, "reached", ranks[1].Peer(0).reaches(), false)
}

func TestAStalledSenderKnocksAndAbandoningEndsItsSend(t *testing.T) {
	ranks, lock := open(t, 2)
	var result error
	ranks[0].Peer(1).Send(Envelope{}, Buffer{}, Synchronous, moved(func(_ Envelope, _ int, err error) { result = err }))
	for start := time.Now(); len(ranks[1].knocking) == 0; {
		if time.Since(start) > 10*time.Second {
			t.Fatal("nobody has knocked")
		}
		check.Must(ranks[0].Advance(false))
		lock.Unlock()
		time.Sleep(knockAfter)
		lock.Lock()
	}
	cause := errors.New("abandoned")
	ranks[0].Abandon(cause)
	check.Is(t, result, cause)
}
