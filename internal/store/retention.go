package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// Retention says how long after it was stored each kind of row is kept.
type Retention struct {
	// Flows is also that of totals by 10 s, and Samples that of pages, radio counters and ended leases.
	Flows, Samples, Minutes, Hours, Days time.Duration
	// Bytes caps the database. Past it, every age shrinks, and the finer the rows the faster.
	Bytes int64
}

// Uploads are the files that have been stored, by their hashes. They are forgotten with their last rows.
var Uploads = Collection[Upload]{"upload"}

// An Upload is a file that has been stored.
type Upload struct {
	ID       string    `json:"id" doc:"The SHA-256 of the file, uncompressed."`
	Kind     string    `json:"kind"`
	Stored   time.Time `json:"stored"`
	Rows     int       `json:"rows" doc:"Slices of flows, or rows of the table."`
	First    time.Time `json:"first,omitzero"`
	Last     time.Time `json:"last,omitzero"`
	Warnings []string  `json:"warnings,omitempty"`
}

// An expiry is how long a table's rows are kept.
type expiry struct {
	table string
	age   time.Duration
	// yielding is the power of the factor by which its age shrinks under the cap.
	yielding float64
	level    level // of totals, or -1
}

func (r *Retention) expiries() []expiry {
	all := []expiry{
		{slicesTable, r.Flows, 1, -1}, {pagesTable, r.Samples, 0.5, -1}, {countersTable, r.Samples, 0.5, -1}, {leasesTable, r.Samples, 0.5, -1},
		{sessionsTable, r.Hours, 0.25, -1}, {tiersTable, r.Hours, 0.25, -1}, {ratingsTable, r.Hours, 0.25, -1}, {documentsTable, r.Days, 0.125, -1},
	}
	for _, d := range dimensions {
		for l, age := range [levels]time.Duration{r.Flows, r.Minutes, r.Hours, r.Days} {
			all = append(all, expiry{totalsTable(d, level(l)), age, 1 / float64(int(1)<<l), level(l)})
		}
	}
	return all
}

// Expire removes the rows that are too old, and then the oldest while the database is over its cap. It returns the bytes in use.
func (s *Store) Expire(ctx context.Context) (used int64, err error) {
	// A small database shrinks only by being copied, since its rows lie in few groups.
	const mostCopied = 1 << 30
	limit := s.config.Retention.Bytes
	err = s.upkeep.Run(ctx, func() error {
		// What the last pass let expire goes only now, when every reader has learnt of it.
		if err := s.engine.Purge(ctx); err != nil {
			return err
		}
		if used, err = s.shrink(ctx, limit); err != nil || used <= limit || used > mostCopied {
			return err
		} else if err := s.scrub(ctx); err != nil {
			return err
		}
		used, _, err = s.engine.Size(ctx)
		return err
	})
	return used, err
}

func (s *Store) shrink(ctx context.Context, limit int64) (used int64, err error) {
	const shrinking, leastFactor = 0.9, 1e-100
	expiries, now := s.config.Retention.expiries(), s.config.Now().UnixMicro()
	oldest, cutoffs := make([]int64, len(expiries)), make([]int64, len(expiries))
	for factor, isKnown := 1.0, false; factor > leastFactor; factor *= shrinking {
		isDue := false
		for i, e := range expiries {
			where := e.expiring(cutoffs[i])
			if cutoffs[i] = floor(now-int64(float64(e.age.Microseconds())*math.Pow(factor, e.yielding)), s.engine.grain(e.table)); factor == 1 {
				where.Text += fmt.Sprint(" AND batch < ", cutoffs[i]) // so that the usual pass reads next to nothing
			}
			if !isKnown {
				if oldest[i], err = extreme(ctx, s.engine, "min(batch)", where.around(e.table+" WHERE ", ""), none); err != nil {
					return 0, err
				}
			}
			isDue = isDue || oldest[i] < cutoffs[i]
		}
		if isKnown = !isDue && factor < 1; isDue {
			if err := s.expire(ctx, expiries, cutoffs); err != nil {
				return 0, err
			}
		}
		if isDue || factor == 1 {
			var live int64
			if used, live, err = s.size(ctx, limit); err != nil || used <= limit || live <= limit/10*9 {
				break
			}
		}
	}
	return used, err
}

// size doesn't let deletions wait where the database is over its limit.
func (s *Store) size(ctx context.Context, limit int64) (used, live int64, err error) {
	if used, live, err = s.engine.Size(ctx); err != nil || used <= limit || !s.IsShared() {
		return used, live, err
	} else if err := s.engine.Purge(ctx); err != nil {
		return 0, 0, err
	}
	return s.engine.Size(ctx)
}

// expiring is the condition on the rows from a batch on that can expire at all.
func (e *expiry) expiring(from int64) SQL {
	if e.table == documentsTable {
		return with(fmt.Sprintf("batch >= %d AND kind = ?", from), Uploads.Kind)
	}
	return sqlf("batch >= %d", from)
}

func (s *Store) expire(ctx context.Context, expiries []expiry, cutoffs []int64) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	w, err := s.beginAlone(ctx)
	if err != nil {
		return err
	}
	next := s.currentState()
	for l := range next.Lost {
		next.Lost[l] = maps.Collect(maps.All(next.Lost[l]))
	}
	return s.commitState(w, next, func() error {
		for i, e := range expiries {
			where := e.expiring(0).around("", fmt.Sprintf(" AND batch < %d", cutoffs[i]))
			var err error
			switch {
			case e.table == leasesTable:
				err = w.renewLeases(cutoffs[i])
			case e.table == countersTable: // those that were rated are what models learn from, and last as the ratings do
				var rated []int64
				if rated, err = valuesOf[int64](ctx, w.tx, where.around("SELECT DISTINCT id FROM "+e.table+" WHERE ", " AND "+ratedCounters)); rated != nil {
					where.Text += fmt.Sprintf(" AND (NOT (%s) OR batch < %d)", oneOf("id", rated).Text, cutoffs[slices.IndexFunc(expiries, func(e expiry) bool { return e.table == ratingsTable })])
				}
			case e.level >= 0 && e.level < byDay: // a total stays until the next level has it, or would have dropped it
				where.Text += fmt.Sprintf(" AND (start < %d OR batch < %d)", next.Marks[e.level+1], cutoffs[len(cutoffs)-1])
				err = w.noteLosses(e, where, next.Lost[e.level])
			}
			if err := cmp.Or(err, w.tx.Expire(ctx, e.table, where)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *Writer) noteLosses(e expiry, where SQL, lost map[int64]int64) error {
	var day, last int64
	query := where.around(fmt.Sprintf("SELECT start - start %% %d AS midnight, max(start) FROM %s WHERE ", byDay.seconds(), e.table), " GROUP BY midnight")
	return w.tx.Query(w.ctx, query, []any{&day, &last}, func() error {
		lost[day] = max(lost[day], last+e.level.seconds())
		return nil
	})
}
