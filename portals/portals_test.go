package portals_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/layout"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	p "github.com/weft-hpc/weft/portals"
)

// rig is an interface that talks to itself, with a queue for each side.
type rig struct {
	*testing.T
	ni             *p.NI
	target, origin *p.Queue
	portal         *p.Portal
}

// providers are those that the tests run on. Where one is enough, it is the first.
var providers = strings.Fields(cmp.Or(os.Getenv("STANDIN"), os.Getenv("PROVIDER"), "shm tcp"))

const both = p.AllowPut | p.AllowGet | p.NoLinkEvent

func newRig(t *testing.T, opts ...p.Option) rig {
	t.Setenv("WEFT_OFI_PROVIDER", providers[0])
	r := rig{T: t, ni: check.Must(p.Open(opts...))}
	t.Cleanup(func() { check.OK(t, r.ni.Close(), r.ni.Close()) })
	r.target, r.origin = check.Must(r.ni.NewQueue(64)), check.Must(r.ni.NewQueue(64))
	r.portal = check.Must(r.ni.NewPortal(p.AnyIndex, r.target, 0))
	return r
}

func (r rig) add(list p.List, e p.Entry) *p.Link { return check.Must(r.portal.Append(list, e)) }

func (r rig) bind(memory []byte) *p.MD {
	return check.Must(r.ni.Bind(p.Descriptor{Memory: memory, Queue: r.origin, Flags: p.NoSendEvents}))
}

func (r rig) to(op p.Op) p.Op {
	op.Target, op.Portal, op.Ack = r.ni.ID(), r.portal.Index(), p.FullAck
	return op
}

func (r rig) answer(started error) p.Event {
	r.Helper()
	check.OK(r, started)
	return check.Must(r.origin.Wait(r.Context()))
}

// put returns the acknowledgement.
func (r rig) put(text string, op p.Op) p.Event {
	op.Len = len(text)
	return r.answer(r.bind([]byte(text)).Put(r.to(op)))
}

// saw checks all that is in the target's queue.
func (r rig) saw(want ...string) {
	r.Helper()
	var got []string
	for e, ok, _ := r.target.Poll(); ok; e, ok, _ = r.target.Poll() {
		line := fmt.Sprintf("%d %v %s", e.Token, e.Kind, e.Data)
		if e.Failure != p.OK {
			line += e.Failure.String()
		}
		if e.Lost {
			line = "... " + line
		}
		got = append(got, strings.TrimSpace(line))
	}
	check.Equal(r, "events", got, want)
}

func payload(seed, n int) []byte {
	buf := make([]byte, n)
	for i := range buf {
		buf[i] = byte(seed + i + i>>8*3)
	}
	return buf
}

