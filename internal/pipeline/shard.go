package pipeline

import (
	"net/netip"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// A flow's service is decided once, so that every view agrees: at its end, or when
// it has shown how it behaves. Its slices wait until then to be scored.
const (
	earliestVerdict = 30 * time.Second
	verdictPackets  = 200
	latestVerdict   = time.Minute
)

// A Record is one flow, or one period of it.
type Record struct {
	// Period is the start of the interval, where the run has one.
	Period         packet.Time
	Subscriber     subscriber.Subscriber
	Client, Server netip.AddrPort
	Protocol       packet.Protocol
	Name           string
	service.Verdict
	*flow.Slice
	// Tally is nil where nothing was scored.
	Tally *mos.Tally
	// Features are those of the flow from its start.
	Features flow.Features

	start   packet.Time // with arrival, the key that records are sorted by
	arrival int
}

var recordPool = sync.Pool{New: func() any { return new(Record) }}

func (r *Record) release() {
	r.Slice.Release()
	*r = Record{}
	recordPool.Put(r)
}

// A shard meters and scores the flows of some subscribers.
type shard struct {
	*Config
	meter    *flow.Meter
	records  []*Record
	spare    []*scorer
	evidence service.Evidence
}

func newShard(config *Config) *shard {
	s := &shard{Config: config}
	s.meter = flow.NewMeter(config.Directory, s.newScorer)
	return s
}

func (s *shard) run(b *batch, work *shardWork) {
	s.records = work.records[:0]
	for _, i := range work.packets {
		s.meter.Add(&b.packets[i])
	}
	switch b.then {
	case advance:
		s.meter.Advance(b.now)
	case finish:
		s.meter.Close(b.now)
	case carryOn:
	}
	work.evicted = s.meter.Trim(b.limit, b.now)
	work.records, work.load = s.records, s.meter.Load()
}

func (s *shard) newScorer() flow.Observer {
	if n := len(s.spare); n > 0 {
		spare := s.spare[n-1]
		s.spare = s.spare[:n-1]
		return spare
	}
	return &scorer{shard: s}
}

type heldSlice struct {
	slice      *flow.Slice
	conditions flow.Conditions
}

// A scorer decides one flow's service, scores its slices and adds them up into records.
type scorer struct {
	shard   *shard
	held    []heldSlice
	decided bool
	verdict service.Verdict
	period  packet.Time
	sum     *flow.Slice
	tally   *mos.Tally
}

func (s *scorer) Slice(f *flow.Flow, slice *flow.Slice, conditions *flow.Conditions) {
	if s.decided {
		s.add(f, slice, conditions)
		return
	}
	s.held = append(s.held, heldSlice{slice, *conditions})
	s.decideIfDue(f, slice.Last)
}

func (s *scorer) Advance(f *flow.Flow, now packet.Time) {
	s.decideIfDue(f, now)
	if interval := s.shard.Interval; interval > 0 && now.Sub(s.period) >= interval+flow.Patience {
		s.emit(f)
	}
}

func (s *scorer) End(f *flow.Flow) {
	if !s.decided {
		s.decide(f)
	}
	s.emit(f)
	s.decided = false
	s.shard.spare = append(s.shard.spare, s)
}

func (s *scorer) decideIfDue(f *flow.Flow, now packet.Time) {
	if age := now.Sub(f.First); !s.decided && (age >= latestVerdict || age >= earliestVerdict && f.Packets() >= verdictPackets) {
		s.decide(f)
	}
}

func (s *scorer) decide(f *flow.Flow) {
	evidence := &s.shard.evidence
	*evidence = service.Evidence{Clues: f.Clues(), Protocol: f.Protocol, Client: f.Client, Server: f.Server, Features: f.Features}
	s.verdict, s.decided = s.shard.Classifier.Classify(evidence), true
	for i := range s.held {
		s.add(f, s.held[i].slice, &s.held[i].conditions)
	}
	if s.held = s.held[:0]; cap(s.held) > 1 {
		s.held = nil
	}
}

func (s *scorer) add(f *flow.Flow, slice *flow.Slice, conditions *flow.Conditions) {
	if interval := s.shard.Interval; interval > 0 && slice.Last.Truncate(interval) != s.period {
		s.emit(f)
		s.period = slice.Last.Truncate(interval)
	}
	var planKbps [2]float64
	if account := f.Subscriber().Account; account != nil {
		planKbps = [2]float64{flow.Up: account.UpKbps, flow.Down: account.DownKbps}
	}
	if score, ok := s.shard.Curves.Score(s.verdict.Service, conditions, planKbps); ok {
		if s.tally == nil {
			s.tally = new(mos.Tally)
		}
		s.tally.Add(&score, slice, conditions.Active)
	}
	if s.sum == nil {
		s.sum = slice
		return
	}
	s.sum.Merge(slice)
	slice.Release()
}

func (s *scorer) emit(f *flow.Flow) {
	if s.sum == nil {
		return
	}
	r := recordPool.Get().(*Record)
	*r = Record{
		Period: s.period, Subscriber: f.Subscriber(), Client: f.Client, Server: f.Server, Protocol: f.Protocol, Name: f.Name(),
		Verdict: s.verdict, Slice: s.sum, Tally: s.tally, Features: f.Features,
	}
	s.sum, s.tally = nil, nil
	s.shard.records = append(s.shard.records, r)
}
