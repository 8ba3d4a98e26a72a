// Command bench times qoescope beside its peers, in one run on one machine, and prints Markdown tables.
//
// Usage, from the repository's root:
//
//	go run ./bench [-only PART] [-runs N] CAPTURE...
//	go run ./bench -only live CAPTURE...
//	go run ./bench -only soak [-rate N] [-for DURATION]
//	go run ./bench -only queries [-rate N] [-data FOLDER]
//	go run ./bench -users TABLE -python PYTHON [-runs N]
//	go run ./bench -only fitters|kqi|radio -python PYTHON [-runs N]
//
// It mixes the captures into large ones, in TMPDIR. It needs Debian's time, nfdump,
// argus-server, libndpi-bin, wireshark-common and zstd. For learners it needs time, and a
// Python with pandas, PyArrow, SciPy, scikit-learn, faiss and LightGBM. Live capture needs root,
// iproute2, tcpreplay, nfdump and curl, and sends only within a network namespace that it makes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/testenv"
)

type bench struct {
	folder, binary string
	runs           int
	mixer          *mixer
	// cluster is the address of two shards, or "" for the embedded store.
	cluster string
}

type options struct {
	only, binary, profile, users, python, data string
	rate, slices                               int
	length                                     time.Duration
	onCluster                                  bool
}

func main() {
	var o options
	flag.StringVar(&o.only, "only", "", "run one part: peers, traffic, memory, interfaces, live, soak, queries, fitters, kqi or radio")
	flag.StringVar(&o.binary, "binary", "", "time the program at this absolute path, in place of a new build")
	flag.StringVar(&o.profile, "profile", "", "write a CPU profile for the compiler to this file, and time nothing")
	flag.StringVar(&o.users, "users", "", "time the learners on this table, which has the columns cluster and src_ip_numeric")
	flag.StringVar(&o.python, "python", "python3", "the Python that runs their peers")
	flag.StringVar(&o.data, "data", "", "keep the history that queries makes in this folder, and use it again")
	flag.IntVar(&o.rate, "rate", 100_000, "the flow records a second that soak and queries send to the server, on loopback")
	flag.IntVar(&o.slices, "slices", 50_000_000, "the size of the history that queries makes")
	flag.DurationVar(&o.length, "for", 20*time.Minute, "how long soak lasts")
	flag.BoolVar(&o.onCluster, "cluster", false, "let soak and queries use two shards of clickhouse-server, on this machine")
	runs := flag.Int("runs", 5, "how often to run each command; the fastest run counts")
	if flag.Parse(); flag.NArg() == 0 && o.users == "" && !slices.Contains([]string{"fitters", "kqi", "radio", "soak", "queries"}, o.only) {
		log.Fatal("name captures, or a table with -users; see go doc ./bench")
	}
	if err := run(flag.Args(), o, max(*runs, 1)); err != nil {
		log.Fatal(err)
	}
}

func run(captures []string, o options, runs int) (err error) {
	b := &bench{runs: runs}
	if len(captures) > 0 {
		if b.mixer, err = newMixer(captures); err != nil {
			return err
		}
	}
	if b.folder, err = os.MkdirTemp("", "qoescope-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.folder)) }()
	if o.profile != "" {
		return b.profile(o.profile)
	}
	if b.binary = o.binary; b.binary == "" {
		b.binary = b.path("qoescope")
		if out, err := exec.Command("go", "build", "-o", b.binary, "./cmd/qoescope").CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w: %s", err, out)
		}
	}
	if o.onCluster {
		servers, err := testenv.StartClickHouse(b.path("clickhouse"), 2, 1)
		defer servers.Stop()
		if err != nil {
			return err
		}
		b.cluster = servers.URL("qoescope")
	}
	switch o.only {
	case "live":
		return b.live()
	case "soak":
		return b.soak(o.rate, o.length)
	case "queries":
		return b.queries(o.data, o.rate, o.slices)
	}
	fmt.Printf("%s, %d cores, the fastest of %d runs\n", runtime.Version(), runtime.NumCPU(), runs)
	switch {
	case o.users != "":
		return b.learners(o.users, o.python)
	case o.only == "fitters":
		return b.fitters(o.python)
	case o.only == "kqi":
		return b.pages(o.python)
	case o.only == "radio":
		return b.radio(o.python)
	}
	for _, part := range []struct {
		name string
		run  func() error
	}{{"peers", b.peers}, {"traffic", b.traffic}, {"memory", b.memory}, {"interfaces", b.interfaces}} {
		if o.only == "" || o.only == part.name {
			if err := part.run(); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.folder, name) }
