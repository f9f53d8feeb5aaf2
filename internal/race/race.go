//go:build race

package race

import (
	"runtime"
	"unsafe"
)

// Enabled says that the program has been built with -race.
const Enabled = true

// Touch tells the detector that this goroutine reads or writes mem now. It does not touch the memory itself.
func Touch(mem []byte, writes bool) {
	if writes {
		runtime.RaceWriteRange(unsafe.Pointer(unsafe.SliceData(mem)), len(mem))
	} else {
		runtime.RaceReadRange(unsafe.Pointer(unsafe.SliceData(mem)), len(mem))
	}
}

// Loan is an operation's hold on its buffers. The zero Loan holds nothing.
type Loan struct{ touched chan struct{} }

// Lend begins a loan. It calls touch, which calls Touch for each buffer, on a goroutine that synchronises with nothing but
// Return. So the detector reports any use of those buffers that does not come after a Return.
func Lend(touch func()) Loan {
	l := Loan{make(chan struct{})}
	go ownedByAnOperationInProgress(touch, l.touched)
	return l
}

// ownedByAnOperationInProgress has its name for the detector's report, in which it stands for the other access.
func ownedByAnOperationInProgress(touch func(), touched chan<- struct{}) {
	touch()
	close(touched)
}

// Return gives the buffers back to the calling goroutine. Any number of goroutines may call it.
func (l Loan) Return() {
	if l.touched != nil {
		<-l.touched
	}
}

// And returns a loan whose Return is that of both l and other. Any number can so be kept in one.
func (l Loan) And(other Loan) Loan {
	return Lend(func() {
		l.Return()
		other.Return()
	})
}

// Copy is copy that the detector does not see, for an operation that moves data to a buffer that it has on loan. The
// compiler shows it every copy, even in a function that is marked go:norace.
func Copy(dst, src []byte) {
	memmove(unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src)), uintptr(min(len(dst), len(src))))
}

// The runtime promises to keep this one (go.dev/issue/67401).
//
//go:linkname memmove runtime.memmove
//go:noescape
func memmove(to, from unsafe.Pointer, n uintptr)
