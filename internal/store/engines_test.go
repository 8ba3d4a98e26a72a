//go:build cgo

package store

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/testenv"
)

// The servers that tests share, each started when it is first wanted.
var (
	serversFolder string
	stops         []func()
	stopsMutex    sync.Mutex

	twoShards = sync.OnceValues(func() (*testenv.ClickHouse, error) {
		c, err := testenv.StartClickHouse(serversFolder, 2, 1)
		stopLater(c.Stop)
		return c, err
	})
	current = sync.OnceValues(func() (*chdb, error) {
		c, err := startChdb(filepath.Join(serversFolder, "chdb"))
		if err == nil {
			stopLater(func() { _, _ = c.process.Process.Kill(), c.process.Wait() })
		}
		return c, err
	})
)

func stopLater(stop func()) {
	stopsMutex.Lock()
	defer stopsMutex.Unlock()
	stops = append(stops, stop)
}

func TestMain(m *testing.M) {
	var err error
	if serversFolder, err = os.MkdirTemp("", "qoescope-test-"); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	m.Run()
	for _, stop := range stops {
		stop()
	}
	_ = os.RemoveAll(serversFolder) // it is temporary
}

// An opener opens one database, again and again.
type opener func() (Engine, error)

func embedded(t *testing.T) opener {
	path := filepath.Join(t.TempDir(), "test.db")
	return func() (Engine, error) { return OpenEmbedded(path, 256) }
}

func sharedAt(t *testing.T, url string, dial func([]string, time.Duration) link) opener {
	a, err := ParseAddress(url)
	if err != nil {
		t.Fatal(err)
	} else if dial == nil {
		dial = a.dial
	}
	return func() (Engine, error) {
		c := openCluster(a, true, dial)
		c.unsettled = 0 // the tests' writers have one clock
		return c, nil
	}
}

func newDatabase() string { return "test_" + rand.Text() }

func sharded(t *testing.T) opener {
	if lack := testenv.ClickHouseLacks(1); lack != "" {
		testenv.Lacks(t, lack)
	}
	c, err := twoShards()
	if err != nil {
		t.Fatal(err)
	}
	return sharedAt(t, c.URL(newDatabase()), nil)
}

func modern(t *testing.T) opener {
	if _, err := os.Stat(filepath.Join(chdbModules, "chdb")); err != nil {
		testenv.Lacks(t, "chdb: npm install --prefix bin chdb")
	}
	c, err := current()
	if err != nil {
		t.Fatal(err)
	}
	return sharedAt(t, "clickhouse://localhost/"+newDatabase(), func([]string, time.Duration) link { return c })
}

// onEach runs a test on every engine.
func onEach(t *testing.T, r Retention, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, kind := range map[string]func(*testing.T) opener{"embedded": embedded, "shards": sharded, "current": modern} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, kind(t), r))
		})
	}
}
