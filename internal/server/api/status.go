package api

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/store"
)

// The states of a server.
const (
	Healthy  = "ok"
	DiskFull = "disk_full"
	Failing  = "store_failing"
)

// Status is how the server fares. Its counts are since it started.
type Status struct {
	State      string   `json:"state" enum:"ok,disk_full,store_failing"`
	Problems   []string `json:"problems,omitempty"`
	Sources    []Source `json:"sources" nullable:"false"`
	Stored     uint64   `json:"records_stored" doc:"From live sources."`
	Waiting    uint64   `json:"records_waiting"`
	Dropped    uint64   `json:"records_dropped" doc:"Since the store could not take them."`
	StoreBytes int64    `json:"store_bytes"`
	SpoolBytes int64    `json:"spool_bytes" doc:"What waits on disk for a cluster."`
	OpenFlows  int64    `json:"open_flows"`
	Leases     int      `json:"open_leases"`
}

// A Source is an interface, an exporter of flows, the collector that those send to, RADIUS, or the demo.
type Source struct {
	Kind     string    `json:"kind" enum:"interface,collector,exporter,radius,simulation"`
	Name     string    `json:"name"`
	Received uint64    `json:"received" doc:"Packets, datagrams, flows or requests."`
	Dropped  uint64    `json:"dropped"`
	Last     time.Time `json:"last,omitzero"`
	Detail   string    `json:"detail,omitempty"`
}

func (a *API) addStatus() {
	register(a, operation("GET /status", "The sources, their drops and the store's state"), func(context.Context, *nothing) (*answer[Status], error) { return &answer[Status]{a.Status()}, nil })
}

func (a *API) addProbes() {
	register(a, operation("GET /probes", "What each process that writes to the cluster last said of itself"), func(ctx context.Context, _ *nothing) (*answer[Items[store.Probe]], error) {
		return itemsOf(store.Probes.All(ctx, a.Store))
	})
	register(a, operation("DELETE /probes/{name}", "Forget a probe that is retired, by its id"), func(ctx context.Context, in *named) (*nothing, error) {
		return gone(store.Probes.Remove(ctx, a.Store, in.Name))
	})
}

// health says no more than the state, since it needs no token.
func (a *API) health(w http.ResponseWriter, _ *http.Request) {
	state := a.Status().State
	if w.Header().Set("Content-Type", "application/json"); state != Healthy {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintf(w, "{\"status\":%q}\n", state)
}

func (a *API) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{a})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: mostQueries})
}

// A collector has no label for a subscriber, of whom there may be a million.
type collector struct{ *API }

// Describe says nothing, since a metric that was not measured is absent.
func (collector) Describe(chan<- *prometheus.Desc) {}

// recent is the window of the metrics of traffic.
const recent = 5 * time.Minute

func (c collector) Collect(out chan<- prometheus.Metric) {
	add := func(name, help string, value float64, labels prometheus.Labels) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		if metric, err := prometheus.NewConstMetric(prometheus.NewDesc("qoescope_"+name, help, nil, labels), kind, value); err == nil && !math.IsNaN(value) {
			out <- metric
		}
	}
	status, healthy := c.Status(), 0.0
	if status.State == Healthy {
		healthy = 1
	}
	add("healthy", "1 while the store takes writes.", healthy, nil)
	add("records_stored_total", "Records of live sources that were stored.", float64(status.Stored), nil)
	add("records_dropped_total", "Records that the store could not take.", float64(status.Dropped), nil)
	add("records_waiting", "Records in memory, or in the spool.", float64(status.Waiting), nil)
	add("store_bytes", "The size of the database's rows.", float64(status.StoreBytes), nil)
	add("spool_bytes", "What waits on disk for a cluster.", float64(status.SpoolBytes), nil)
	add("open_flows", "Flows that are being measured.", float64(status.OpenFlows), nil)
	add("open_leases", "Addresses that RADIUS has given out.", float64(status.Leases), nil)
	add("alert_delivery_failures_total", "Attempts to deliver a notice that failed.", float64(c.Alerts.Failures()), nil)
	for _, s := range status.Sources {
		labels := prometheus.Labels{"kind": s.Kind, "source": s.Name}
		add("source_received_total", "Packets, datagrams, flows or requests.", float64(s.Received), labels)
		if add("source_dropped_total", "Those that were lost or refused.", float64(s.Dropped), labels); !s.Last.IsZero() {
			add("source_last_timestamp_seconds", "When the last came.", float64(s.Last.Unix()), labels)
		}
	}
	if c.Role == Probe {
		return
	}
	ctx, stop := context.WithTimeout(context.Background(), queryTime)
	defer stop()
	if open, err := c.Alerts.Open(ctx); err == nil {
		add("open_alerts", "Alerts that have not ended.", float64(len(open)), nil)
	}
	end := time.Now().Add(-c.Alerts.Lag).Truncate(flow.SliceLength)
	all, _, _ := c.Store.Overview(ctx, store.Range{From: end.Add(-recent), To: end}) // the state above says why it has none
	for kind, t := range all.Services {
		labels, brief := prometheus.Labels{"service": kind.String()}, t.Brief()
		failures, _ := brief.Failures()
		pageMs, _ := brief.PageMs()
		add("service_mos", "The MOS of the last 5 minutes.", t.MOS(), labels)
		add("service_bits_per_second", "The mean rate of the last 5 minutes, both ways.", 8*float64(t.TotalBytes())/recent.Seconds(), labels)
		add("service_failed_connections_ratio", "The share of connections that went unanswered in the last 5 minutes.", failures, labels)
		add("service_page_seconds", "The typical time to a page's first byte in the last 5 minutes.", pageMs/1000, labels)
	}
}
