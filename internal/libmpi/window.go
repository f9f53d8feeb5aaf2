package libmpi

// #include "weft_mpi.h"
import "C"

import (
	"reflect"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
)

// Flavor says where a window's memory comes from.
type Flavor int

// The flavors of window.
const (
	Create   Flavor = C.WEFT_CREATE
	Allocate Flavor = C.WEFT_ALLOCATE
	Shared   Flavor = C.WEFT_SHARED
	Dynamic  Flavor = C.WEFT_DYNAMIC
)

// Sync is a synchronisation call on a window.
type Sync int

// The synchronisation calls, named as in MPI.
const (
	Fence         Sync = C.WEFT_FENCE
	Post          Sync = C.WEFT_POST
	Start         Sync = C.WEFT_START
	Complete      Sync = C.WEFT_COMPLETE
	LockExclusive Sync = C.WEFT_LOCK_EXCLUSIVE
	LockShared    Sync = C.WEFT_LOCK_SHARED
	Unlock        Sync = C.WEFT_UNLOCK
	LockAll       Sync = C.WEFT_LOCK_ALL
	UnlockAll     Sync = C.WEFT_UNLOCK_ALL
	Flush         Sync = C.WEFT_FLUSH
	FlushLocal    Sync = C.WEFT_FLUSH_LOCAL
	FlushAll      Sync = C.WEFT_FLUSH_ALL
	FlushLocalAll Sync = C.WEFT_FLUSH_LOCAL_ALL
	SyncMemory    Sync = C.WEFT_SYNC
)

// Assert is a set of assertions to a synchronisation call.
type Assert int

// The assertions, named as in MPI.
const (
	NoCheck   Assert = C.WEFT_NOCHECK
	NoStore   Assert = C.WEFT_NOSTORE
	NoPut     Assert = C.WEFT_NOPUT
	NoPrecede Assert = C.WEFT_NOPRECEDE
	NoSucceed Assert = C.WEFT_NOSUCCEED
)

// Verb is a kind of access to a window.
type Verb int

// The kinds of access, named as in MPI.
const (
	Put            Verb = C.WEFT_PUT
	Get            Verb = C.WEFT_GET
	Accumulate     Verb = C.WEFT_ACCUMULATE
	GetAccumulate  Verb = C.WEFT_GET_ACCUMULATE
	FetchAndOp     Verb = C.WEFT_FETCH_AND_OP
	CompareAndSwap Verb = C.WEFT_COMPARE_AND_SWAP
)

// Access is one operation on a window. The buffers that its verb uses hold the same number of elements.
type Access struct {
	Verb              Verb
	Src, Dst, Compare []byte
	Kind              reflect.Kind
	Op                Op
	Target            int
	Disp              int    // in the target's displacement unit
	Views             *Views // nil unless a side has gaps
}

// Views says which elements an access moves. The buffer, and the displacement, start at the first of them.
type Views struct {
	Local, Remote   *layout.View // nil for a side that has no gaps
	Count, ElemSize int
}

// Len returns the number of bytes in a's buffer.
func (a *Access) Len() int { return max(len(a.Src), len(a.Dst)) }

// Span returns the number of bytes from the first that a touches at the target to the last.
func (a *Access) Span() int {
	switch v := a.Views; {
	case v == nil:
		return a.Len()
	case v.Remote == nil:
		return v.Count * v.ElemSize
	default:
		return v.Remote.Span * v.ElemSize
	}
}

// WinNew makes a window of size bytes here, and returns the memory if MPI allocated it. For Create, they are
// the bytes that end where mem does. unified says whether that memory is the one copy that other ranks access.
func WinNew(comm Handle, flavor Flavor, mem []byte, size, unit int, hints Hints) (win Handle, allocated []byte, unified bool, err error) {
	var r C.weft_result
	err = withInfo(hints, func(info C.weft_handle) error {
		r = C.weft_mpi_win_new(C.int(flavor), address(mem), C.int64_t(size-len(mem)), C.int64_t(size), C.int(unit), info, C.weft_handle(comm))
		return check(r.err)
	})
	return Handle(r.handle), memory(r, size), r.flag != 0, err
}

