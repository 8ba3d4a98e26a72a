package api

import (
	"context"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// Subscriber returns the stored name of one who is given by name or address, and "" for "".
// An address stands for itself where it has traffic of its own in the range, and else for who has it now.
// The store is asked only where those two differ.
func (a *API) Subscriber(ctx context.Context, given string, r store.Range) (string, error) {
	own, holder := a.Labels.Pseudonyms.Of(given), a.StoredNow(given)
	if own == holder {
		return own, nil
	}
	if hasOwn, err := a.Store.Has(ctx, store.Subscribers, r, own); hasOwn || err != nil {
		return own, err
	}
	return holder, nil
}

// StoredNow returns the name under which new traffic of a subscriber, given by name or address, is stored.
func (a *API) StoredNow(name string) string {
	if holder, err := subscriber.ParseNetwork(name); err == nil {
		_, account := a.Labels.Directory.Standing(holder.Addr(), packet.TimeOf(time.Now()))
		name = subscriber.Of(holder.Addr(), account).String()
	}
	return a.Labels.Pseudonyms.Of(name)
}