func TestRanksPutAndGetEverySizeWhileTheTargetSleeps(t *testing.T) {
	for _, provider := range providers {
		mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			for kind := range 4 {
				logical, rank := kind&2 != 0, world.Rank()
				ni := check.Must(p.Open([]p.Option{nil, p.Matching()}[kind&1], []p.Option{nil, p.Logical()}[kind>>1]))
				defer func() { check.OK(t, ni.Close()) }()
				ids, memory, q := make([]p.Process, 2), make([]byte, 3<<20), check.Must(ni.NewQueue(64))
				check.OK(t, mpi.Allgather(world, ids, []p.Process{ni.ID()}))
				if logical {
					check.OK(t, ni.SetMap(ids))
					ids = []p.Process{p.Rank(0), p.Rank(1)}
				}
				check.Must(check.Must(ni.NewPortal(9, q, 0)).Append(p.Priority, p.Entry{Memory: memory, Flags: both, Token: 5}))
				check.OK(t, world.Barrier())
				sizes := []int{0, 1, 1024, 1025, 5000, 70_000, 3<<20 - 3}
				for _, n := range sizes[:len(sizes)*(1-rank)] {
					buf := append(payload(n, n), make([]byte, n)...)
					md := check.Must(ni.Bind(p.Descriptor{Memory: buf, Queue: q}))
					op := p.Op{Len: n, Target: ids[1], Portal: 9, RemoteOffset: 3, Header: 77, Token: 6, Ack: p.FullAck}
					check.OK(t, md.Put(op))
					check.Equal(t, "send", check.Must(q.Wait(t.Context())), p.Event{Kind: p.SendEvent, Token: 6, Len: n})
					check.Equal(t, "ack", check.Must(q.Wait(t.Context())), p.Event{Kind: p.AckEvent, Token: 6, Len: n, RemoteOffset: 3})
					op.Offset = n
					check.OK(t, md.Get(op))
					check.Equal(t, "reply", check.Must(q.Wait(t.Context())), p.Event{Kind: p.ReplyEvent, Token: 6, Len: n, RemoteOffset: 3})
					check.Equal(t, "what came back", buf[n:], buf[:n])
					check.OK(t, md.Close())
				}
				check.Must(check.Must(world.Ibarrier()).Wait(t.Context()))
				for _, n := range sizes[:len(sizes)*rank] {
					want := p.Event{
						Kind: p.PutEvent, Token: 5, Len: n, RequestedLen: n, RemoteOffset: 3, Data: memory[3:][:n], Portal: 9,
						Initiator: ids[0], UID: ni.UID(), Header: 77,
					}
					check.Equal(t, "put", check.Must(q.Wait(t.Context())), want)
					want.Kind, want.Header = p.GetEvent, 0
					check.Equal(t, "get", check.Must(q.Wait(t.Context())), want)
				}
			}
		}, mpitest.Env("WEFT_OFI_PROVIDER="+provider))
	}
}

func TestRequestsMatchTheFirstEntryThatFits(t *testing.T) {
	r := newRig(t, p.Matching())
	other, memory := p.Process{NID: 1, PID: 2}, func() []byte { return make([]byte, 4) }
	r.add(p.Priority, p.Entry{Token: 1, Memory: memory(), Flags: both, From: &other, IgnoreBits: 0xff})
	once := r.add(p.Priority, p.Entry{Token: 2, Memory: memory(), Flags: both | p.UseOnce, MatchBits: 0x10, IgnoreBits: 0xf})
	r.add(p.Priority, p.Entry{Token: 3, Memory: memory(), Flags: both | p.NoTruncate, MatchBits: 0x11})
	last := r.add(p.Priority, p.Entry{Token: 4, Memory: memory(), Flags: p.AllowPut, MatchBits: 0x11})
	for _, text := range []string{"one", "two", "three"} {
		check.Equal(t, "length", r.put(text, p.Op{MatchBits: 0x11}).Len, min(len(text), 4))
	}
	check.Equal(t, "past the end", r.put("x", p.Op{MatchBits: 0x11, RemoteOffset: 9}), p.Event{Kind: p.AckEvent, RemoteOffset: 9})
	r.saw("4 link", "2 put one", "2 auto-unlink", "3 put two", "4 put thre", "4 put")
	check.Is(t, once.Unlink(), p.ErrInUse)
	check.OK(t, last.Unlink(), last.Unlink())
	check.Equal(t, "too long for all", r.put("three", p.Op{MatchBits: 0x11}).Failure, p.Dropped)
}

func TestRefusalsAreReportedAndCounted(t *testing.T) {
	r := newRig(t, p.Matching())
	stranger, memory := r.ni.UID()+1, []byte("kept")
	r.add(p.Priority, p.Entry{Memory: memory, Flags: both | p.UseOnce, UID: &stranger, MatchBits: 1})
	r.add(p.Priority, p.Entry{Memory: memory, Flags: p.AllowGet | p.NoLinkEvent, MatchBits: 2})
	for bits, want := range []p.Failure{p.Dropped, p.PermissionViolation, p.OperationViolation} {
		for _, text := range []string{"lost", strings.Repeat("lost", 10_000)} {
			check.Equal(t, "failure", r.put(text, p.Op{MatchBits: uint64(bits)}).Failure, want)
		}
	}
	check.OK(t, r.portal.Disable())
	check.Equal(t, "disabled", r.answer(r.bind(nil).Get(r.to(p.Op{MatchBits: 2}))).Failure, p.Disabled)
	check.Equal(t, "refusals", check.Must(r.ni.Refusals()), p.Refusals{Dropped: 3, PermissionViolations: 2, OperationViolations: 2})
	check.Equal(t, "memory", string(memory), "kept")
	check.Equal(t, "nobody", r.answer(r.bind(nil).Get(p.Op{Target: p.Process{NID: 1, PID: 2}})).Failure, p.Undeliverable)
	r.saw()
}

