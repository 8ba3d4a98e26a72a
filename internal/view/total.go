package view

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/table"
)

// enoughUse is the scored time that a service needs to be called a subscriber's worst.
const enoughUse = 5 * time.Second

// A total adds up records.
type total struct {
	flow.Slice
	tally        *mos.Tally // nil until something is scored
	flows        uint64
	controlBytes uint64
}

func (t *total) add(r *pipeline.Record) {
	t.Merge(r.Slice)
	t.flows++
	if r.Service == service.Control {
		t.controlBytes += r.TotalBytes()
	}
	if r.Tally != nil {
		if t.tally == nil {
			t.tally = new(mos.Tally)
		}
		t.tally.Merge(r.Tally)
	}
}

// mos is NaN where nothing was scored.
func (t *total) mos() float64 {
	if t.tally == nil {
		return math.NaN()
	}
	return t.tally.Total().MOS
}

// scoredShare is of the bytes that could have a score, so it is NaN for control traffic alone.
func (t *total) scoredShare() float64 {
	var scored uint64
	if t.tally != nil {
		scored = t.tally.Bytes
	}
	return float64(scored) / float64(t.TotalBytes()-t.controlBytes)
}

func totalColumns() []table.Column {
	return slices.Concat([]table.Column{count("flows")}, measureColumns(), []table.Column{number("scored_share", 2)})
}

func (t *total) appendCells(row []table.Cell) []table.Cell {
	return append(appendMeasures(append(row, table.Integer(t.flows)), &t.Slice, t.tally), table.Rounded(t.scoredShare(), 4))
}

// A use is the scored flows of one subscriber's service.
type use struct {
	service service.Service
	total
}

type uses []*use

func (u *uses) add(r *pipeline.Record) {
	if r.Tally == nil {
		return
	}
	i := slices.IndexFunc(*u, func(known *use) bool { return known.service == r.Service })
	if i < 0 {
		i, *u = len(*u), append(*u, &use{service: r.Service})
	}
	(*u)[i].add(r)
}

func anyUse(*use) bool { return true }

// worst returns the use with the lowest score among those that have enough evidence and that keep allows, or nil.
func (u uses) worst(keep func(*use) bool) (worst *use) {
	for _, candidate := range u {
		if candidate.tally.ScoredTime() >= enoughUse && keep(candidate) &&
			(worst == nil || cmp.Or(cmp.Compare(candidate.mos(), worst.mos()), cmp.Compare(candidate.service, worst.service)) < 0) {
			worst = candidate
		}
	}
	return worst
}
