package store

import (
	"context"
	"database/sql/driver"
	"fmt"
	"time"
)

// A Tier is a subscriber's, as of a run of the model.
type Tier struct {
	Subscriber, Tier, Why, Model string
	Confidence                   float64
	At                           time.Time
}

// AddTier stores one. Those of one transaction are a run.
func (w *Writer) AddTier(t *Tier) error {
	return w.tx.Append(tiersTable, []driver.Value{w.batch, idOf(t.Subscriber), clean(t.Subscriber), t.Tier, thousandths(t.Confidence), clean(t.Why), t.Model})
}

// Tiers returns those of the latest run, or of one tier in it. The filter has no service and no group.
func (s *Store) Tiers(ctx context.Context, f Filter, tier string, l Listing) (all []Tier, err error) {
	latest, err := s.latestTiers(ctx)
	if err != nil {
		return nil, err
	}
	where := append(f.conditions(), latest)
	if tier != "" {
		where = append(where, with("tier = ?", tier))
	}
	var t Tier
	var batch, confidence int64
	query := join(" AND ", where...).around("SELECT batch, name, tier, confidence, why, model FROM "+tiersTable+" WHERE ", fmt.Sprintf(" ORDER BY name LIMIT %d OFFSET %d", l.Limit, l.Offset))
	err = s.engine.Query(ctx, query, []any{&batch, &t.Subscriber, &t.Tier, &confidence, &t.Why, &t.Model}, func() error {
		t.At, t.Confidence = timeOf(batch), fraction(confidence)
		all = append(all, t)
		return nil
	})
	return all, err
}

func (s *Store) latestTiers(ctx context.Context) (SQL, error) {
	batch, err := extreme(ctx, s.engine, "max(batch)", with(tiersTable), 0)
	return sqlf("batch = %d", batch), err
}

// A TierSize is how many subscribers are in one.
type TierSize struct {
	Tier        string
	Subscribers int
}

// TierSizes returns those of the latest run, the largest first.
func (s *Store) TierSizes(ctx context.Context) (all []TierSize, err error) {
	var size TierSize
	latest, err := s.latestTiers(ctx)
	if err != nil {
		return nil, err
	}
	query := latest.around("SELECT tier, count(*) AS size FROM "+tiersTable+" WHERE ", " GROUP BY tier ORDER BY size DESC, tier")
	err = s.engine.Query(ctx, query, []any{&size.Tier, &size.Subscribers}, func() error {
		all = append(all, size)
		return nil
	})
	return all, err
}
