package demo

import (
	"fmt"
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/synth"
)

// RatedSessions returns a survey's radio sessions, of the two weeks before the last day.
func (isp *ISP) RatedSessions() []synth.Session {
	const count = 200
	return isp.radioSessions("survey", count, isp.now.Add(-15*quantity.Day), 14*quantity.Day)
}

// RecentSessions returns one for each home, of the last day.
func (isp *ISP) RecentSessions() []synth.Session {
	return isp.radioSessions("session", len(isp.homes), isp.now.Add(-23*time.Hour), 23*time.Hour)
}

func (isp *ISP) radioSessions(prefix string, count int, from time.Time, during time.Duration) (all []synth.Session) {
	const seconds, stride = 40, 37 // which visits every home, and the towers in turn
	for i := range count {
		h, start := &isp.homes[i*stride%len(isp.homes)], from.Add(during/time.Duration(count)*time.Duration(i)).Truncate(time.Second)
		luck := chanceOf(ofRadio, h.index, int64(i))
		s := synth.Session{Name: fmt.Sprintf("%s-%03d", prefix, i+1), UE: h.name, Start: start, Seconds: seconds, SignalDB: h.signalDB, FadeRate: 0.08 * math.Pow(luck.Float64(), 3), Seed: luck.Uint64()}
		if h.name == BadHome && isp.hasBegun(badHomeAge, start) {
			s.SignalDB, s.FadeRate = 7, 0.25
		}
		all = append(all, s)
	}
	return all
}
