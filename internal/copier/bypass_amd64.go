package copier

const canBypass = true

// bypass copies one or more whole lines of dst with non-temporal stores, and then fences them.
//
//go:noescape
func bypass(dst, src []byte)
