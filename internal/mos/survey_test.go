package mos

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// joined plays a minute from noon UTC past a survey.
func joined(t *testing.T, text string) string {
	survey, err := ReadSurvey(table.Source{Name: "survey.csv", In: strings.NewReader(text)}, Clock{time.FixedZone("", 3600), 20 * time.Second}, defaults(t))
	if err != nil {
		return err.Error()
	}
	noon := packet.Time(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).UnixNano())
	for i := range 6 {
		observe := func(name string, s service.Service, change func(*flow.Conditions)) {
			c := busy(change)
			c.Start = noon.Add(time.Duration(i) * flow.SliceLength)
			survey.Observe([]string{name}, s, c)
		}
		observe("library", service.OnlineGame, func(c *flow.Conditions) { c.RTT, c.Loss = time.Duration(i+1)*100*ms, 0.01*float64(i) })
		observe("library", service.OnlineGame, func(c *flow.Conditions) { c.Packets = 20 })
		observe("library", service.InstantMessage, func(c *flow.Conditions) { c.Packets, c.Loss = 20, none })
		observe("2001:db8::/64", service.VoiceCall, func(c *flow.Conditions) { c.RTT = 0 })
		observe("2001:db8::/64", service.OnDemandVideo, func(c *flow.Conditions) {
			if i == 0 {
				c.HeldKbps = 500
			}
		})
	}
	answers, unmatched := survey.Join()
	for _, a := range answers {
		unmatched = append(unmatched, fmt.Sprint(a.Service, a.Metrics))
	}
	return strings.Join(unmatched, "\n")
}

func TestSurveyJoinsBySubscriberAndTime(t *testing.T) {
	const header = "subscriber,time,rating,service\n"
	for _, test := range []struct{ name, survey, want string }{
		{"the window before, without the idle flows", header + "Library,2026-03-01 13:00:20,4,", "online_game {150ms 0.005 NaN}"},
		{"parts of slices", header + "library,2026-03-01T12:00:25Z,4,", "online_game {200ms 0.01 NaN}"},
		{"UTC by name", header + "library,2026-03-01 12:00:25 UTC,4,", "online_game {200ms 0.01 NaN}"},
		{"seconds since the epoch", header + "library,1772366425,4,", "online_game {200ms 0.01 NaN}"},
		{"a start and an end", "Subscriber;Start;End;Rating\nlibrary;1.3.2026 13:00;1.3.2026 13:01;3,5", "online_game {350ms 0.025 NaN}"},
		{"an idle service by name", header + "library,2026-03-01 13:00:20,4,Instant message", "instant_message {20ms NaN NaN}"},
		{"held at 500 and then free at 8000", header + "2001:DB8::7,2026-03-01 13:00:20,4,on_demand_video", "on_demand_video {20ms 0 2000}"},
		{"two services", header + "2001:db8::7,2026-03-01 13:00:20,4,", "line 2: the subscriber used several services"},
		{"another service", header + "library,2026-03-01 13:00:20,4,location", "no scored flow of that service"},
		{"strangers", header + "school,2026-03-01 13:00:20,4,\nshop,2026-03-01 13:00:20,4,", "a name from --subscribers (2 of 2 ratings)"},
		{"another zone", header + "library,2026-03-01 12:00:20,4,", "run from 2026-03-01 12:00:00 to 2026-03-01 12:01:00 UTC; check --timezone"},
		{"a rating of 6", header + "library,2026-03-01 13:00:20,6,", "survey.csv: line 2, column rating: 6 is outside 1 to 5"},
		{"a day", header + "library,2026-03-01,4,", `"2026-03-01" is a whole day`},
		{"the edge of a slice", header + "library,2026-03-01 13:00:01,4,", "for under 3 s"},
		{"no time", header + "library,,4,", "line 2: a rating needs a time"},
		{"a misspelt service", header + "library,2026-03-01 13:00:20,4,game", `line 2, column service: "game" is not a service`},
		{"no subscribers", "time,rating\n2026-03-01 13:00:20,4", "a survey needs subscriber"},
	} {
		if got := joined(t, test.survey); !strings.Contains(got, test.want) {
			t.Errorf("%s: %s", test.name, got)
		}
	}
}
