package store

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// A table's name is followed by its condition, if it has one.
	tableInSQL = regexp.MustCompile(`\bFROM (\w+)( PREWHERE \w+ \S+ \S+)?( WHERE |[^.(\w]|$)`)
	// A subquery must see every shard.
	dialect = strings.NewReplacer("instr(", "position(", "lower(", "lowerUTF8(", " IN (SELECT ", " GLOBAL IN (SELECT ")
)

const summedCounts = "sumMap(count_keys, count_values)"

// translate puts the store's SQL in ClickHouse's words, and lets it see only the rows of a snapshot.
func (c *cluster) translate(query SQL, seen *snapshot) SQL {
	text, visible := dialect.Replace(query.Text), seen.condition()
	if strings.Contains(text, "FROM totals_") {
		text = strings.ReplaceAll(text, joinedCounts, fmt.Sprintf("arrayConcat(tupleElement(%s, 1), tupleElement(%[1]s, 2))", summedCounts))
		text = strings.ReplaceAll(text, ", counts FROM", ", arrayConcat(count_keys, count_values) FROM")
	}
	text = strings.ReplaceAll(text, joinedCounts, "arrayStringConcat(groupArray(counts))")
	return SQL{tableInSQL.ReplaceAllStringFunc(text, func(found string) string {
		match := tableInSQL.FindStringSubmatch(found)
		home, condition, rest := match[1], visible, strings.Replace(match[3], " WHERE ", " AND ", 1)
		switch t := tableNamed(home); {
		case home == transactionsTable:
			condition = "1"
		case t == nil: // the levels of some totals together
		case t.dimension != "":
			home, condition = t.home(), fmt.Sprintf("level = %d AND %s", t.level, visible)
		case t.Changes:
			condition = fmt.Sprintf("is_deleted = 0 AND %s AND (kind, name, version) GLOBAL IN (SELECT kind, name, max(version) FROM %s.%s WHERE %[1]s GROUP BY kind, name)", visible, c.database, home)
		}
		return fmt.Sprintf("FROM %s.%s%s WHERE %s%s", c.database, home, match[2], condition, rest)
	}), query.Args}
}

func (*cluster) Search(column string, ids []int64, rowsWith func(where ...SQL) SQL) SQL {
	return rowsWith(oneOf(column, ids))
}

func (*cluster) totals(d Dimension, segments []segment, where []SQL) SQL {
	parts := make([]SQL, len(segments))
	for i, s := range segments {
		parts[i] = s.has().around(fmt.Sprintf("level = %d AND ", s.level), "")
	}
	return selecting(tableNamed(totalsTable(d, bySlice)).home(), join(" OR ", parts...).around("(", ")"), where)
}

func (*cluster) slices(s span, where []SQL) SQL {
	return selecting(slicesTable, s.has().around(fmt.Sprintf("period_start >= %d AND period_start < %d AND ", floor(s.from, slicesPeriod), s.to), ""), where)
}

var narrowest = regexp.MustCompile(`^(id|network|flow) (= |IN \()[-\d,]+\)?$`)

// selecting has a condition on ids tried first, so that the other columns are read only where it holds.
func selecting(home string, during SQL, where []SQL) SQL {
	if at := slices.IndexFunc(where, func(s SQL) bool { return narrowest.MatchString(s.Text) }); at >= 0 {
		home, where = home+" PREWHERE "+where[at].Text, slices.Delete(slices.Clone(where), at, at+1)
	}
	return during.around(home+" WHERE ", "").and(where...)
}

// rollUp runs on each shard by itself. Rows that a writer has added to the next level already are left out.
func (t *clusterTransaction) rollUp(w *Writer, d Dimension, l level, periods span) error {
	h, period := homeOf(tableNamed(totalsTable(d, l))), periodOf(l.seconds())
	columns := make([]string, len(h.names))
	for i, name := range h.names {
		columns[i] = fmt.Sprintf("%s AS rolled_%s", cmp.Or(map[string]string{
			"batch": "max(batch)", "start": period, "id": name, "name": "min(name)", "service": name, "member_of": name,
			"first_at": "min(first_at)", "last_at": "max(last_at)", "min_rtt": "min(min_rtt)", "lowest": "min(lowest)",
			"count_keys": "tupleElement(" + summedCounts + ", 1)", "count_values": "tupleElement(" + summedCounts + ", 2)",
			"level": fmt.Sprintf("toInt64(%d)", l), "is_unrolled": "toInt64(1)", "tx": fmt.Sprintf("toInt64(%d)", t.id),
		}[name], "sum("+name+")"), name)
	}
	statement := fmt.Sprintf("INSERT INTO %s.%s (%s) SELECT %s FROM %[1]s.%[2]s WHERE level = %[5]d AND %s AND is_unrolled = 1 AND %s GROUP BY %s, id, service, member_of",
		t.database, t.layout.local(h.name), strings.Join(h.names, ", "), strings.Join(columns, ", "), l-1, periods.has().Text, t.seen.condition(), period)
	t.hasRows = true
	return t.onEachShard(w.ctx, t.layout, func(node link) error { return node.exec(w.ctx, statement, t.quorum.fewest) })
}
