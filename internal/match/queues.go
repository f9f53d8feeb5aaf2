// Package match pairs messages with receives, oldest first, in constant time.
package match

// Place is where a value stands in one queue. It lives inside the value, so queueing allocates nothing.
type Place[V any] struct {
	prev, next *Place[V]
	Value      V
	Order      uint64 // tells which of several queues has the oldest
}

// Queues holds a first-in, first-out queue for each key. An empty queue takes no memory. The zero value is ready.
type Queues[K comparable, V any] struct {
	oldest map[K]*Place[V] // of each circular list
	pushed uint64
}

// Push adds a value to the end of a queue.
func (q *Queues[K, V]) Push(key K, p *Place[V], value V) {
	if q.oldest == nil {
		q.oldest = map[K]*Place[V]{}
	}
	q.pushed++
	*p = Place[V]{prev: p, next: p, Value: value, Order: q.pushed}
	if head := q.oldest[key]; head != nil {
		p.prev, p.next = head.prev, head
		p.prev.next, head.prev = p, p
	} else {
		q.oldest[key] = p
	}
}

// Remove takes a value out of its queue.
func (q *Queues[K, V]) Remove(key K, p *Place[V]) {
	p.prev.next, p.next.prev = p.next, p.prev
	if p.next == p {
		delete(q.oldest, key)
	} else if q.oldest[key] == p {
		q.oldest[key] = p.next
	}
	*p = Place[V]{}
}

// Oldest returns the first place in a queue, or nil if that is empty.
func (q *Queues[K, V]) Oldest(key K) *Place[V] { return q.oldest[key] }

// Len returns the number of queues that are not empty.
func (q *Queues[K, V]) Len() int { return len(q.oldest) }
