package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/synth"
)

const ms = time.Millisecond

// A keeper copies the records, and holds the pipeline to what Complete promises.
type keeper struct {
	interval time.Duration
	records  []Record
	complete packet.Time
	mostOpen int
	refusal  error
}

func (k *keeper) Add(r *Record) error {
	if k.interval > 0 && r.Period.Add(k.interval) <= k.complete {
		return fmt.Errorf("a record for %v came after that period was complete", r.Period.UTC())
	}
	kept := *r
	kept.Slice, kept.Tally = new(flow.Slice), new(mos.Tally)
	if kept.Merge(r.Slice); r.Tally != nil {
		*kept.Tally = *r.Tally
	}
	k.records = append(k.records, kept)
	return k.refusal
}

func (k *keeper) Complete(t packet.Time) error {
	k.complete = t
	return nil
}

func (k *keeper) run(ctx context.Context, file []byte, maxFlows int) (Stats, error) {
	catalogue, catalogueErr := service.NewCatalogue()
	curves, curvesErr := mos.DefaultModel()
	stream, err := packet.OpenStream([]packet.Input{{Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(file)), nil }}})
	if err := errors.Join(err, catalogueErr, curvesErr); err != nil {
		return Stats{}, err
	}
	defer stream.Close()
	return Run(ctx, Config{
		Directory: subscriber.NewDirectory(nil), Classifier: &service.Classifier{Catalogue: catalogue}, Curves: curves,
		Interval: k.interval, MaxFlows: maxFlows, OpenFlows: func(n int) { k.mostOpen = max(k.mostOpen, n) },
	}, stream, k)
}

func analyze(t *testing.T, file []byte, interval time.Duration, maxFlows int) (*keeper, Stats) {
	t.Helper()
	k := &keeper{interval: interval}
	stats, err := k.run(t.Context(), file, maxFlows)
	if err != nil {
		t.Fatal(err)
	}
	return k, stats
}

// town is 60 subscribers over five minutes. Each looks up a name, fetches from it, and makes a call with a long pause.
func town() []byte {
	c := synth.Capture{SnapLength: 200}
	for i := range 60 {
		at, home := time.Duration(i)*3100*ms, fmt.Sprintf("100.64.0.%d", i)
		client, server := c.Link(home+":40000", "192.0.2.1:443")
		asker, resolver := c.Link(home+":50000", "100.64.255.53:53")
		asker.Datagram(at, synth.DNSQuery(1, "a.googlevideo.com"))
		resolver.Datagram(at+ms, synth.DNSAnswer(1, "a.googlevideo.com", layers.DNSResponseCodeNoErr, server.Address.Addr()))
		client.Download(at+2*ms, synth.Download{Access: 10 * ms, Internet: 20 * ms, Segments: 150, Gap: 300 * ms, LoseAfter: 10 + i})
		_, caller := c.Link(home+":5004", "192.0.2.2:5004")
		caller.Talk(at, synth.Talk{Length: 4 * time.Second, Fate: synth.LoseEvery(5 + i)})
		caller.Talk(at+100*time.Second, synth.Talk{Length: 2 * time.Second})
	}
	return c.Pcap()
}

func TestResultsDoNotDependOnCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	file := town()
	for _, maxFlows := range []int{DefaultMaxFlows, 20} {
		runtime.GOMAXPROCS(1)
		want, wantStats := analyze(t, file, time.Minute, maxFlows)
		if (wantStats.Evicted > 0) != (maxFlows == 20) {
			t.Errorf("%d evicted from a table of %d", wantStats.Evicted, maxFlows)
		}
		for _, cores := range []int{2, 3, 16} {
			runtime.GOMAXPROCS(cores)
			if got, stats := analyze(t, file, time.Minute, maxFlows); stats != wantStats || !reflect.DeepEqual(got.records, want.records) {
				t.Errorf("with a table of %d, %d cores give other records than one", maxFlows, cores)
			}
		}
	}
}

func TestPeriodsAddUpToTheFlow(t *testing.T) {
	file := town()
	whole, _ := analyze(t, file, 0, DefaultMaxFlows)
	if len(whole.records) != 3*60 {
		t.Fatalf("%d flows, want three for each subscriber", len(whole.records))
	}
	for _, interval := range []time.Duration{flow.SliceLength, time.Minute} {
		periods, _ := analyze(t, file, interval, DefaultMaxFlows)
		for _, want := range whole.records {
			var sum flow.Slice
			var tally mos.Tally
			for _, r := range periods.records {
				if r.Client == want.Client && r.Verdict == want.Verdict && r.First.Truncate(interval) == r.Period && r.Last.Truncate(interval) == r.Period {
					sum.Merge(r.Slice)
					tally.Merge(r.Tally)
				}
			}
			if !reflect.DeepEqual(sum, *want.Slice) || tally != *want.Tally {
				t.Fatalf("the periods of %v of %v don't add up to it", interval, want.Client)
			}
			if want.Protocol == packet.TCP && want.App != "YouTube" {
				t.Fatalf("%v did not meet its DNS answer", want.Client)
			}
		}
	}
}

