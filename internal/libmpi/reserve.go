package libmpi

// #include <sys/mman.h>
import "C"

import "unsafe"

// Reserve maps addresses that take memory only where they are written. It returns nil if the system refuses.
func Reserve(size int) []byte {
	p := C.mmap(nil, C.size_t(size), C.PROT_READ|C.PROT_WRITE, C.MAP_PRIVATE|C.MAP_ANONYMOUS|C.MAP_NORESERVE, -1, 0)
	if uintptr(p) == ^uintptr(0) {
		return nil
	}
	return unsafe.Slice((*byte)(p), size)
}

// Unreserve undoes Reserve. It goes through the C library, where registration caches see it.
func Unreserve(mem []byte) { C.munmap(unsafe.Pointer(&mem[0]), C.size_t(len(mem))) }
