package engine

// place is where a value stands in one queue. It lives inside the value, so queueing allocates nothing.
type place[V any] struct {
	prev, next *place[V]
	value      V
	order      uint64 // for telling which of several queues has the oldest
}

// queues holds a circular first-in, first-out list for each pattern. The map points at the oldest.
type queues[V any] struct {
	oldest map[pattern]*place[V]
	pushed uint64
}

func (q *queues[V]) push(p pattern, l *place[V], value V) {
	if q.oldest == nil {
		q.oldest = map[pattern]*place[V]{}
	}
	q.pushed++
	*l = place[V]{prev: l, next: l, value: value, order: q.pushed}
	if head := q.oldest[p]; head != nil {
		l.prev, l.next = head.prev, head
		l.prev.next, head.prev = l, l
	} else {
		q.oldest[p] = l
	}
}

func (q *queues[V]) remove(p pattern, l *place[V]) {
	l.prev.next, l.next.prev = l.next, l.prev
	if l.next == l {
		delete(q.oldest, p)
	} else if q.oldest[p] == l {
		q.oldest[p] = l.next
	}
	*l = place[V]{}
}

// values returns what all the queues hold.
func (q *queues[V]) values() (all []V) {
	for _, head := range q.oldest {
		all = append(all, head.value)
		for l := head.next; l != head; l = l.next {
			all = append(all, l.value)
		}
	}
	return all
}

func (q *queues[V]) empty() bool { return len(q.oldest) == 0 }
