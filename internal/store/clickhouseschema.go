package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qoescope/qoescope/internal/quantity"
)

// In a cluster every row names its transaction in tx. The levels of a dimension's totals share a table, so that each shard can
// add up its own part of a query, and their counts are two arrays, so that it can roll them up.

const transactionsTable = "transactions"

// slicesPeriod is in seconds. Slices are sorted by subscriber within each, so that both a short time and one subscriber are found quickly.
const slicesPeriod = 300

// home returns the table that holds one's rows in a cluster.
func (t *Table) home() string {
	if t.dimension != "" {
		return "totals_" + string(t.dimension)
	}
	return t.Name
}

// grain is the microseconds of batches in one of its partitions.
func (t *Table) grain() int64 {
	switch {
	case t.Changes:
		return 1
	case t.Name == slicesTable || t.dimension != "" && t.level == bySlice:
		return time.Hour.Microseconds()
	case t.level == byDay:
		return 8 * quantity.Day.Microseconds()
	}
	return quantity.Day.Microseconds()
}

func (*cluster) grain(table string) int64 { return tableNamed(table).grain() }

// local returns the name of the table behind a distributed one.
func (l *layout) local(home string) string {
	if l.name == "" {
		return home
	}
	return home + "_local"
}

// A clusterTable is a home as it is defined.
type clusterTable struct {
	name                    string
	names, types            []string
	partition, order, shard string
	granule                 int
}

func (h *clusterTable) add(kind string, names ...string) {
	for _, name := range names {
		h.names, h.types = append(h.names, name), append(h.types, kind)
	}
}

// homeOf has the table's columns in their order, and then its own. A time that is named in the partition key, if only
// times 0, has its least and greatest kept for each part, so that a query opens no part outside its range.
func homeOf(t *Table) *clusterTable {
	h := &clusterTable{name: t.home(), partition: fmt.Sprintf("intDiv(batch, %d)", t.grain()), order: "id", shard: "intHash64(id)", granule: 2048}
	for _, c := range t.Columns {
		if t.dimension == "" || c.Name != "counts" {
			h.add([...]string{Integer: "Int64", Text: "String", Bytes: "String"}[c.Type], c.Name)
		}
	}
	switch {
	case t.dimension != "":
		grain := func(l level) int64 { return tableNamed(totalsTable(t.dimension, l)).grain() }
		h.add("Array(UInt16)", "count_keys")
		h.add("Array(UInt64)", "count_values")
		h.add("Int64", "level", "is_unrolled")
		h.order, h.granule = "(level, start, id)", 512
		h.partition = fmt.Sprintf("(level, intDiv(batch, multiIf(level = %d, %d, level = %d, %d, %d)) + 0 * start)", bySlice, grain(bySlice), byDay, grain(byDay), grain(byHour))
	case t.Name == slicesTable:
		h.add("Int64", "period_start")
		h.order, h.partition = "(period_start, id)", h.partition+" + 0 * start"
	case t.Name == pagesTable:
		h.order = "seen_at"
	case t.Name == leasesTable:
		h.order = "batch"
	case t.Changes:
		h.add("Int64", "version", "is_deleted")
		h.partition, h.order, h.shard, h.granule = "tuple()", "(kind, name)", "cityHash64(kind, name)", 16 // a body may be a model
	}
	h.add("Int64", "tx")
	return h
}

func clusterTables() (all []*clusterTable) {
	for _, t := range Schema() {
		if t.level == bySlice {
			all = append(all, homeOf(&t))
		}
	}
	log := &clusterTable{name: transactionsTable, partition: "tuple()", order: "(step, tx)", shard: "intHash64(tx)", granule: 2048}
	log.add("Int64", logColumns...)
	return append(all, log)
}

// definitions returns the statements that give a replica of a shard its own tables, and then those that reach all shards.
func (c *cluster) definitions(l *layout, shard int, replica string) []string {
	own, distributed := []string{"CREATE DATABASE IF NOT EXISTS " + c.database}, []string{}
	durable := ""
	if l.isModern {
		durable = ", fsync_after_insert = 1, fsync_part_directory = 1"
	}
	for _, h := range clusterTables() {
		columns := slices.Clone(h.names)
		for i, kind := range h.types {
			if columns[i] += " " + kind; l.isModern {
				columns[i] += " CODEC(ZSTD(1))"
			}
		}
		engine := "MergeTree()"
		if l.isReplicated {
			engine = fmt.Sprintf("ReplicatedMergeTree(%s, %s)", literal(fmt.Sprintf("/clickhouse/qoescope/%s/%d/%s", c.database, shard, h.name)), literal(replica))
		}
		own = append(own, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s.%s (%s) ENGINE = %s PARTITION BY %s ORDER BY %s SETTINGS index_granularity = %d%s",
			c.database, l.local(h.name), strings.Join(columns, ", "), engine, h.partition, h.order, h.granule, durable))
		if l.name != "" {
			distributed = append(distributed, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s.%s AS %[1]s.%[3]s ENGINE = Distributed(%s, '%[1]s', '%[3]s', %[5]s)", c.database, h.name, l.local(h.name), literal(l.name), h.shard))
		}
	}
	return append(own, distributed...)
}

// create can be repeated, and run by several at once. The table that survey looks for comes after every other on every server.
func (c *cluster) create(ctx context.Context, l *layout) error {
	for _, isLast := range []bool{false, true} {
		var servers errgroup.Group
		for shard, replicas := range l.shards {
			for _, host := range replicas {
				all := c.definitions(l, shard+1, host)
				if last := len(all) - 1; isLast {
					all = all[last:]
				} else {
					all = all[:last]
				}
				servers.Go(func() (err error) {
					for i := 0; err == nil && i < len(all); i++ {
						err = c.node(host).exec(ctx, all[i], 0)
					}
					return err
				})
			}
		}
		if err := servers.Wait(); err != nil {
			return err
		}
	}
	return nil
}
