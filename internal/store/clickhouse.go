package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A cluster is a ClickHouse database, on one plain server or on shards. Rows go in and out through any one server.
// Only what must reach each server's own tables, such as the schema and roll-ups, is sent to each.
type cluster struct {
	*Address
	mayCreate bool
	front     link
	dial      func(hosts []string, patience time.Duration) link
	// unsettled is that constant, but in tests.
	unsettled time.Duration

	preparing sync.Mutex
	layout    *layout
	checked   time.Time    // the clocks
	created   atomic.Value // on which servers

	mutex sync.Mutex
	nodes map[string]link
	// settled is a transaction before which each is committed or has a row that aborts it.
	settled   int64
	deletions []deletion
	compacted time.Time
}

// A layout is how the database is spread.
type layout struct {
	// name is the cluster's, or "" for one plain server.
	name string
	// shards has each replica's address.
	shards                 [][]string
	isReplicated, isModern bool
}

// OpenCluster says nothing to the servers yet. Unless it may create the tables, it needs no right but to read.
func OpenCluster(a *Address, mayCreate bool) Engine { return openCluster(a, mayCreate, a.dial) }

func openCluster(a *Address, mayCreate bool, dial func([]string, time.Duration) link) *cluster {
	return &cluster{Address: a, mayCreate: mayCreate, front: dial(a.hosts, time.Minute), dial: dial, unsettled: unsettled, nodes: map[string]link{}, compacted: time.Now()}
}

// node returns a link for long work, to one server, or for "" to any.
func (c *cluster) node(host string) link {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.nodes[host] == nil {
		hosts := c.hosts
		if host != "" {
			hosts = []string{host}
		}
		c.nodes[host] = c.dial(hosts, 6*time.Hour)
	}
	return c.nodes[host]
}

func (c *cluster) Close() error {
	err := c.front.close()
	for _, node := range c.nodes {
		err = errors.Join(err, node.close())
	}
	return err
}

// hasStepped reports whether the clock has been set since a time.
func hasStepped(since time.Time) bool {
	now := time.Now()
	return (now.Round(0).Sub(since.Round(0)) - now.Sub(since)).Abs() > time.Second
}

// prepare compares the clocks every minute and after a step, and finds or makes the tables.
func (c *cluster) prepare(ctx context.Context) (*layout, error) {
	c.preparing.Lock()
	l, isChecked := c.layout, time.Since(c.checked) < time.Minute && !hasStepped(c.checked)
	if c.preparing.Unlock(); isChecked {
		return l, nil
	}
	var theirs int64
	var version string
	asked := time.Now()
	if err := c.front.Query(ctx, with("SELECT toInt64(now()), version()"), []any{&theirs, &version}, nothing); err != nil {
		return nil, err
	} else if at := time.Unix(theirs, 0); asked.Sub(at) > mostSkew || time.Until(at) > mostSkew {
		return nil, fmt.Errorf("%v: its clock and ours are %v apart, and may be %v; set both by NTP", c, time.Until(at).Abs().Round(time.Second), mostSkew)
	}
	l, err := c.survey(ctx, version) // each time, since shards can be added
	if err != nil {
		return nil, err
	}
	c.preparing.Lock()
	defer c.preparing.Unlock()
	c.layout, c.checked = l, time.Now()
	return l, nil
}

var clusterOfTable = regexp.MustCompile(`^Distributed\('?(.*?)'?,`)

// survey goes by the table that is made last. So the address needs the cluster's name only until there is one.
func (c *cluster) survey(ctx context.Context, version string) (*layout, error) {
	const firstWithCodecs = 21
	major, _ := strconv.Atoi(strings.Split(version, ".")[0])
	l := &layout{name: c.cluster, isModern: major >= firstWithCodecs}
	engines, err := valuesOf[string](ctx, c.front, with("SELECT engine_full FROM system.tables WHERE database = ? AND name = ?", c.database, transactionsTable))
	if err != nil {
		return nil, err
	} else if engines != nil {
		own := append(clusterOfTable.FindStringSubmatch(engines[0]), "", "")[1]
		if l.name != "" && l.name != own {
			return nil, fmt.Errorf("%v: its tables are on %s, and not on the cluster %s; leave ?cluster= out, or name another database", c, cmp.Or(own, "one server"), l.name)
		}
		l.name = own
	}
	if err := c.findShards(ctx, l); err != nil {
		return nil, err
	}
	switch servers := fmt.Sprint(l.shards); {
	case l.name == "" && len(c.hosts) > 1:
		return nil, fmt.Errorf("%v: each of several servers would keep a part of the history; name their cluster with ?cluster=", c)
	case engines == nil && !c.mayCreate:
		return nil, &clusterError{fmt.Sprintf("%v: it has no tables of qoescope's; check the database's name, or start the main server first", c), []error{ErrAway}}
	case c.mayCreate && (c.created.Swap(servers) != servers || engines == nil): // a server that was added needs them too
		if err = c.create(ctx, l); err != nil {
			c.created.Store("")
		}
		if engines != nil && errors.Is(err, ErrAway) { // a replica may be down
			err = nil
		}
	}
	return l, err
}

