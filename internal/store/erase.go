package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
)

// Erase removes every row and document that is about a subscriber, who may go by several names, and then their traces.
// Totals of groups, services, applications and networks name nobody, and stay.
// The rows are deleted within during, and it reports whether there were any.
func (s *Store) Erase(ctx context.Context, during func(erase func() error) error, names ...string) (wasFound bool, err error) {
	if slices.Contains(names, "") {
		return false, errors.New("nobody can't be erased; name a subscriber")
	}
	err = s.alone(ctx, func() error {
		ctx := context.WithoutCancel(ctx)
		if err := during(func() error {
			return s.Edit(ctx, func(w *Writer) (err error) {
				wasFound, err = w.erase(names)
				return err
			})
		}); err != nil {
			return err
		}
		return s.scrub(ctx) // also where there were none, since an earlier attempt may have failed here
	})
	return wasFound, err
}

func (s *Store) scrub(ctx context.Context) error {
	s.writing.Lock()
	batch := s.nextBatch()
	s.writing.Unlock()
	return s.engine.Scrub(ctx, batch)
}

func (w *Writer) erase(names []string) (wasFound bool, err error) {
	var ids []int64
	var asServer []SQL
	for _, name := range names {
		ids, asServer = append(ids, idOf(name)), append(asServer, with("server = ?", name))
	}
	named := oneOf("id", ids)
	ues, err := w.withIMSIs(names, named)
	if err != nil {
		return false, err
	}
	remove := func(table string, where SQL) {
		var rows int
		err = cmp.Or(err, w.tx.Query(w.ctx, where.around("SELECT count(*) FROM "+table+" WHERE ", ""), []any{&rows}, nothing), w.tx.Delete(w.ctx, table, where))
		wasFound = wasFound || rows > 0
	}
	remove(ratingsTable, ofSessionsOf(ues)) // while the rows that say whose a session is are there
	for _, t := range Schema() {
		switch {
		case t.Name == slicesTable:
			remove(t.Name, join(" OR ", append(asServer, named)...))
		case t.Name == countersTable || t.Name == ratingsTable || t.Name == sessionsTable:
			remove(t.Name, ownedBy(ues))
		case !strings.HasPrefix(t.Name, "totals_") || strings.HasPrefix(t.Name, "totals_"+string(Subscribers)):
			remove(t.Name, named)
		}
	}
	return wasFound, cmp.Or(err, w.dropWarnings())
}

// withIMSIs adds those of a subscriber's leases and pages to the names, since radio rows know a subscriber by the IMSI.
func (w *Writer) withIMSIs(names []string, named SQL) (ues []string, err error) {
	ues = slices.Clone(names)
	var imsi string
	for _, table := range []string{leasesTable, pagesTable} {
		err = cmp.Or(err, w.tx.Query(w.ctx, named.around("SELECT DISTINCT imsi FROM "+table+" WHERE imsi != '' AND ", ""), []any{&imsi}, func() error {
			ues = append(ues, imsi)
			return nil
		}))
	}
	return ues, err
}

// ownedBy is the condition on radio rows that they are of some UEs.
func ownedBy(ues []string) SQL {
	ids := make([]int64, len(ues))
	for i, ue := range ues {
		ids[i] = ownerID(ue, "")
	}
	return oneOf("id", ids)
}

// ofSessionsOf is the condition on ratings that they name no UE, but a session of one of these.
func ofSessionsOf(ues []string) SQL {
	var where []SQL
	for _, table := range []string{countersTable, sessionsTable} {
		where = append(where, ownedBy(ues).around("lower(session) IN (SELECT lower(session) FROM "+table+" WHERE ", ")"))
	}
	// A session that no column names is called by its UE and its start.
	const start = "@____-__-__t__:__:__z"
	for _, ue := range ues {
		where = append(where, with("lower(session) LIKE ? AND lower(left(session, ?)) = lower(?)", "%"+start, -len(start), ue))
	}
	return join(" OR ", where...).around("ue = '' AND (", ")")
}
