package console

import (
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
)

// A use is one service's in one hour. Whatever its score lacks, loss on its side took.
type use struct {
	hour    int
	kind    service.Service
	score   float64
	side    flow.Side
	seconds int
}

func seriesOf(groups []string, uses ...use) *store.Series {
	series := &store.Series{Step: time.Hour}
	for hour := range 3 {
		p := store.Point{Start: time.Unix(int64(3600*hour), 0), Row: store.Row{Groups: groups}}
		for _, u := range uses {
			score, t := mos.Score{MOS: u.score, Basis: 1 << mos.Loss}, new(store.Total)
			score.Costs[mos.Loss], score.Sides[mos.Loss], t.Tally = 5-u.score, u.side, new(mos.Tally)
			if t.Tally.Add(&score, &flow.Conditions{Active: time.Duration(u.seconds) * time.Second, Packets: 1000}); u.hour == hour {
				p.AddService(u.kind, t)
			}
		}
		if p.Services != nil {
			series.Points = append(series.Points, p)
		}
	}
	return series
}

func TestVerdicts(t *testing.T) {
	const web, call, access, internet = service.WebBrowsing, service.VoiceCall, flow.Access, flow.Internet
	const sideAlone = `^Poor \(MOS 2\.0\): loss on the access side\.$`
	badCall := []use{{0, web, 4.8, access, 3000}, {1, call, 2, access, 600}}
	healthy := []use{{1, call, 4.4, access, 900}}
	for _, c := range []struct {
		name string
		own  []use
		// others has the rest of each of its groups.
		others map[string][]use
		want   string
	}{
		{"good", []use{{0, web, 4.5, access, 600}}, nil, `^Good: MOS 4\.5 over 10 min`},
		{"a blip", []use{{0, web, 4.5, access, 3000}, {1, web, 1, access, 10}}, nil, `^Good`},
		{"fair", []use{{0, web, 3.5, internet, 600}}, nil, `^Fair \(MOS 3\.5\): loss on the internet side\.$`},
		{"a call that the mean would hide", badCall, nil, sideAlone},
		{"the costlier side", []use{{0, web, 2.9, access, 100}, {1, web, 1.5, internet, 100}}, map[string][]use{"tower": healthy}, `^Poor \(MOS 1\.5\): loss on the internet side\.$`},
		{"healthy neighbours", badCall, map[string][]use{"tower": healthy, "plan": healthy}, `probably this line or home, as the rest of plan and tower was healthy`},
		{"who suffered at another time", badCall, map[string][]use{"tower": append(healthy, use{0, web, 1, access, 9000})}, `probably this line`},
		{"who were healthy at another time", badCall, map[string][]use{"tower": {{0, call, 4.4, access, 900}}}, sideAlone},
		{"who hardly used it", badCall, map[string][]use{"tower": {{1, call, 4.4, access, 10}}}, sideAlone},
		{"alone on the tower", badCall, map[string][]use{"tower": nil, "plan": healthy}, sideAlone},
		{"neighbours who are neither", badCall, map[string][]use{"tower": {{1, call, 3.8, access, 900}}}, sideAlone},
		{"whose trouble is the internet's", badCall, map[string][]use{"tower": {{1, call, 2, internet, 9000}}}, sideAlone},
		{"whose calls suffer too", badCall, map[string][]use{"tower": {{1, call, 2.5, access, 300}, {1, web, 4.8, access, 9000}}, "plan": healthy}, `a shared fault, as the rest of tower scored 2\.5`},
	} {
		found, err := judge(seriesOf(slices.Collect(maps.Keys(c.others)), c.own...), time.Time.String, func(group string, _ store.Range) (*store.Series, error) {
			return seriesOf(nil, slices.Concat(c.own, c.others[group])...), nil
		})
		if err != nil || !regexp.MustCompile(c.want).MatchString(found.Text) {
			t.Errorf("%s: %q, %v; want %s", c.name, found.Text, err, c.want)
		}
	}
}

func TestAnOutageIsNoGoodNews(t *testing.T) {
	series := seriesOf(nil, use{0, service.WebBrowsing, 4.8, flow.Access, 3000})
	series.Points[0].Connections = flow.Count{All: 500}
	series.Points = append(series.Points, store.Point{})
	series.Points[1].Connections = flow.Count{All: 20, Bad: 20}
	if found, err := judge(series, time.Time.String, nil); err != nil || found.Text != "Failing: 20 of 20 connections got no answer." {
		t.Errorf("%q, %v", found.Text, err)
	}
}