func TestUnexpectedHeadersWaitForEntriesAndSearches(t *testing.T) {
	r := newRig(t, p.Matching())
	overflow := r.add(p.Overflow, p.Entry{Token: 1, Memory: make([]byte, 12), Flags: both | p.ManageLocal, MinFree: 3, IgnoreBits: 7})
	for i, text := range []string{"aa", "bb", "cc", "dd", "ee"} {
		check.Equal(t, "ack", r.put(text, p.Op{MatchBits: uint64(i % 2)}), p.Event{Kind: p.AckEvent, Len: 2, RemoteOffset: 2 * i, List: p.Overflow})
		check.Is(t, overflow.Unlink(), p.ErrInUse)
	}
	r.saw("1 put aa", "1 put bb", "1 put cc", "1 put dd", "1 put ee", "1 auto-unlink")
	c := check.Must(r.ni.NewCounter())
	check.OK(t, r.portal.Search(p.Entry{Token: 2, MatchBits: 1, Counter: c, Flags: p.CountOverflow}, false),
		r.portal.Search(p.Entry{Token: 3, MatchBits: 5}, true), r.portal.Search(p.Entry{Token: 4, MatchBits: 1, Flags: p.UseOnce}, true))
	r.saw("2 search bb", "2 search dd", "3 search no match", "4 put overflow bb")
	check.Equal(t, "the search's count", check.Must(c.Get()), p.Count{Success: 2, Failure: 1})

	r.add(p.Priority, p.Entry{Token: 5, Flags: both | p.UseOnce})
	r.add(p.Priority, p.Entry{Token: 6, Memory: make([]byte, 8), Flags: p.AllowPut | p.ManageLocal | p.SkipUnexpected, IgnoreBits: 1})
	check.Equal(t, "after the room that was left", r.put("ff", p.Op{}).RemoteOffset, 6)
	r.saw("5 put overflow aa", "5 auto-unlink", "6 put overflow cc", "6 put overflow dd", "6 put overflow ee", "1 auto-free", "6 link", "6 put ff")
}

func TestAFullQueueLosesTheOldestUnlessFlowControlStopsThePortal(t *testing.T) {
	r := newRig(t, p.Limit(p.Limits{UnexpectedHeaders: 1}))
	failures := func(texts ...string) (all []p.Failure) {
		for _, text := range texts {
			all = append(all, r.put(text, p.Op{}).Failure)
		}
		return all
	}
	r.target = check.Must(r.ni.NewQueue(2))
	r.portal = check.Must(r.ni.NewPortal(p.AnyIndex, r.target, 0))
	r.add(p.Priority, p.Entry{Memory: make([]byte, 3), Flags: both})
	check.Equal(t, "without", failures("abc", "ab", "a"), []p.Failure{p.OK, p.OK, p.OK})
	r.saw("... 0 put ab", "0 put a")

	const disabled = "0 portal disabled portal disabled"
	r.portal = check.Must(r.ni.NewPortal(p.AnyIndex, r.target, p.FlowControl))
	check.Equal(t, "no entry", failures("", ""), []p.Failure{p.Disabled, p.Disabled})
	r.saw(disabled)
	r.add(p.Overflow, p.Entry{Flags: both | p.NoRequestEvents})
	check.OK(t, r.portal.Enable())
	check.Equal(t, "no header", failures("", ""), []p.Failure{p.OK, p.Disabled})
	r.saw(disabled)
	r.add(p.Priority, p.Entry{Flags: both | p.NoOverflowEvents})
	check.OK(t, r.portal.Enable())
	check.Equal(t, "no room", failures("", "", ""), []p.Failure{p.OK, p.OK, p.Disabled})
	r.saw("0 put", "0 put", disabled)
}