func (c *cluster) findShards(ctx context.Context, l *layout) error {
	if l.name == "" {
		l.shards = [][]string{{""}}
		return nil
	}
	var shard, replica int
	var host, port string
	err := c.front.Query(ctx, with("SELECT shard_num, replica_num, host_name, toString(port) FROM system.clusters WHERE cluster = ? ORDER BY shard_num, replica_num", l.name), []any{&shard, &replica, &host, &port}, func() error {
		if len(l.shards) < shard {
			l.shards = append(l.shards, nil)
		}
		l.shards[shard-1], l.isReplicated = append(l.shards[shard-1], c.nodeAt(host, port)), l.isReplicated || replica > 1
		return nil
	})
	if err == nil && l.shards == nil {
		return fmt.Errorf("%v: it knows no cluster %q; give one of system.clusters", c, l.name)
	}
	return err
}

// system returns a system table as one replica of each shard has it.
func (l *layout) system(table string) string {
	if l.name == "" {
		return "system." + table
	}
	return fmt.Sprintf("cluster(%s, system, %s)", literal(l.name), table)
}

// A quorum is how many replicas are up, on the shard with the fewest and on that with the most. An insert that goes to all
// shards can wait only for the fewest, and any further replicas get its rows in their own time.
type quorum struct{ fewest, most int }

func (c *cluster) quorum(ctx context.Context, l *layout) (q quorum, err error) {
	if l.isReplicated {
		query := with("SELECT min(active_replicas), max(active_replicas) FROM "+l.system("replicas")+" WHERE database = ? AND table = ?", c.database, l.local(transactionsTable))
		err = c.front.Query(ctx, query, []any{&q.fewest, &q.most}, nothing)
	}
	return q, err
}

// onEachShard runs work on a replica that is up and not behind.
func (c *cluster) onEachShard(ctx context.Context, l *layout, work func(link) error) error {
	var shards errgroup.Group
	for i, replicas := range l.shards {
		shards.Go(func() (err error) {
			for _, host := range replicas {
				var behind int64
				if behind, err = extreme(ctx, c.node(host), "max(absolute_delay)", with("system.replicas WHERE database = ?", c.database), 0); err == nil && behind < int64(stalest.Seconds()) {
					return work(c.node(host))
				}
			}
			return cmp.Or(err, fmt.Errorf("%v: %w (shard %d has no replica that is up to date)", c, ErrAway, i+1))
		})
	}
	return shards.Wait()
}

func (*cluster) IsShared() bool { return true }

func (c *cluster) Query(ctx context.Context, query SQL, into []any, each func() error) error {
	seen, err := c.snapshot(ctx)
	if err != nil {
		return err
	}
	return c.front.Query(ctx, c.translate(query, seen), into, each)
}

// Size counts one replica of each shard.
func (c *cluster) Size(ctx context.Context) (used, live int64, err error) {
	l, err := c.prepare(ctx)
	if err == nil {
		used, err = extreme(ctx, c.front, "sum(bytes_on_disk)", with(l.system("parts")+" WHERE active AND database = ?", c.database), 0)
	}
	return used, used, err
}

// Backup takes what one snapshot sees. An embedded store drops the totals beyond its marks as it rolls up, so those need no care.
func (c *cluster) Backup(ctx context.Context, path string) (err error) {
	const memoryMiB = 1024
	seen, err := c.snapshot(ctx)
	if err != nil {
		return err
	}
	file, err := OpenEmbedded(path, memoryMiB)
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(path) // it may be gone
		}
	}()
	from := &Writer{tx: &clusterTransaction{cluster: c, seen: seen, via: c.node("")}}
	st, _, err := Join(c, Config{}).readState(ctx, from)
	if err != nil {
		return err
	}
	return Join(file, Config{}).transact(ctx, func(w *Writer) error {
		for _, t := range Schema() {
			if err := eachRow(ctx, from.tx, &t, with("1 = 1"), func(row []driver.Value) error { return w.tx.Append(t.Name, row) }); err != nil {
				return err
			}
		}
		return cmp.Or(w.tx.Delete(ctx, documentsTable, with("kind IN (?, ?)", stateDocuments.Kind, Probes.Kind)), stateDocuments.Add(w, "", st))
	})
}
