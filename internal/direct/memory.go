package direct

// #include <sys/syscall.h>
import "C"

import (
	"math/rand/v2"
	"os"
	"syscall"
	"unsafe"

	"github.com/weft-hpc/weft/internal/layout"
)

// This file copies between the memory of two ranks in one step, with Linux's cross-memory attach. A container or a site may
// forbid that, and it fails on some kinds of mapping, so every use has the ring to fall back on.
//
// The other rank uses an address for as long as an operation lasts. That is safe because the operation refers to the
// buffer, which is therefore on the heap, and Go's collector does not move what is there.

// identity lets another rank check that it can reach this process's memory. In another PID namespace, the same number may
// be that of a stranger, which does not have the token.
type identity struct {
	pid     int
	token   uint64
	address uintptr // of the token
}

var (
	token = rand.Uint64()
	self  = identity{os.Getpid(), token, layout.Address(layout.One(&token))}
)

// reach says what is known of cross-memory attach to a peer.
type reach uint8

const (
	untried reach = iota
	reachable
	unreachable
)

// reaches reports whether this rank can copy to and from the memory of p, whose ring it has.
func (p *Peer) reaches() bool {
	if p.reach == untried {
		theirs, got := p.inHead.owner, new(uint64)
		if p.reach = unreachable; p.pull(layout.One(got), theirs.address) && *got == theirs.token {
			p.reach = reachable
		}
	}
	return p.reach == reachable
}

// pull fills dst from an address of p's, and reports whether it could.
func (p *Peer) pull(dst []byte, from uintptr) bool {
	return p.attach(C.SYS_process_vm_readv, dst, from)
}

// push is the opposite.
func (p *Peer) push(to uintptr, src []byte) bool { return p.attach(C.SYS_process_vm_writev, src, to) }

func (p *Peer) attach(call uintptr, mem []byte, theirs uintptr) bool {
	local, remote := syscall.Iovec{Base: &mem[0], Len: uint64(len(mem))}, [2]uintptr{theirs, uintptr(len(mem))}
	// The call is short, so it need not hand this goroutine's processor on.
	n, _, errno := syscall.RawSyscall6(call, uintptr(p.inHead.owner.pid), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	return errno == 0 && int(n) == len(mem)
}
