package portals

/*
#cgo CFLAGS: -I${SRCDIR}/../cgo/portals
#include "for_go.h"
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"unsafe"

	_ "github.com/weft-hpc/weft/cgo/portals" // the C objects
	"github.com/weft-hpc/weft/internal/fault"
	"github.com/weft-hpc/weft/internal/heap"
	"github.com/weft-hpc/weft/internal/setting"
	"github.com/weft-hpc/weft/internal/watch"
)

// Process names a peer: by node and process, or on a logical interface as [Rank] does. It holds no pointers, so MPI can send it.
type Process struct{ NID, PID uint32 }

// Rank returns the name of a process on a logical interface.
func Rank(rank int) Process {
	if uint(rank) >= math.MaxUint32 {
		rank = math.MaxUint32 - 1 // which no map has
	}
	return Process{NID: uint32(rank)}
}

// Rank is the inverse of the function [Rank].
func (p Process) Rank() int { return int(p.NID) }

// Limits are how many of each thing an interface can have at once, and how long its operations can be.
type Limits struct {
	Entries, UnexpectedHeaders, Descriptors, Counters, Queues, Portals, Segments, ListLength, Triggered int
	// These cannot be chosen. Data up to Ordered bytes is copied at once, and takes effect in order.
	Message, Atomic, Ordered int
}

// An Option adjusts [Open].
type Option func(*settings)

type settings struct {
	matching, logical bool
	pid               *int
	limits            Limits
}

// Matching gives the interface match list entries, in place of list entries that take any request.
func Matching() Option { return func(s *settings) { s.matching = true } }

// Logical names processes by their rank in the map of [NI.SetMap].
func Logical() Option { return func(s *settings) { s.logical = true } }

// PID chooses this process's, from 0 to 1023, so that peers need not be told it.
func PID(pid int) Option { return func(s *settings) { s.pid = &pid } }

// Limit lowers those limits that are not 0.
func Limit(l Limits) Option { return func(s *settings) { s.limits = l } }

// NI is a network interface. A process has four, matching or not and logical or not, each of which talks to its like. Opening one
// again gives another handle to it, with the same limits, map and portal table.
type NI struct {
	object
	settings
	id  Process
	uid uint32

	mu       sync.Mutex // guards the rest, and what the other handles hold
	queues   set[*Queue]
	counters set[*Counter]
	mds      set[*MD]
	portals  set[*Portal]
}

type set[T comparable] map[T]struct{}

var errInterfaceClosed = fault.Closed("interface")

// Open opens an interface, on the provider in WEFT_OFI_PROVIDER or else the best.
func Open(opts ...Option) (*NI, error) {
	ni := &NI{queues: set[*Queue]{}, counters: set[*Counter]{}, mds: set[*MD]{}, portals: set[*Portal]{}}
	for _, opt := range opts {
		if opt != nil {
			opt(&ni.settings)
		}
	}
	if err := cmp.Or(setting.Check(), watch.Start(), heap.Check()); err != nil {
		return nil, wrap("Open", err)
	}
	C.PtlInit()
	if err := ni.init(); err != nil {
		C.PtlFini()
		return nil, wrap("Open", err)
	}
	return ni, nil
}

func (ni *NI) init() error {
	options := map[bool]C.uint{true: C.PTL_NI_MATCHING, false: C.PTL_NI_NO_MATCHING}[ni.matching] |
		map[bool]C.uint{true: C.PTL_NI_LOGICAL, false: C.PTL_NI_PHYSICAL}[ni.logical]
	pid := C.ptl_pid_t(C.PTL_PID_ANY)
	if ni.pid != nil {
		pid = C.ptl_pid_t(min(uint(*ni.pid), C.PTL_PID_MAX))
	}
	var c C.ptl_ni_limits_t
	l := &ni.limits
	counts := map[*int]*C.int{
		&l.Entries: &c.max_entries, &l.UnexpectedHeaders: &c.max_unexpected_headers, &l.Descriptors: &c.max_mds, &l.Counters: &c.max_cts,
		&l.Queues: &c.max_eqs, &l.Portals: &c.max_pt_index, &l.Segments: &c.max_iovecs, &l.ListLength: &c.max_list_size,
		&l.Triggered: &c.max_triggered_ops,
	}
	for chosen, field := range counts {
		*field = C.int(min(uint(*chosen), math.MaxInt32))
	}
	if c.max_pt_index > 1 {
		c.max_pt_index--
	}
	var h C.ptl_handle_ni_t
	if result := C.PtlNIInit(C.PTL_IFACE_DEFAULT, options, pid, &c, &c, &h); result != C.PTL_OK {
		return cause(result, "the PID must be from 0 to 1023, and that of any interface which is open")
	}
	for granted, field := range counts {
		*granted = int(*field)
	}
	l.Portals++
	l.Message, l.Atomic, l.Ordered = int(c.max_msg_size), int(c.max_atomic_size), int(c.max_waw_ordered_size)
	C.PtlGetPhysId(h, (*C.ptl_process_t)(unsafe.Pointer(&ni.id)))
	C.PtlGetUid(h, (*C.ptl_uid_t)(&ni.uid))
	ni.open(ni, "interface", h)
	return nil
}

func (ni *NI) orZero() *NI {
	if ni == nil {
		return new(NI)
	}
	return ni
}

// ID returns this process's node and process, even on a logical interface.
func (ni *NI) ID() Process { return ni.orZero().id }

// UID returns the user id that its requests carry.
func (ni *NI) UID() uint32 { return ni.orZero().uid }

// Limits returns those that were granted.
func (ni *NI) Limits() Limits { return ni.orZero().limits }

// SetMap gives a logical interface the [NI.ID] of each rank.
func (ni *NI) SetMap(ranks []Process) error {
	return core(ni).call("NI.SetMap", "the map is empty, or the interface is not logical", func(h C.ptl_handle_any_t) C.int {
		return C.PtlSetMap(h, C.ptl_size_t(len(ranks)), (*C.ptl_process_t)(unsafe.Pointer(unsafe.SliceData(ranks))))
	})
}

// Refusals counts the requests that an interface has turned down.
type Refusals struct{ Dropped, PermissionViolations, OperationViolations int }

// Refusals reads the status registers.
func (ni *NI) Refusals() (Refusals, error) {
	var v [3]C.ptl_sr_value_t
	err := core(ni).call("NI.Refusals", "", func(h C.ptl_handle_any_t) (result C.int) {
		for i := range v {
			result |= C.PtlNIStatus(h, C.ptl_sr_index_t(i), &v[i])
		}
		return result
	})
	return Refusals{int(v[0]), int(v[1]), int(v[2])}, err
}

// Bundle calls f, and lets the operations that start meanwhile share packets.
func (ni *NI) Bundle(f func() error) error {
	const op = "NI.Bundle"
	if err := core(ni).call(op, "", func(h C.ptl_handle_any_t) C.int { return C.PtlStartBundle(h) }); err != nil {
		return err
	}
	defer func() { _ = core(ni).call(op, "", func(h C.ptl_handle_any_t) C.int { return C.PtlEndBundle(h) }) }() // unless it has closed
	return f()
}

// Close cancels triggered operations, waits for those under way, and closes all that was opened on ni. A peer that has died delays it
// by WEFT_PEER_TIMEOUT at most.
func (ni *NI) Close() error {
	return core(ni).close("NI.Close", func() (err error) {
		for c := range ni.counters {
			C.PtlCTCancelTriggered(C.ptl_handle_ct_t(c.handle.Load()))
		}
		for p := range ni.portals {
			p.free()
		}
		for md := range ni.mds {
			if failure := await(context.Background(), func() bool { return !errors.Is(md.free(), ErrInUse) }); failure != nil {
				return fmt.Errorf("cannot wait for its operations: %w", failure)
			}
		}
		for c := range ni.counters {
			c.free()
		}
		for q := range ni.queues {
			q.free()
		}
		err = cause(C.PtlNIFini(ni.take()), "C code has closed it")
		C.PtlFini()
		return err
	})
}
