package demo

import (
	"fmt"
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/synth"
)

// RatedSessions returns a survey's radio sessions, of the two weeks before the last day. It was taken in all weathers.
func (isp *ISP) RatedSessions() []synth.Session {
	const count, mostFades = 160, 0.15
	return isp.radioSessions("survey", count, isp.now.Add(-15*quantity.Day), 14*quantity.Day, mostFades)
}

// RecentSessions returns one for each home, of the last day.
func (isp *ISP) RecentSessions() []synth.Session {
	const mostFades = 0.02
	return isp.radioSessions("session", len(isp.homes), isp.now.Add(-23*time.Hour), 23*time.Hour, mostFades)
}

func (isp *ISP) radioSessions(prefix string, count int, from time.Time, during time.Duration, mostFades float64) (all []synth.Session) {
	const seconds, stride = 40, 37 // which visits every home, and the towers in turn
	for i := range count {
		h, start := &isp.homes[i*stride%len(isp.homes)], from.Add(during/time.Duration(count)*time.Duration(i)).Truncate(time.Second)
		luck := chanceOf(ofRadio, h.index, int64(i))
		s := synth.Session{Name: fmt.Sprintf("%s-%03d", prefix, i+1), UE: h.name, Start: start, Seconds: seconds, SignalDB: h.signalDB, FadeRate: mostFades * math.Pow(luck.Float64(), 2), Seed: luck.Uint64()}
		if h.name == BadHome && isp.hasBegun(badHomeAge, start) {
			s.SignalDB, s.FadeRate = 7, 0.25
		}
		all = append(all, s)
	}
	return all
}
