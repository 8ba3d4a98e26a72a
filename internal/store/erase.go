package store

import (
	"cmp"
	"context"
	"errors"
	"regexp"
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
	err = s.upkeep.Run(ctx, func() error {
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
	ratings, err := w.ratingsOfSessionsOf(ues)
	remove := func(table string, where SQL) {
		rows, countErr := countOf(w.ctx, w.tx, table, where)
		err, wasFound = cmp.Or(err, countErr, w.tx.Delete(w.ctx, table, where)), wasFound || rows > 0
	}
	// Rows go before those that say whose they are, so that an erasure that was cut short can be repeated.
	if ratings != nil {
		remove(ratingsTable, oneOf("id", ratings).around("ue = '' AND ", ""))
	}
	radio := []string{ratingsTable, countersTable, sessionsTable}
	for _, table := range radio {
		remove(table, ownedBy(ues))
	}
	for _, t := range Schema() {
		switch {
		case t.Name == slicesTable:
			remove(t.Name, join(" OR ", append(asServer, named)...))
		case !slices.Contains(radio, t.Name) && (t.dimension == "" || t.dimension == Subscribers):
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

// A session that no column names is called by its UE and its start.
var unnamedSession = regexp.MustCompile(`^(.*)@\d{4}-\d\d-\d\dt\d\d:\d\d:\d\dz$`)

// ratingsOfSessionsOf returns the ids of the ratings that name no UE, but a session of one of these.
func (w *Writer) ratingsOfSessionsOf(ues []string) (ids []int64, err error) {
	own := map[string]bool{}
	var session string
	for _, table := range []string{countersTable, sessionsTable} {
		err = cmp.Or(err, w.tx.Query(w.ctx, ownedBy(ues).around("SELECT DISTINCT session FROM "+table+" WHERE ", ""), []any{&session}, func() error {
			own[strings.ToLower(session)] = true
			return nil
		}))
	}
	var id int64
	err = cmp.Or(err, w.tx.Query(w.ctx, with("SELECT DISTINCT id, session FROM "+ratingsTable+" WHERE ue = ''"), []any{&id, &session}, func() error {
		session = strings.ToLower(session)
		if ue := unnamedSession.FindStringSubmatch(session); own[session] || ue != nil && slices.ContainsFunc(ues, func(one string) bool { return strings.EqualFold(one, ue[1]) }) {
			ids = append(ids, id)
		}
		return nil
	}))
	return ids, err
}
