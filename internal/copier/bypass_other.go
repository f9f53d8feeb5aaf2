//go:build !amd64

package copier

const canBypass = false

func bypass(dst, src []byte) { copy(dst, src) }