func memory(r C.weft_result, size int) []byte {
	if r.base == nil {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(r.base)), size)
}

// WinFree frees a window, together with the other ranks.
func WinFree(win Handle) error { return failure(C.weft_mpi_win_free(C.weft_handle(win))) }

// WinShared returns the size bytes that a rank has in a shared window.
func WinShared(win Handle, rank, size int) ([]byte, error) {
	r := C.weft_mpi_win_shared(C.weft_handle(win), C.int(rank))
	return memory(r, size), check(r.err)
}

// WinAttach adds memory to a dynamic window.
func WinAttach(win Handle, mem []byte) error {
	return failure(C.weft_mpi_win_attach(C.weft_handle(win), address(mem), C.int64_t(len(mem))))
}

// WinDetach removes memory from a dynamic window.
func WinDetach(win Handle, mem []byte) error {
	return failure(C.weft_mpi_win_detach(C.weft_handle(win), address(mem)))
}

// WinSetName names a window for MPI's tools and messages.
func WinSetName(win Handle, name string) error {
	return failure(C.weft_mpi_win_set_name(C.weft_handle(win), cString(name)))
}

// WinSync makes a synchronisation call.
func WinSync(win Handle, kind Sync, target int, group Handle, asserts Assert) error {
	return failure(C.weft_mpi_win_sync(C.weft_handle(win), C.int(kind), C.int(target), C.weft_handle(group), C.int(asserts)))
}

// WinTest reports whether the exposure epoch has ended, testing as Test does.
func WinTest(win Handle, tries int) (bool, error) {
	r := C.weft_mpi_win_test(C.weft_handle(win), C.int(tries), interrupt())
	return r.flag != 0, check(r.err)
}

// WinDeliver opens an epoch to group, puts b at the start of the target's memory, and completes the epoch.
func WinDeliver(win, group Handle, b Buffer, target int) error {
	return failure(C.weft_mpi_win_deliver(
		C.weft_handle(win), C.weft_handle(group), b.address(), C.int64_t(b.Count), C.weft_handle(b.Type), C.int(target)))
}

// WinAccess starts an access, and returns its request if one is asked for.
func WinAccess(win Handle, a Access, request bool) (Handle, error) {
	t, size := &types[a.Kind], a.Len()
	var shapes [2]*Shape
	if v := a.Views; v != nil {
		size = v.Count * v.ElemSize
		defer func() { shapes[0].Release(); shapes[1].Release() }()
		for i, view := range [...]*layout.View{v.Local, v.Remote} {
			if view == nil {
				continue
			}
			var err error
			if shapes[i], err = NewShape(a.Kind, v.ElemSize, view, 0); err != nil {
				return 0, err
			}
		}
	}
	return made(C.weft_mpi_win_access(
		C.weft_handle(win), C.int(a.Verb), address(a.Src), address(a.Dst), address(a.Compare),
		C.int64_t(size/t.size), C.weft_handle(t.handle), shapes[0].handle(), shapes[1].handle(),
		C.int(a.Target), C.int64_t(a.Disp), C.weft_handle(a.Op.Handle()), flag(request)))
}

// MaxRegions is how many regions Weft lets a rank attach to one window.
const MaxRegions = 1024

const attachParameter = "osc_rdma_max_attach"

// AttachLimit returns the number of regions beyond which the library must not be asked, because of AttachKeepsLock.
func AttachLimit() int {
	if limit := Parameter[uint32](attachParameter); limit != nil && Has(AttachKeepsLock) {
		return int(*limit)
	}
	return MaxRegions
}

// RaiseAttachLimit makes that number MaxRegions, unless the user has chosen it. Every rank must do so before any makes a
// dynamic window.
func RaiseAttachLimit() {
	const unchosen = 64
	if limit := Parameter[uint32](attachParameter); limit != nil && *limit == unchosen {
		*limit = MaxRegions
	}
}