func TestSegmentsOnBothSides(t *testing.T) {
	r := newRig(t)
	cut := func(buf []byte, at int) [][]byte { return [][]byte{buf[at:], nil, buf[:at]} }
	for _, n := range []int{100, 3000, 200_000} {
		src, there, back := payload(1, n), make([]byte, n), make([]byte, n)
		l := r.add(p.Priority, p.Entry{Segments: cut(there, n/3), Flags: both})
		for i, buf := range [][]byte{src, back} {
			md := check.Must(r.ni.Bind(p.Descriptor{Segments: cut(buf, n/2), Queue: r.origin, Flags: p.NoSendEvents}))
			check.Equal(t, "length", r.answer([]func(p.Op) error{md.Put, md.Get}[i](r.to(p.Op{Len: n}))).Len, n)
			check.Equal(t, "data", check.Must(r.target.Wait(t.Context())).Data, nil)
		}
		check.Equal(t, "there", slices.Concat(cut(there, n/3)...), slices.Concat(cut(src, n/2)...))
		check.Equal(t, "back", back, src)
		check.OK(t, l.Unlink())
	}
}

func atomics[T p.Number](r rig, first T, steps map[p.Operation][3]T) {
	r.Helper()
	target, local := []T{first}, make([]T, 2)
	l, md := r.add(p.Priority, p.Entry{Memory: layout.Bytes(target), Flags: both | p.NoSuccessEvents}), r.bind(layout.Bytes(local))
	op := r.to(p.Op{Len: len(layout.Bytes(target))})
	for how, step := range steps { // the source, the operand and the result
		if target[0], local[0] = first, step[0]; how >= p.Replace && how <= p.SwapMasked {
			r.answer(p.Swap(md, op.Len, md, op, how, step[1]))
		} else {
			r.answer(p.Atomic[T](md, op, how))
			check.Equal(r, fmt.Sprintf("atomic %d on %T", how, first), target[0], step[2])
			target[0] = first
			r.answer(p.FetchAtomic[T](md, op.Len, md, op, how))
		}
		check.Equal(r, fmt.Sprintf("fetching %d on %T", how, first), []T{local[1], target[0]}, []T{first, step[2]})
	}
	check.OK(r, l.Unlink())
}

func integers[T int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64](r rig) {
	atomics(r, 6, map[p.Operation][3]T{
		p.Min: {3, 0, 3}, p.Max: {^T(0), 0, max(6, ^T(0))}, p.Sum: {^T(0), 0, 5}, p.Diff: {2, 0, 4}, p.Prod: {3, 0, 18}, p.Or: {0, 0, 1},
		p.And: {0, 0, 0}, p.Xor: {1, 0, 0}, p.BitOr: {3, 0, 7}, p.BitAnd: {3, 0, 2}, p.BitXor: {3, 0, 5}, p.Replace: {9, 0, 9},
		p.SwapIfEqual: {9, 6, 9}, p.SwapIfNotEqual: {9, 6, 6}, p.SwapIfAtMost: {9, 5, 9}, p.SwapIfLess: {9, 6, 6},
		p.SwapIfAtLeast: {9, 5, 6}, p.SwapIfGreater: {9, 7, 9}, p.SwapMasked: {9, 3, 5},
	})
}

func TestAtomicOperationsOnEveryType(t *testing.T) {
	r := newRig(t)
	for _, f := range []func(rig){
		integers[int8], integers[uint8], integers[int16], integers[uint16], integers[int32], integers[uint32], integers[int64], integers[uint64],
	} {
		f(r)
	}
	atomics(r, 1.5, map[p.Operation][3]float32{p.Sum: {2, 0, 3.5}, p.Min: {-1, 0, -1}, p.SwapIfLess: {4, 1, 4}})
	atomics(r, 1.5, map[p.Operation][3]float64{p.Prod: {3, 0, 4.5}, p.Max: {-1, 0, 1.5}})
	atomics(r, 1i, map[p.Operation][3]complex64{p.Prod: {1i, 0, -1}})
	atomics(r, 1i, map[p.Operation][3]complex128{p.Sum: {2, 0, 2 + 1i}, p.SwapIfEqual: {3, 1i, 3}})
}

