// Package spare keeps objects for reuse, so that a steady load makes no garbage.
package spare

import "sync"

const (
	// slabSize objects are allocated at once. More would pin memory that a few of them keep alive.
	slabSize = 16
	// leastKept spares are kept however few objects are in use.
	leastKept = 512
)

// A Pool lends objects. It belongs to one goroutine at a time, so its objects stay in that core's cache.
// It keeps no more spares than it has lent, and lets the collector have the rest, so memory shrinks after a flood.
type Pool[T any] struct {
	spares []*T
	fresh  []T
	lent   int
	// surplus serves a load that comes back before the collector does.
	surplus sync.Pool
}

// Get returns a zero object, or one just as it was put back.
func (p *Pool[T]) Get() *T {
	p.lent++
	if n := len(p.spares) - 1; n >= 0 {
		x := p.spares[n]
		p.spares[n], p.spares = nil, p.spares[:n]
		return x
	}
	if len(p.fresh) == 0 {
		if x, ok := p.surplus.Get().(*T); ok {
			return x
		}
		p.fresh = make([]T, min(p.lent, slabSize))
		clear(p.fresh) // a new page that is read before it is written faults twice
	}
	x := &p.fresh[0]
	p.fresh = p.fresh[1:]
	return x
}

// Put takes back an object that Get returned.
func (p *Pool[T]) Put(x *T) {
	p.lent--
	p.spares = append(p.spares, x)
	for n := len(p.spares) - 1; n >= p.lent+leastKept; n-- {
		p.surplus.Put(p.spares[n])
		p.spares[n], p.spares = nil, p.spares[:n]
	}
}
