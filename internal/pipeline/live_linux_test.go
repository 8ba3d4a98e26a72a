package pipeline

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

// A probe is a live capture of a link that carries only what the test sends.
type probe struct {
	*packet.Live
	config Config
	send   func([]byte)
}

func newProbe(t *testing.T) *probe {
	near := testenv.NewNamespace(t)
	name := testenv.Join(near, "", testenv.NewNamespace(t), "").Name
	catalogue, catalogueErr := service.NewCatalogue()
	curves, curvesErr := mos.DefaultModel()
	p := &probe{send: near.Sender(name), config: Config{
		Directory: subscriber.NewDirectory(nil), Classifier: &service.Classifier{Catalogue: catalogue}, Curves: curves, MaxFlows: DefaultMaxFlows,
	}}
	near.Do(func() (err error) {
		p.Live, err = packet.OpenLive(packet.LiveConfig{Interfaces: []string{name}, BufferMiB: 1})
		return errors.Join(err, catalogueErr, curvesErr)
	})
	t.Cleanup(p.Close)
	return p
}

// start returns a function that stops the run.
func (p *probe) start(t *testing.T, sink Sink) func() Stats {
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan Stats, 1)
	go func() {
		stats, err := Run(context.WithoutCancel(ctx), p.config, p.Stream(ctx), sink)
		if err != nil {
			t.Error(err)
		}
		ended <- stats
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	return func() Stats {
		stop()
		return <-ended
	}
}

// A timer is told how long after its tick a period was complete.
type timer struct {
	Each
	late chan time.Duration
}

func (s timer) Complete(t packet.Time) error {
	s.late <- time.Since(t.Add(flow.LongestOpening - flow.Patience).Truncate(flow.SliceLength).Add(flow.Patience).UTC())
	return nil
}

func TestQuietLinkCompletesPeriodsOnOneCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := newProbe(t)
	p.config.Interval = flow.SliceLength
	var open atomic.Int64
	p.config.OpenFlows = func(n int) { open.Store(int64(n)) }
	sink := timer{func(*Record) error { return nil }, make(chan time.Duration, 9)}
	stop := p.start(t, sink)
	var c synth.Capture
	client, _ := c.Link("10.0.0.1:9", "192.0.2.2:9")
	client.Datagram(0, []byte("alone"))
	p.send(c.Frames[0].Data)
	testenv.Eventually(t, "the lone packet is metered", func() bool { return open.Load() == 1 })
	select {
	case late := <-sink.late:
		if late > time.Second {
			t.Errorf("complete %v after its time", late)
		}
	case <-time.After(2 * flow.SliceLength):
		t.Error("no period was completed")
	}
	if stats := stop(); stats != (Stats{Frames: 1}) {
		t.Errorf("%+v", stats)
	}
}

func TestKernelDropsAreNotTheNetworksLoss(t *testing.T) {
	const calls, rounds = 20, 3
	var c synth.Capture
	for i := range calls { // each loses fewer packets in a hole than would look like a jump in numbering
		_, caller := c.Link(fmt.Sprintf("10.0.0.%d:5004", i+1), "192.0.2.2:5004")
		caller.Talk(0, synth.Talk{Length: 20 * time.Second})
	}
	client, _ := c.Link("10.0.0.1:40000", "192.0.2.1:443")
	client.Download(0, synth.Download{Access: 10 * ms, Internet: 20 * ms, Segments: 1000, Gap: 20 * ms})
	p, k, frames := newProbe(t), new(keeper), c.Sorted()
	gate := make(chan struct{}, 1) // the pipeline stalls while it is full
	p.config.OpenFlows = func(int) { gate <- struct{}{}; <-gate }
	stop, sent := p.start(t, k), 0
	send := func() {
		if sent == len(frames) {
			t.Fatal("the ring never filled")
		}
		p.send(frames[sent].Data)
		sent++
	}
	for range rounds {
		func() {
			gate <- struct{}{}
			defer func() { <-gate }()
			for before := p.Stats()[0].Drops; p.Stats()[0].Drops < before+10*calls; {
				send()
			}
		}()
		time.Sleep(300 * ms) // for it to catch up; if it has not, the hole is only longer
		for range 10 * calls {
			send()
		}
	}
	stats, kernel := stop(), p.Stats()[0]
	if stats.Frames != kernel.Packets || stats.Frames+kernel.Drops != uint64(sent) || len(k.records) != calls+1 {
		t.Fatalf("%d flows of %+v; sent %d, and the kernel says %+v", len(k.records), stats, sent, kernel)
	}
	for _, r := range k.records {
		before, after := r.Loss[flow.Down][flow.Internet], r.Loss[flow.Down][flow.Access]
		if before.All < 20 || before.Bad+after.Bad > 0 || (r.Missed > 0) != (r.Protocol == packet.TCP) {
			t.Errorf("%v: loss %+v and %+v, with %d missed", r.Client, before, after, r.Missed)
		}
	}
}
