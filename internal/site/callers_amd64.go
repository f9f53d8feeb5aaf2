package site

// callers lists the return addresses on this goroutine's stack, and returns their number. It follows the frame pointers,
// which takes a few nanoseconds where runtime.Callers takes a microsecond.
//
//go:noescape
func callers(stack *[depth]uintptr) int