func TestCountersTriggerAChainInOrder(t *testing.T) {
	r := newRig(t)
	start, arrived, acked := check.Must(r.ni.NewCounter()), check.Must(r.ni.NewCounter()), check.Must(r.ni.NewCounter())
	memory := make([]byte, 3)
	r.add(p.Priority, p.Entry{Memory: memory, Flags: both | p.CountRequests | p.CountEntryBytes, Counter: arrived})
	md := check.Must(r.ni.Bind(p.Descriptor{Memory: []byte("abc"), Counter: acked, Flags: p.CountAcks}))
	put := func(i int, when p.Trigger) error {
		return md.Put(p.Op{Offset: i, Len: 1, RemoteOffset: i, Target: r.ni.ID(), Ack: p.CountingAck, When: when})
	}
	check.OK(t, put(2, p.Trigger{Counter: arrived, Threshold: 2}), put(1, p.Trigger{Counter: start, Threshold: 5}), put(0, p.Trigger{Counter: start, Threshold: 1}),
		start.Set(p.Count{Success: 4, Failure: 1}, p.Trigger{Counter: arrived, Threshold: 1}), put(0, p.Trigger{Counter: start, Threshold: 6}))
	check.Is(t, md.Close(), p.ErrInUse)
	r.saw()
	check.OK(t, start.Add(p.Count{Success: 1}, p.Trigger{}))
	check.Equal(t, "acks", check.Must(acked.Wait(t.Context(), 3)), p.Count{Success: 3})
	r.saw("0 put a", "0 put b", "0 put c")
	check.Equal(t, "a failure ends a wait", check.Must(start.Wait(t.Context(), 99)), p.Count{Success: 4, Failure: 1})
	check.OK(t, start.CancelTriggered(), start.Add(p.Count{Success: 9}, p.Trigger{}))

	check.OK(t, md.Put(p.Op{Target: r.ni.ID(), Portal: 7, Ack: p.CompletedAck}), md.Put(p.Op{Target: r.ni.ID(), Portal: 7, Ack: p.CountingAck}))
	check.Equal(t, "dropped ones", check.Must(acked.Wait(t.Context(), 5)), p.Count{Success: 4, Failure: 1})
	check.OK(t, md.Close())
	r.saw()
}

func TestGoroutinesShareAnInterfaceAndHoldNoThreads(t *testing.T) {
	r := newRig(t)
	const goroutines, each = 200, 50
	sum, arrived := []int64{0}, check.Must(r.ni.NewCounter())
	r.add(p.Priority, p.Entry{Memory: layout.Bytes(sum), Flags: both | p.NoSuccessEvents | p.CountRequests, Counter: arrived})
	threads := check.Threads()
	waiters := check.Go(t, 2000, func(int) error { return check.Err(arrived.Wait(t.Context(), 1)) })
	time.Sleep(200 * time.Millisecond)
	if more := check.Threads() - threads; more > 24 {
		t.Errorf("the waiters have %d threads", more)
	}
	check.Go(t, goroutines, func(int) error {
		md := check.Must(r.ni.Bind(p.Descriptor{Memory: layout.Bytes([]int64{1})}))
		return r.ni.Bundle(func() (err error) {
			for range each {
				err = errors.Join(err, p.Atomic[int64](md, p.Op{Len: 8, Target: r.ni.ID()}, p.Sum))
			}
			return err
		})
	})()
	runtime.GC()
	waiters()
	check.Must(arrived.Wait(t.Context(), goroutines*each))
	check.Equal(t, "sum", sum[0], goroutines*each)
}

