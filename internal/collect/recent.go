package collect

// A recent is a map that forgets the entry longest unused when it is full.
type recent[K comparable, V any] struct {
	limit   int
	entries map[K]*entry[K, V]
	ring    entry[K, V] // the oldest is after it, and the newest before it
	evicted func(K, V)  // if set, is told what is forgotten for room
}

type entry[K comparable, V any] struct {
	key           K
	value         V
	before, after *entry[K, V]
}

func newRecent[K comparable, V any](limit int) *recent[K, V] {
	r := &recent[K, V]{limit: limit, entries: map[K]*entry[K, V]{}}
	r.ring.before, r.ring.after = &r.ring, &r.ring
	return r
}

func (e *entry[K, V]) unlink() { e.before.after, e.after.before = e.after, e.before }

func (r *recent[K, V]) link(e *entry[K, V]) *V {
	e.before, e.after = r.ring.before, &r.ring
	e.before.after, e.after.before = e, e
	return &e.value
}

// find returns nil where there is no entry.
func (r *recent[K, V]) find(key K) *V {
	e := r.entries[key]
	if e == nil {
		return nil
	}
	e.unlink()
	return r.link(e)
}

// at adds a zero value where there is no entry.
func (r *recent[K, V]) at(key K) *V {
	if value := r.find(key); value != nil {
		return value
	}
	if len(r.entries) >= r.limit {
		oldest := r.ring.after
		if r.remove(oldest.key); r.evicted != nil {
			r.evicted(oldest.key, oldest.value)
		}
	}
	e := &entry[K, V]{key: key}
	r.entries[key] = e
	return r.link(e)
}

func (r *recent[K, V]) remove(key K) {
	if e := r.entries[key]; e != nil {
		e.unlink()
		delete(r.entries, key)
	}
}

// all goes from the oldest entry, and lets the loop remove the one that it is at.
func (r *recent[K, V]) all(yield func(K, V) bool) {
	for e := r.ring.after; e != &r.ring && yield(e.key, e.value); {
		e = e.after
	}
}
