package handle

import "slices"

// Spares is a free list, which keeps a steady stream of operations from allocating. Its owner's lock guards it.
type Spares[T any] []T

// Take removes the newest spare, which is the likeliest to be in the cache, and reports whether there was one.
func (s *Spares[T]) Take() (spare T, ok bool) {
	last := len(*s) - 1
	if last < 0 {
		return spare, false
	}
	spare, (*s)[last] = (*s)[last], spare
	*s = (*s)[:last]
	return spare, true
}

// Put adds a spare.
func (s *Spares[T]) Put(spare T) { *s = append(*s, spare) }

// Trim leaves all but n spares to the garbage collector.
func (s *Spares[T]) Trim(n int) {
	if len(*s) > n {
		*s = slices.Clone((*s)[:n])
	}
}
