package store

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
)

// A Total is what some flows and page loads come to.
type Total struct {
	pipeline.Total
	// Lasting is the time from each slice's first packet to its last, summed.
	Lasting time.Duration
	// PageLogs sums the logarithms of the pages' milliseconds to their first byte, in thousandths.
	Pages, PageLogs uint64
}

// Merge adds other to t.
func (t *Total) Merge(other *Total) {
	t.Total.Merge(&other.Total)
	t.Lasting, t.Pages, t.PageLogs = t.Lasting+other.Lasting, t.Pages+other.Pages, t.PageLogs+other.PageLogs
}

const perLog = 1000

func (t *Total) addPage(delay time.Duration) {
	t.Pages, t.PageLogs = t.Pages+1, t.PageLogs+uint64(math.Round(perLog*math.Log(max(delay.Seconds()*1000, 1))))
}

// Brief returns the part of a total that the database can rank by.
func (t *Total) Brief() (b Brief) {
	b = Brief{bytesUp: t.Bytes[flow.Up], bytesDown: t.Bytes[flow.Down], connections: t.Connections.All, failed: t.Connections.Bad, pages: t.Pages, pageLogs: t.PageLogs}
	if t.Tally != nil {
		b[fullSeconds], b[fullPoints], b[partialSeconds], b[partialPoints] = t.Tally.Sums()
	}
	return b
}

// A Brief is the sums that have columns of their own.
type Brief [len(summed)]uint64

const (
	bytesUp = iota
	bytesDown
	fullSeconds
	fullPoints
	partialSeconds
	partialPoints
	connections
	failed
	pages
	pageLogs
)

var summed = [...]string{"bytes_up", "bytes_down", "full_s", "full_points", "partial_s", "partial_points", "connections", "failed_connections", "pages", "page_logs"}

// briefed goes on a list of columns with a group's Brief, and after returns where to scan such a row.
var briefed = ", CAST(sum(" + strings.Join(summed[:], ") AS BIGINT), CAST(sum(") + ") AS BIGINT)"

func (b *Brief) after(into ...any) []any {
	for i := range b {
		into = append(into, &b[i])
	}
	return into
}

// Add adds other to b.
func (b *Brief) Add(other *Brief) {
	for i := range b {
		b[i] += other[i]
	}
}

// Remove takes a part out of b.
func (b *Brief) Remove(part *Brief) {
	for i := range b {
		b[i] -= min(b[i], part[i])
	}
}

// MOS returns the score, or NaN, and the seconds of use that it rests on.
func (b *Brief) MOS() (score float64, seconds uint64) {
	return mos.Mean(b[fullSeconds], b[fullPoints], b[partialSeconds], b[partialPoints]), b[fullSeconds] + b[partialSeconds]
}

// FullTime returns the use whose scores rest on loss too.
func (b *Brief) FullTime() time.Duration { return time.Duration(b[fullSeconds]) * time.Second }

// Failures returns the share of connections that went unanswered, or NaN, and their number.
func (b *Brief) Failures() (share float64, tried uint64) {
	return min(float64(b[failed])/float64(b[connections]), 1), b[connections]
}

// PageMs returns the geometric mean of the pages' time to their first byte, or NaN, and their number.
func (b *Brief) PageMs() (ms float64, loads uint64) {
	return math.Exp(float64(b[pageLogs]) / float64(b[pages]) / perLog), b[pages]
}

// The column counts has everything that adds up, as pairs of a key and a count. Joining two cells adds them.
// These are the first keys of each part, and so part of the format.
const (
	sliceKeys     = 0
	ownKeys       = 32
	basisKeys     = 40
	tallyKeys     = 48
	histogramKeys = 128 // then three for each bucket
)

// appendNumber writes six bits to a byte, so that the cell is ASCII and the database can join it.
func appendNumber(b []byte, n uint64) []byte {
	for ; n >= 64; n >>= 6 {
		b = append(b, byte(n&63|64))
	}
	return append(b, byte(n))
}

func cutNumber(text []byte) (n uint64, rest []byte) {
	for i := range text {
		if n |= uint64(text[i]&63) << (6 * i); text[i] < 64 {
			return n, text[i+1:]
		}
	}
	return n, nil
}

func (t *Total) ownCounters() [5]*uint64 {
	return [...]*uint64{&t.Flows, &t.ControlBytes, flow.Nanoseconds(&t.Lasting), &t.Pages, &t.PageLogs}
}

func (t *Total) histograms() [3]*flow.Histogram {
	return [...]*flow.Histogram{&t.WholeRTT, &t.SideRTT[flow.Access], &t.SideRTT[flow.Internet]}
}

