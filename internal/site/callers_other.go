//go:build !amd64

package site

import "runtime"

func callers(stack *[depth]uintptr) int { return runtime.Callers(2, stack[:]) }
