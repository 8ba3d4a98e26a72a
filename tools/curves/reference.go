package main

import (
	"math"
	"time"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/service"
)

// A network is a round trip in seconds, a loss as a fraction, and a rate in kbit/s.
type network struct{ rtt, loss, kbps float64 }

// A reference rates a service on any network. needKbps is the rate past which it gains nothing.
type reference struct {
	needKbps float64
	rate     func(network) float64
}

// best is what the flawless get: some raters never give a 5.
const best = 4.7

func references() (all [service.Control]reference) {
	all[service.VoiceCall] = reference{64, voice}
	all[service.MeetingVideo] = reference{2500, meeting}
	all[service.OnlineGame] = reference{300, game}
	all[service.OnDemandVideo] = reference{8000, stream{videoLadder, 1, 8}.rate}
	all[service.LiveVideo] = reference{8000, stream{videoLadder, 0.5, 16}.rate}
	all[service.OnDemandAudio] = reference{320, stream{audioLadder, 1, 5}.rate}
	all[service.LiveAudio] = reference{320, stream{audioLadder, 0.5, 8}.rate}
	all[service.WebBrowsing] = reference{25000, task{trips: 8, kilobytes: 1500, fixed: 0.4, instant: 0.9, hopeless: 20}.rate}
	all[service.InstantMessage] = reference{1000, task{trips: 2, kilobytes: 20, fixed: 0.1, instant: 0.3, hopeless: 10}.rate}
	all[service.Location] = reference{10000, task{trips: 4, kilobytes: 300, fixed: 0.2, instant: 0.5, hopeless: 15}.rate}
	all[service.FileSharing] = reference{25000, task{trips: 6, kilobytes: 25000, instant: 8, hopeless: 1000}.rate}
	known := all
	all[service.Unknown] = reference{10000, func(n network) (mean float64) {
		for _, r := range known[service.Unknown+1:] {
			mean += r.rate(n) / float64(len(known)-1)
		}
		return mean
	}}
	return all
}

func clamp(score float64) float64 { return min(max(score, 1), best) }

func (n network) metrics() mos.Metrics {
	return mos.Metrics{RTT: time.Duration(n.rtt * float64(time.Second)), Loss: n.loss, Kbps: n.kbps}
}

func voice(n network) float64 { return mos.ByG107(n.metrics()) }

// meeting scales the picture by what delay does to talking, with 40 ms more each way for coding,
// and by the frames that loss freezes despite repair.
func meeting(n network) float64 {
	talk := (voice(network{n.rtt + 0.08, 0, 64}) - 1) / (voice(network{0, 0, 64}) - 1)
	return 1 + (meetingLadder.at(n.kbps)-1)*talk*math.Exp(-n.loss/0.1)
}

// game is an action game: delay is felt from 50 ms and ruins play from 250 ms.
func game(n network) float64 {
	tolerance := ladder{{0.01, best}, {0.05, 4.4}, {0.1, 3.7}, {0.15, 3.1}, {0.25, 2.2}, {0.4, 1.4}, {0.7, 1}}
	return 1 + (tolerance.at(n.rtt)-1)*math.Exp(-n.loss/0.08)*min(n.kbps/300, 1)
}

// transportKbps is RFC 5348's rate for a path, tripled for today's congestion control and parallel connections.
func transportKbps(n network) float64 {
	timeout, p := max(4*n.rtt, 0.2), n.loss
	perPacket := n.rtt*math.Sqrt(2*p/3) + timeout*3*math.Sqrt(3*p/8)*p*(1+32*p*p)
	return 3 * 1460 * 8 / 1000 / perPacket
}

// tripTime is an exchange's mean time, with a timeout for each lost packet of four.
func tripTime(n network) float64 { return n.rtt + 4*n.loss/(1-n.loss)*(n.rtt+0.2) }

// A task is something that people wait for. As in G.1030, its score falls with the logarithm of the wait.
type task struct {
	trips, kilobytes  float64
	fixed             float64 // seconds that are not the network's
	instant, hopeless float64 // the waits that score best and 1
}

func (t task) rate(n network) float64 {
	wait := t.fixed + t.trips*tripTime(n) + t.kilobytes*8/min(n.kbps, transportKbps(n))
	return ladder{{t.instant, best}, {t.hopeless, 1}}.at(wait)
}

// A stream plays the highest rung that it can sustain, after some round trips to start.
type stream struct {
	ladder ladder
	usable float64 // the share of the transport's rate that its buffer lets it count on
	trips  float64
}

func (s stream) rate(n network) float64 {
	startUp := math.Log10(1 + s.trips*tripTime(n)/5)
	return clamp(s.ladder.at(min(n.kbps, s.usable*transportKbps(n))) - startUp)
}

// A ladder gives the score at some values, and is straight between them on a logarithmic scale.
type ladder []struct{ value, mos float64 }

var (
	videoLadder   = ladder{{100, 1}, {300, 1.9}, {700, 2.8}, {1500, 3.6}, {3000, 4.2}, {5000, 4.5}, {8000, best}} // 240p to 1080p
	meetingLadder = ladder{{40, 1}, {150, 2.3}, {500, 3.5}, {1200, 4.2}, {2500, 4.6}}
	audioLadder   = ladder{{12, 1}, {32, 2.5}, {64, 3.6}, {128, 4.3}, {320, best}}
)

func (l ladder) at(value float64) float64 {
	if value <= l[0].value {
		return l[0].mos
	}
	for i, high := range l[1:] {
		if low := l[i]; value < high.value {
			return low.mos + (high.mos-low.mos)*math.Log(value/low.value)/math.Log(high.value/low.value)
		}
	}
	return l[len(l)-1].mos
}
