package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"net/netip"
	"time"

	"github.com/qoescope/qoescope/internal/subscriber"
)

// AddLeases stores leases as they are now. One that has ended is added again, with its end.
func (w *Writer) AddLeases(leases []subscriber.Lease) error {
	for _, l := range leases {
		row := []driver.Value{w.batch, idOf(l.Name), clean(l.Name), clean(l.Session), l.Network.String(), clean(l.IMSI), clean(l.Cell), micros(l.From), micros(l.Until)}
		if err := w.tx.Append(leasesTable, row); err != nil {
			return err
		}
	}
	return nil
}

// Leases returns those that were held at some time in a range.
func (s *Store) Leases(ctx context.Context, r Range) ([]subscriber.Lease, error) {
	return leasesOf(ctx, s.engine, sqlf("first_at < %d", r.To.UnixMicro()), fmt.Sprint("ended > ", r.From.UnixMicro()))
}

// Settled returns a time from which on NewLeases has every lease that is still to be stored.
func (s *Store) Settled(ctx context.Context) (time.Time, error) {
	batch, err := s.engine.Settled(ctx, s.config.Now().UnixMicro())
	return time.UnixMicro(batch), err
}

// NewLeases returns those that were stored, or ended, since a time.
func (s *Store) NewLeases(ctx context.Context, since time.Time) ([]subscriber.Lease, error) {
	return leasesOf(ctx, s.engine, sqlf("batch >= %d", since.UnixMicro()), "1 = 1")
}

// renewLeases adds the open ones that would expire again, since they stay however old.
func (w *Writer) renewLeases(cutoff int64) error {
	open, err := leasesOf(w.ctx, w.tx, sqlf("id IN (SELECT id FROM %s WHERE batch < %d)", leasesTable, cutoff), fmt.Sprintf("ended = %d AND max(batch) < %d", int64(none), cutoff))
	return cmp.Or(err, w.AddLeases(open))
}

func leasesOf(ctx context.Context, in Reader, where SQL, having string) (all []subscriber.Lease, err error) {
	var l subscriber.Lease
	var network string
	var from, until int64
	query := where.around("SELECT session, network, first_at, min(last_at) AS ended, min(name), min(imsi), min(cell) FROM "+leasesTable+" WHERE ", " GROUP BY session, network, first_at HAVING "+having)
	err = in.Query(ctx, query, []any{&l.Session, &network, &from, &until, &l.Name, &l.IMSI, &l.Cell}, func() (err error) {
		l.From, l.Until = timeOf(from), timeOf(until)
		l.Network, err = netip.ParsePrefix(network)
		all = append(all, l)
		return err
	})
	return all, err
}
