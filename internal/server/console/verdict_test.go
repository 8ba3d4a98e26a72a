package console

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
)

// A use is one service's in one hour. Whatever its score lacks, loss on its side took. A chat has too few packets to show any.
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
		p := store.Point{Start: time.Unix(int64(3600*hour), 0), Groups: groups}
		for _, u := range uses {
			score, t := mos.Score{MOS: u.score, Basis: 1 << mos.Loss}, new(store.Total)
			score.Costs[mos.Loss], score.Sides[mos.Loss], t.Tally = 5-u.score, u.side, new(mos.Tally)
			if t.Tally.Add(&score, &flow.Conditions{Active: time.Duration(u.seconds) * time.Second, Packets: map[bool]uint64{false: 1000, true: 1}[u.kind == service.InstantMessage]}); u.hour == hour {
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
		{"healthy neighbours", badCall, map[string][]use{"tower": healthy, "site": healthy}, `probably this line or home, as the rest of site and tower was healthy`},
		{"who only share a plan", badCall, map[string][]use{"plan:basic": healthy}, sideAlone},
		{"whose loss can't be seen", badCall, map[string][]use{"tower": {{1, service.InstantMessage, 4.4, access, 900}}}, sideAlone},
		{"too little to blame a home", []use{{1, call, 2, access, 5}}, map[string][]use{"tower": healthy}, sideAlone},
		{"the side that lasted", []use{{0, web, 1, access, 20}, {1, web, 2.5, internet, 30}}, nil, `^Poor \(MOS 2\.5\): loss on the internet side`},
		{"who suffered at another time", badCall, map[string][]use{"tower": append(healthy, use{0, web, 1, access, 9000})}, `probably this line`},
		{"who were healthy at another time", badCall, map[string][]use{"tower": {{0, call, 4.4, access, 900}}}, sideAlone},
		{"who hardly used it", badCall, map[string][]use{"tower": {{1, call, 4.4, access, 10}}}, sideAlone},
		{"alone on the tower", badCall, map[string][]use{"tower": nil, "site": healthy}, sideAlone},
		{"neighbours who are neither", badCall, map[string][]use{"tower": {{1, call, 3.8, access, 900}}}, sideAlone},
		{"whose trouble is the internet's", badCall, map[string][]use{"tower": {{1, call, 2, internet, 9000}}}, sideAlone},
		{"whose calls suffer too", badCall, map[string][]use{"tower": {{1, call, 2.5, access, 300}, {1, web, 4.8, access, 9000}}, "site": healthy}, `a shared fault, as the rest of tower scored 2\.5`},
	} {
		own := seriesOf(slices.Collect(maps.Keys(c.others)), c.own...)
		found, err := judge(own, witness{moment: time.Time.String, series: func(group string, _ store.Range, _ time.Duration) (*store.Series, error) {
			if group == "" {
				return own, nil
			}
			return seriesOf(nil, slices.Concat(c.own, c.others[group])...), nil
		}})
		if err != nil || !regexp.MustCompile(c.want).MatchString(found.Text) {
			t.Errorf("%s: %q, %v; want %s", c.name, found.Text, err, c.want)
		}
	}
}

// inSteps gives a series whose points are the hours of uses, but of some length.
func inSteps(step time.Duration, series *store.Series) *store.Series {
	for i := range series.Points {
		series.Points[i].Start = time.Unix(0, 0).Add(time.Duration(series.Points[i].Start.Unix()/3600) * step)
	}
	series.Step = step
	return series
}

// The subscriber is online only during a tower's short fault, which the rest's mean over the long period hides.
func TestAShortSharedFaultIsNotTheHomes(t *testing.T) {
	const web, access = service.WebBrowsing, flow.Access
	own := func(step time.Duration) *store.Series {
		return inSteps(step, seriesOf([]string{"tower"}, use{0, web, 2, access, 60}))
	}
	found, err := judge(own(time.Hour), witness{moment: time.Time.String, series: func(group string, _ store.Range, step time.Duration) (*store.Series, error) {
		if group == "" {
			return own(step), nil
		}
		return inSteps(step, seriesOf(nil, use{0, web, 2, access, 660}, use{map[bool]int{false: 1}[step == time.Hour], web, 4.8, access, 9000})), nil
	}})
	if err != nil || !strings.Contains(found.Text, "a shared fault, as the rest of tower scored 2.0") {
		t.Errorf("%q, %v", found.Text, err)
	}
}

func TestOutages(t *testing.T) {
	// Each letter is a period that works or fails.
	periods := func(letters string, step time.Duration) *store.Series {
		series := &store.Series{Step: step}
		for i, letter := range letters {
			p := store.Point{Connections: flow.Count{All: 20, Bad: 20}}
			if letter == 'w' {
				p = seriesOf(nil, use{0, service.WebBrowsing, 4.8, flow.Access, 3000}).Points[0]
				p.Connections = flow.Count{All: 500}
			}
			p.Start = time.Unix(0, 0).Add(time.Duration(i) * step)
			series.Points = append(series.Points, p)
		}
		return series
	}
	for _, c := range []struct {
		hours, lastHour string
		servers         int
		want            string
	}{
		{"wf", "", 3, "Failing: 20 of 20 connections got no answer."},
		{"wf", "", 1, "Good: MOS 4.8"},
		{"ww", "wff", 3, "Failing: 40 of 40"},
		{"ww", "wfw", 3, "Good: MOS 4.8"},
		{"wffw", "w", 3, "It failed between 01:00 and 03:00: 40 of 40"},
	} {
		found, err := judge(periods(c.hours, time.Hour), witness{
			moment: func(at time.Time) string { return at.UTC().Format("15:04") }, silentServers: func(store.Range) (int, error) { return c.servers, nil },
			series: func(_ string, _ store.Range, step time.Duration) (*store.Series, error) {
				return periods(c.lastHour, step), nil
			},
		})
		if err != nil || !strings.HasPrefix(found.Text, c.want) {
			t.Errorf("%+v: %q, %v", c, found.Text, err)
		}
	}
}
