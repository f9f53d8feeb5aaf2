package ofi

// The demands of other hardware, as in weft_fabric.h.
const ForceLocal, ForceAddresses, ForceKeys, ForceDevice = 1, 2, 4, 8

// Force holds a software provider to such demands, and to a limit on its messages and accesses.
func Force(demands, maxTransfer int) Option {
	return func(s *settings) { s.force, s.maxTransfer = demands, maxTransfer }
}

// Base returns the address by which a key names its region's first byte.
func (k Key) Base() uint64 { return k.base }
