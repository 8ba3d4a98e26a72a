package synth

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// A Cell is a simulated private 5G cell with the radio paper's ten counters. Each UE plays one session after another, with a pause between them.
// A player's rating falls with the time spent in fades, with a weak signal, and when the game's server is busy.
type Cell struct {
	UEs, SessionsEach, Seconds int
	// ByTime writes all UEs' rows of each second together, as a base station does, and not each session's.
	ByTime bool
	Seed   uint64
}

const cellPause = 120 // seconds

// A player is one session of a Cell.
type player struct {
	*rand.Rand
	name, ue         string
	start            time.Time
	signal, fadeRate float64
	fadeLeft, faded  int
	drift            float64
}

func (c Cell) newPlayer(round, ue int) *player {
	random := rand.New(rand.NewPCG(c.Seed, uint64(round*c.UEs+ue)))
	return &player{
		Rand: random, name: fmt.Sprintf("s%03d", round*c.UEs+ue+1), ue: fmt.Sprintf("ue%02d", ue+1),
		start: Start.Add(time.Duration(round*(c.Seconds+cellPause)) * time.Second), signal: 8 + 20*random.Float64(), fadeRate: 0.14 * math.Pow(random.Float64(), 1.5),
	}
}

func (p *player) appendRow(b []byte, second int) []byte {
	if p.fadeLeft == 0 && p.Float64() < p.fadeRate {
		p.fadeLeft = 2 + p.IntN(5)
	}
	p.drift = 0.8*p.drift + p.NormFloat64()
	sinr := p.signal + p.drift
	if p.fadeLeft > 0 {
		sinr, p.fadeLeft, p.faded = sinr-16, p.fadeLeft-1, p.faded+1
	}
	step := func(offset, perDB, most float64) float64 {
		return math.Round(min(max(offset+perDB*sinr+p.NormFloat64(), 0), most))
	}
	up, down := step(2, 0.8, 28), step(5, 0.8, 28)
	b = p.start.Add(time.Duration(second)*time.Second).UTC().AppendFormat(append(append(append(append(b, p.name...), ','), p.ue...), ','), time.RFC3339)
	for _, v := range []float64{
		up, down, step(4, 0.4, 15), float64(p.IntN(4)), sinr + p.NormFloat64(), math.Round(min(60*down, 900) * (0.5 + p.Float64())), math.Round(min(25*up, 300) * (0.5 + p.Float64())),
		sinr + 3 + 2*p.NormFloat64(), math.Round(40 * p.NormFloat64()), sinr - 1 + 0.5*p.NormFloat64(),
	} {
		b = strconv.AppendFloat(append(b, ','), math.Round(10*v)/10+0, 'f', -1, 64)
	}
	return append(b, '\n')
}

func (p *player) rate(survey io.Writer, seconds int) {
	score := 5.2 - 9*float64(p.faded)/float64(seconds) - 0.08*max(16-p.signal, 0) + 0.25*p.NormFloat64()
	server := "idle"
	if p.IntN(4) == 0 {
		server, score = "busy", score-1
	}
	fmt.Fprintf(survey, "%s,%.0f,%s\n", p.name, math.Round(min(max(score, 1), 5)), server)
}

func radioTables(counters, ratings io.Writer) (rows, survey *bufio.Writer) {
	rows, survey = bufio.NewWriter(counters), bufio.NewWriter(ratings)
	fmt.Fprintln(rows, "session,ue,time,ul_mcs,dl_mcs,cqi,pmi,srs_sinr,dl_kbps,ul_kbps,pucch_sinr,pusch_offset_hz,pusch_sinr")
	fmt.Fprintln(survey, "session,rating,server")
	return rows, survey
}

// Write writes the counters, and the sessions' ratings.
func (c Cell) Write(counters, ratings io.Writer) error {
	rows, survey := radioTables(counters, ratings)
	for round := range c.SessionsEach {
		players := make([]*player, c.UEs)
		for ue := range players {
			players[ue] = c.newPlayer(round, ue)
		}
		for i := range c.UEs * c.Seconds {
			ue, second := i/c.Seconds, i%c.Seconds
			if c.ByTime {
				ue, second = i%c.UEs, i/c.UEs
			}
			_, _ = rows.Write(players[ue].appendRow(rows.AvailableBuffer(), second)) // Flush has the error
		}
		for _, p := range players {
			p.rate(survey, c.Seconds)
		}
	}
	return errors.Join(rows.Flush(), survey.Flush())
}

// A Session is one like a Cell's, whose time and conditions the caller chooses.
type Session struct {
	Name, UE string
	Start    time.Time
	Seconds  int
	// FadeRate is the chance that a fade begins in a second.
	SignalDB, FadeRate float64
	Seed               uint64
}

// WriteSessions writes their counters and ratings.
func WriteSessions(sessions []Session, counters, ratings io.Writer) error {
	rows, survey := radioTables(counters, ratings)
	for _, s := range sessions {
		p := &player{Rand: rand.New(rand.NewPCG(s.Seed, 0)), name: s.Name, ue: s.UE, start: s.Start, signal: s.SignalDB, fadeRate: s.FadeRate}
		for second := range s.Seconds {
			_, _ = rows.Write(p.appendRow(rows.AvailableBuffer(), second)) // Flush has the error
		}
		p.rate(survey, s.Seconds)
	}
	return errors.Join(rows.Flush(), survey.Flush())
}
