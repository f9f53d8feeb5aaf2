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
	// The oldest place of each circular list is in one of these. Searching a few takes a third of a map's time.
	few    [4]entry[K, V]
	inFew  int
	many   map[K]*Place[V]
	pushed uint64
}

type entry[K comparable, V any] struct {
	key    K
	oldest *Place[V]
}

// Push adds a value to the end of a queue.
func (q *Queues[K, V]) Push(key K, p *Place[V], value V) {
	q.pushed++
	*p = Place[V]{prev: p, next: p, Value: value, Order: q.pushed}
	switch head := q.Oldest(key); {
	case head != nil:
		p.prev, p.next = head.prev, head
		p.prev.next, head.prev = p, p
	case q.inFew < len(q.few):
		q.few[q.inFew] = entry[K, V]{key, p}
		q.inFew++
	case q.many == nil:
		q.many = map[K]*Place[V]{key: p}
	default:
		q.many[key] = p
	}
}

// Remove takes a value out of its queue.
func (q *Queues[K, V]) Remove(key K, p *Place[V]) {
	next := p.next
	p.prev.next, next.prev = next, p.prev
	*p = Place[V]{}
	for i := range q.few[:q.inFew] {
		if e := &q.few[i]; e.oldest == p {
			if e.oldest = next; next == p {
				q.inFew--
				*e, q.few[q.inFew] = q.few[q.inFew], entry[K, V]{}
			}
			return
		}
	}
	if next == p {
		delete(q.many, key)
	} else if q.many[key] == p {
		q.many[key] = next
	}
}

// Oldest returns the first place in a queue, or nil if that is empty.
func (q *Queues[K, V]) Oldest(key K) *Place[V] {
	for i := range q.few[:q.inFew] {
		if q.few[i].key == key {
			return q.few[i].oldest
		}
	}
	if len(q.many) == 0 {
		return nil
	}
	return q.many[key]
}

// Len returns the number of queues that are not empty.
func (q *Queues[K, V]) Len() int { return q.inFew + len(q.many) }

// Keys yields the key of each of those. Values may be removed during the loop, and a queue that has been emptied may still
// be yielded.
func (q *Queues[K, V]) Keys(yield func(K) bool) {
	few := q.few
	for _, e := range few[:q.inFew] {
		if !yield(e.key) {
			return
		}
	}
	for key := range q.many {
		if !yield(key) {
			return
		}
	}
}
