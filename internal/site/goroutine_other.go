//go:build !amd64 && !arm64

package site

import (
	"fmt"
	"runtime"
)

// Goroutine returns the number that heads this goroutine's stack trace, which takes microseconds.
func Goroutine() (id uint64) {
	var text [32]byte
	_, _ = fmt.Sscanf(string(text[:runtime.Stack(text[:], false)]), "goroutine %d", &id) // or else all goroutines are one
	return id
}