func TestMemoryLastsForItsEventsAndNoLonger(t *testing.T) {
	r := newRig(t)
	var buffers []weak.Pointer[byte]
	var want []string
	for i := range 50 {
		memory, text := make([]byte, 1<<16), fmt.Sprint("text", i)
		r.add(p.Priority, p.Entry{Memory: memory, Flags: both | p.UseOnce | p.NoUnlinkEvents})
		r.put(text, p.Op{})
		buffers, want = append(buffers, weak.Make(&memory[0])), append(want, "0 put "+text)
	}
	alive := func() int {
		runtime.GC()
		return len(slices.DeleteFunc(slices.Clone(buffers), func(w weak.Pointer[byte]) bool { return w.Value() == nil }))
	}
	check.Equal(t, "buffers with events", alive(), len(buffers))
	if r.saw(want...); alive() > 8 {
		t.Errorf("%d buffers are left", alive())
	}
}

func TestMisuseIsAnError(t *testing.T) {
	r, other := newRig(t, p.Limit(p.Limits{Counters: 1, Portals: 4})), newRig(t, p.Logical())
	md, c := r.bind(make([]byte, 2000)), check.Must(r.ni.NewCounter())
	for phrase, err := range map[string]error{
		"outside a descriptor of 2000":                     md.Put(p.Op{Offset: 1, Len: 2000}),
		"the portal is -1":                                 md.Get(p.Op{Portal: -1}),
		"limit is 1024":                                    p.Atomic[int8](md, p.Op{Len: 1025}, p.Sum),
		"Atomic: invalid argument: the operation does not": p.Atomic[float32](md, p.Op{Len: 4}, p.BitOr),
		"Swap: invalid":                                    p.Swap(md, 0, md, p.Op{Len: 16}, p.SwapIfEqual, 1),
		"not in the map":                                   other.bind(nil).Put(p.Op{Target: p.Rank(-1)}),
		"not logical":                                      r.ni.SetMap([]p.Process{{}}),
		"another interface":                                check.Err(r.ni.Bind(p.Descriptor{Queue: other.origin})),
		"both Memory and Segments":                         check.Err(r.ni.Bind(p.Descriptor{Memory: []byte{1}, Segments: [][]byte{{1}}})),
		"needs a Matching":                                 check.Err(r.portal.Append(p.Priority, p.Entry{MatchBits: 1})),
		"needs a queue":                                    check.Err(r.ni.NewPortal(1, nil, p.FlowControl)),
		"outside 0 to 3":                                   check.Err(r.ni.NewPortal(4, nil, 0)),
		"an event at least":                                check.Err(r.ni.NewQueue(0)),
		"both successes and failures":                      c.Add(p.Count{Success: 1, Failure: 1}, p.Trigger{}),
		"from 0 to 1023":                                   check.Err(p.Open(p.PID(-1))),
		"MD.Put: invalid argument: the handle is nil":      (*p.MD)(nil).Put(p.Op{}),
		"was not opened":                                   check.Err(new(p.Queue).Wait(t.Context())),
	} {
		check.Is(t, err, p.ErrInvalid, phrase)
	}
	check.Is(t, check.Err(r.ni.NewCounter()), p.ErrNoSpace)
	check.Is(t, check.Err(r.ni.NewPortal(0, nil, 0)), p.ErrInUse)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	check.Is(t, check.Err(c.Wait(ctx, 1)), context.DeadlineExceeded)
	l := r.add(p.Overflow, p.Entry{Flags: both})
	r.put("", p.Op{})
	onQueue := check.Blocks(t, func() error { return check.Err(r.origin.Wait(t.Context())) })
	onCounter := check.Blocks(t, func() error { return check.Err(c.Wait(t.Context(), 1)) })
	check.OK(t, md.Put(p.Op{When: p.Trigger{Counter: c, Threshold: 1}}), r.ni.Close(), l.Unlink(), md.Close())
	for _, err := range []error{onQueue(), onCounter(), md.Put(p.Op{}), r.portal.Enable(), check.Err(r.ni.NewQueue(1))} {
		check.Is(t, err, p.ErrClosed)
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	t.Setenv("WEFT_OFI_PROVIDER", "pigeon")
	check.Is(t, check.Err(p.Open()), nil, `no provider "pigeon"`)
	t.Setenv("WEFT_PEER_TIMEOUT", "soon")
	check.Is(t, check.Err(p.Open()), nil, "WEFT_PEER_TIMEOUT")
}