func TestBadMinuteInAGoodCallIsSeen(t *testing.T) {
	var c synth.Capture
	_, caller := c.Link("10.0.0.1:5004", "192.0.2.2:5004")
	caller.Talk(0, synth.Talk{Length: 15 * time.Minute, Fate: func(i int) (time.Duration, bool) { return 0, i/3000 == 7 && i%4 == 0 }})
	k, _ := analyze(t, c.Pcap(), 0, DefaultMaxFlows)
	tally := k.records[0].Tally
	if at := tally.Lowest.At.UTC().Sub(synth.Start); tally.Total().MOS < 4 || tally.Lowest.MOS > 3 || at.Truncate(time.Minute) != 7*time.Minute || tally.PoorTime != time.Minute {
		t.Errorf("%.2f in all, %.2f at %v, poor for %v", tally.Total().MOS, tally.Lowest.MOS, at, tally.PoorTime)
	}
}

func TestFloodIsBoundedAndCounted(t *testing.T) {
	const flood, maxFlows = 60_000, 2000
	var c synth.Capture
	for i := range flood {
		forged, _ := c.Link(fmt.Sprintf("198.18.%d.%d:7", i/256, i%256), fmt.Sprintf("10.0.0.%d:4000", i%200))
		forged.Datagram(time.Duration(i)*100*time.Microsecond, nil)
	}
	_, caller := c.Link("10.0.0.1:5004", "192.0.2.2:5004")
	caller.Talk(0, synth.Talk{Length: 6 * time.Second})
	k, stats := analyze(t, c.Pcap(), 0, maxFlows)
	if len(k.records) != flood+1 || stats.Evicted < flood/2 || k.mostOpen > maxFlows+batchesInFlight*batchPackets {
		t.Errorf("%d flows, %d evicted, %d open at once", len(k.records), stats.Evicted, k.mostOpen)
	}
}

func TestOneDamagedTimeEndsNoOtherFlow(t *testing.T) {
	var c synth.Capture
	_, caller := c.Link("10.0.0.1:5004", "192.0.2.2:5004")
	caller.Talk(0, synth.Talk{Length: 4 * time.Second})
	file := c.Pcap()
	var stray synth.Capture
	other, _ := stray.Link("10.0.0.2:9", "192.0.2.2:9")
	other.Datagram(1000*time.Hour, nil)
	const fileHeader = 24
	middle := fileHeader + (len(file)-fileHeader)/2
	if k, _ := analyze(t, slices.Insert(file, middle, stray.Pcap()[fileHeader:]...), 0, DefaultMaxFlows); len(k.records) != 2 {
		t.Errorf("%d flows, want the call and the stray packet", len(k.records))
	}
}

func TestEveryFrameIsAccountedFor(t *testing.T) {
	var c synth.Capture
	client, _ := c.Link("10.0.0.1:9", "192.0.2.2:9")
	client.Datagram(0, []byte("mirrored twice"))
	c.Add(ms, c.Frames[0].Data)
	c.Add(2*ms, c.Frames[0].Data[:20])
	c.Add(3*ms, synth.Encode(synth.Ethernet(layers.EthernetTypeARP)))
	if k, stats := analyze(t, c.Pcap(), 0, DefaultMaxFlows); stats != (Stats{Frames: 4, NotIP: 1, Duplicates: 1, Undecodable: 1}) || k.records[0].Packets != [2]uint64{1, 0} {
		t.Errorf("%+v, and a flow of %v packets", stats, k.records[0].Packets)
	}
}

func TestRunStopsAtTheFirstError(t *testing.T) {
	file, full := town(), errors.New("disk full")
	k := &keeper{refusal: full}
	if _, err := k.run(t.Context(), file, DefaultMaxFlows); !errors.Is(err, full) || len(k.records) != 1 {
		t.Errorf("error %v after %d records", err, len(k.records))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := new(keeper).run(ctx, file, DefaultMaxFlows); !errors.Is(err, context.Canceled) {
		t.Errorf("error %v", err)
	}
}