func appendCounters(b []byte, firstKey uint64, counters []*uint64) []byte {
	for i, counter := range counters {
		if *counter != 0 {
			b = appendNumber(appendNumber(b, firstKey+uint64(i)), *counter)
		}
	}
	return b
}

func (t *Total) appendCounts(b []byte) []byte {
	slice, own := t.Counters(), t.ownCounters()
	if b = appendCounters(appendCounters(b, sliceKeys, slice[:]), ownKeys, own[:]); t.Tally != nil {
		tally := t.Tally.Counters()
		b = appendCounters(b, tallyKeys, tally[:])
		for cause := range mos.Plan {
			if t.Tally.Basis.Has(cause) {
				b = appendNumber(appendNumber(b, basisKeys+uint64(cause)), 1)
			}
		}
	}
	for i, h := range t.histograms() {
		for bucket, count := range h.Buckets {
			b = appendNumber(appendNumber(b, histogramKeys+3*bucket+uint64(i)), count)
		}
	}
	return b
}

func (t *Total) addCounts(text []byte) {
	slice, own, histograms := t.Counters(), t.ownCounters(), t.histograms()
	var tally [mos.TallyCounters]*uint64
	// A long cell names each bucket many times, and finding one in a histogram costs more than all else.
	const longCell, usualKeys = 2000, 3 * 768
	var sums []uint64
	if len(text) > longCell {
		sums = make([]uint64, usualKeys)
	}
	addToBucket := func(key, count uint64) { histograms[key%3].AddToBucket(key/3, count) }
	for len(text) > 0 {
		var key, count uint64
		key, text = cutNumber(text)
		count, text = cutNumber(text)
		if key >= basisKeys && key < histogramKeys && tally[0] == nil {
			t.Tally = cmp.Or(t.Tally, new(mos.Tally))
			tally = t.Tally.Counters()
		}
		switch {
		case key-histogramKeys < uint64(len(sums)):
			sums[key-histogramKeys] += count
		case key >= histogramKeys:
			addToBucket(key-histogramKeys, count)
		case key-tallyKeys < uint64(len(tally)):
			*tally[key-tallyKeys] += count
		case key-basisKeys < uint64(mos.Plan):
			t.Tally.Basis |= 1 << (key - basisKeys)
		case key-ownKeys < uint64(len(own)):
			*own[key-ownKeys] += count
		case key < uint64(len(slice)):
			*slice[key] += count
		}
	}
	for key, count := range sums {
		if count > 0 {
			addToBucket(uint64(key), count)
		}
	}
}

// none stands for a value that is not known, in a column of which totals take the least.
const none = math.MaxInt64

// measures are a total as it is stored.
type measures struct {
	brief                       Brief
	first, last, minRTT, lowest int64
	counts                      []byte
}

// measures appends the counts to room.
func (t *Total) measures(room []byte) measures {
	m := measures{t.Brief(), none, int64(t.Last), cmp.Or(int64(t.MinRTT), none), none, t.appendCounts(room)}
	if t.Last != 0 {
		m.first = int64(t.First)
	}
	if t.Tally != nil {
		m.lowest = t.Tally.Lowest.Packed()
	}
	return m
}

func (m *measures) appendTo(row []driver.Value) []driver.Value {
	for _, sum := range m.brief {
		row = append(row, int64(sum))
	}
	return append(row, m.first, m.last, m.minRTT, m.lowest, m.counts)
}

// merged selects a group's measures, all but the brief.
const (
	merged       = "min(first_at), max(last_at), min(min_rtt), min(lowest), " + joinedCounts
	joinedCounts = "string_agg(counts, '')"
)

// counts takes a cell, or a list of keys and then their counts.
type counts []byte

func (c *counts) Scan(cell any) error {
	switch cell := cell.(type) {
	case string:
		*c = append((*c)[:0], cell...)
	case []byte:
		*c = append((*c)[:0], cell...)
	case []uint64:
		*c = (*c)[:0]
		for i, key := range cell[:len(cell)/2] {
			*c = appendNumber(appendNumber(*c, key), cell[len(cell)/2+i])
		}
	default:
		return fmt.Errorf("a total's counts are a %T", cell)
	}
	return nil
}

// after returns where to scan a row that ends with merged.
func (m *measures) after(into ...any) []any {
	return append(into, &m.first, &m.last, &m.minRTT, &m.lowest, (*counts)(&m.counts))
}

func (m *measures) total() (t Total) {
	if t.addCounts(m.counts); m.first != none {
		t.First, t.Last = packet.Time(m.first), packet.Time(m.last)
	}
	if m.minRTT != none {
		t.MinRTT = time.Duration(m.minRTT)
	}
	if t.Tally != nil {
		t.Tally.Lowest = mos.UnpackMoment(m.lowest)
	}
	return t
}
