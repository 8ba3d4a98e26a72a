package pipeline

import (
	"math"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
)

// A scorer decides one flow's service, scores its slices and adds them up into records. The service is decided
// once, so that every view agrees: at the flow's end, or after its opening. Its slices wait until then to be scored.
type scorer struct {
	shard   *shard
	decided bool
	emitted bool
	verdict service.Verdict
	sum     *flow.Slice // of the current period
	period  packet.Time
	tally   *mos.Tally
	opening *service.Evidence
	// Until the service is decided, conditions wait to be scored and finished periods to be emitted.
	unscored []flow.Conditions
	finished []*flow.Slice
}

func (s *scorer) periodOf(t packet.Time) packet.Time {
	if s.shard.Interval == 0 {
		return 0
	}
	return t.Truncate(s.shard.Interval)
}

func (s *scorer) Slice(f *flow.Flow, slice *flow.Slice, conditions *flow.Conditions) {
	if period := s.periodOf(conditions.Start); period != s.period {
		s.endPeriod(f)
		s.period = period
	}
	if s.sum == nil {
		s.sum = slice
	} else {
		s.sum.Merge(slice)
		s.shard.meter.Recycle(slice)
	}
	if s.decided {
		s.score(f, conditions)
	} else if conditions.Active > 0 || conditions.Outage > 0 {
		s.unscored = append(s.unscored, *conditions)
	}
	s.decideIfDue(f, s.sum.Last)
}

func (s *scorer) Advance(f *flow.Flow, now packet.Time) (next packet.Time) {
	s.decideIfDue(f, now)
	if interval := s.shard.Interval; interval > 0 && now.Sub(s.period) >= interval+flow.Patience && s.decided {
		s.endPeriod(f)
	}
	switch {
	case !s.decided:
		return f.OpeningEnds()
	case s.emitPage(f, now):
		return now
	case s.shard.Interval > 0 && s.sum != nil:
		return s.period.Add(s.shard.Interval)
	}
	return math.MaxInt64
}

func (s *scorer) End(f *flow.Flow) {
	if !s.decided {
		s.decide(f)
	}
	s.endPeriod(f)
	s.emitPage(f, f.Last)
	s.decided, s.emitted = false, false
	s.shard.spareScorers.Put(s)
}

func (s *scorer) decideIfDue(f *flow.Flow, now packet.Time) {
	if !s.decided && now >= f.OpeningEnds() {
		s.decide(f)
	}
}

func (s *scorer) decide(f *flow.Flow) {
	evidence := s.shard.evidenceOf(f)
	s.verdict, s.decided = s.shard.Classifier.Classify(evidence), true
	if s.opening = nil; s.shard.KeepsOpenings && evidence.IsTelling() {
		s.opening = evidence.Clone()
	}
	f.ForgetShape()
	unscored := s.unscored
	for _, sum := range s.finished {
		period := s.periodOf(sum.Last)
		for ; len(unscored) > 0 && s.periodOf(unscored[0].Start) == period; unscored = unscored[1:] {
			s.score(f, &unscored[0])
		}
		s.emit(f, period, sum)
	}
	for i := range unscored {
		s.score(f, &unscored[i])
	}
	s.unscored, s.finished = s.unscored[:0], nil
}

func (s *scorer) score(f *flow.Flow, conditions *flow.Conditions) {
	var planKbps [2]float64
	if account := f.Subscriber().Account; account != nil {
		planKbps = [2]float64{flow.Up: account.UpKbps, flow.Down: account.DownKbps}
	}
	if score, ok := s.shard.Curves.Score(s.verdict.Service, conditions, planKbps); ok {
		if s.tally == nil {
			s.tally = s.shard.spareTallies.Get()
		}
		if s.tally.Add(&score, conditions); s.shard.Scored != nil {
			s.shard.Scored(f, s.verdict.Service, conditions, score)
		}
	}
	if conditions.Outage > 0 {
		s.score(f, new(conditions.DuringOutage()))
	}
}

func (s *scorer) endPeriod(f *flow.Flow) {
	if s.sum != nil && s.decided {
		s.emit(f, s.period, s.sum)
	} else if s.sum != nil {
		s.finished = append(s.finished, s.sum)
	}
	s.sum = nil
}

func (s *scorer) emit(f *flow.Flow, period packet.Time, sum *flow.Slice) {
	if s.verdict.Service != service.OnDemandVideo { // a live stream or a download never rests, however good the line
		sum.Playback = flow.Count{}
	}
	r := s.newRecord(f, period, sum)
	r.Tally, r.IsFirst, s.tally, s.emitted = s.tally, !s.emitted, nil, true
	if s.shard.Interval == 0 {
		r.Page = f.Page()
	}
}

// emitPage reports whether the flow's page is still to come.
func (s *scorer) emitPage(f *flow.Flow, now packet.Time) bool {
	if s.shard.Interval == 0 || !s.shard.TimesPages {
		return false
	}
	page, isPending := f.TakePage(now)
	if page != nil {
		s.newRecord(f, s.periodOf(page.Start), &s.shard.noSlice).Page = page
	}
	return isPending
}

func (s *scorer) newRecord(f *flow.Flow, period packet.Time, sum *flow.Slice) *Record {
	r := s.shard.spareRecords.Get()
	*r = Record{
		Period: period, Subscriber: f.Subscriber(), Client: f.Client(), Server: f.Server(), Protocol: f.Protocol(), Name: f.Name(),
		Verdict: s.verdict, Slice: sum, Features: f.Features, Opening: s.opening, Began: f.First,
	}
	s.shard.records = append(s.shard.records, r)
	return r
}
