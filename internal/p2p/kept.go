package p2p

// kept is what the persistent operations on one communicator hold between their requests.
type kept struct {
	open map[*lasting]struct{}
}

// keptBy has the communicators on which such an operation has been made. Guarded by mu.
var keptBy = map[*Comm]*kept{}

// lasting is the part of such an operation that closes it.
type lasting struct{ free func() }

// freeKept comes when the last use of c has ended, before its handle is freed. mu is held.
func (c *Comm) freeKept() {
	if k := keptBy[c]; k != nil {
		for l := range k.open {
			l.free()
		}
		delete(keptBy, c)
	}
}
