// Package turns lets a few pieces of work run at once, while the rest wait.
package turns

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// Places are taken in the order of asking.
type Places struct{ free *semaphore.Weighted }

// New returns n of them.
func New(n int64) Places { return Places{semaphore.NewWeighted(n)} }

// Run runs work once a place is free, unless ctx ends first.
func (p Places) Run(ctx context.Context, work func() error) error {
	if err := p.free.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.free.Release(1)
	return work()
}
