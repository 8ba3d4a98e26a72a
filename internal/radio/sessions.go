package radio

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/learn"
	"github.com/qoescope/qoescope/internal/learn/tabular"
)

// A Session is what gets one rating.
type Session struct {
	Name, UE string
	// Start and End are its first and last samples' times, or zero where they are not known.
	Start, End time.Time
	Samples    int
	// Rating is NaN where it has none.
	Rating float64

	key  key
	rows []ref
	// whole names the session that a rated range is part of.
	whole string
	// stretch is the same for ranges that overlap.
	stretch string
	// The rows of the tables that have more to say of it, or -1.
	describedAt, ratedAt int
}

func timeAt(since time.Duration) time.Time { return time.Unix(0, int64(since)).UTC() }

// nameAt names a session by its own column or else by its UE and start, which are the same in any file that has it.
func (k key) nameAt(start time.Duration) string {
	if k.session != "" {
		return k.session
	}
	return k.fullUE() + "@" + timeAt(start).Format(time.RFC3339)
}

func (k key) fullUE() string {
	if k.cell != "" {
		return k.ue + "/" + k.cell
	}
	return k.ue
}

func (g *Log) newSession(k key, rows []ref) Session {
	start, end := g.timeOf(rows[0]), g.timeOf(rows[len(rows)-1])
	s := Session{Name: k.nameAt(start), UE: k.ue, Start: timeAt(start), End: timeAt(end), Samples: len(rows), Rating: math.NaN(), key: k, rows: rows, describedAt: -1, ratedAt: -1}
	s.whole = s.Name
	return s
}

// Cut makes sessions of the rows, in the order in which they or their UEs first appear.
func (g *Log) Cut() error {
	if g.described != nil {
		return g.listDescribed()
	}
	sessions := make([][]Session, len(g.tracks))
	learn.Parallel(len(g.tracks), func(i int) { sessions[i] = g.cutTrack(g.tracks[i]) })
	for _, t := range g.tracks {
		if err := g.checkRepeats(t); err != nil {
			return err
		}
	}
	g.Sessions, g.tracks, g.trackOf = slices.Concat(sessions...), nil, nil
	var rows, lone int
	for _, s := range g.Sessions {
		if rows += s.Samples; s.Samples == 1 && strings.Contains(s.Name, "@") {
			lone++
		}
		if took := s.End.Sub(s.Start); s.countsDays() {
			return fmt.Errorf("%s: session %s has %d rows in %v, so its times are not seconds; write them like 2026-03-01 12:00:00", g.Name, s.Name, s.Samples, took)
		}
	}
	if rows == 0 {
		return fmt.Errorf("%s: it has no row with a time and counters; give a row for each session and second", g.Name)
	}
	if 2*lone > rows && rows > 1 {
		g.warn("most rows are over %v from their UE's next, and so sessions of their own; give a longer --gap, or call a column of milliseconds time_ms", g.Gap)
	}
	g.fields = slices.DeleteFunc(g.fields, func(f *field) bool {
		isDropped := f.isDropped || f.words != nil && f.words.isFull && !g.isFixed
		if isDropped {
			g.unused = append(g.unused, f.name)
		}
		return isDropped || !slices.ContainsFunc(g.batches, func(b *batch) bool { _, has := b.offsets[f]; return has })
	})
	g.Notes = append(g.Notes, g.summary(rows))
	return nil
}

// countsDays reports whether the times are too close for seconds, and so are days, as a spreadsheet's are since 1900.
func (s *Session) countsDays() bool {
	const year2000, year2100 = 36526, 73051
	took, start := s.End.Sub(s.Start), s.Start.Unix()
	if start >= year2000 && start < year2100 { // a minute is 0.7 thousandths of a day
		return took > 0 && took < time.Duration(s.Samples-1)*time.Millisecond*9/10
	}
	return took > 0 && s.Samples > 10 && took < time.Duration(s.Samples)*100*time.Microsecond && start < 1e5
}

// checkRepeats refuses a UE that is often in two rows at once, since it is likely to be several.
func (g *Log) checkRepeats(t *track) error {
	if 4*t.repeats < t.size {
		return nil
	}
	if t.session == "" && g.UE == "" {
		return fmt.Errorf("%s: %s has several rows for each time, so it may be several UEs; name the column that tells them apart with --ue, even if it is the one that was taken", g.Name, t.ue)
	}
	if !g.hasRepeats {
		g.hasRepeats = true
		g.warn("%s: %s has several rows for each time; if they are of several UEs, name their column with --ue", g.Name, cmp.Or(t.session, t.ue))
	}
	return nil
}

// isEcho reports whether a row only repeats one of the same time: for an event, or in a file that overlaps another.
func (g *Log) isEcho(row, before ref) bool {
	a, b := g.batches[row.batch], g.batches[before.batch]
	return a.repeatsOnEvents || a.layout != b.layout && slices.Compare(a.row(int(row.row)), b.row(int(before.row))) == 0
}

// passMidnight takes a session whose times of day are over half a day apart to run into the next.
func (g *Log) passMidnight(rows []ref) {
	const day = 24 * time.Hour
	var latest time.Duration
	for _, row := range rows {
		latest = max(latest, g.timeOf(row))
	}
	for _, row := range rows {
		if latest-g.timeOf(row) > day/2 {
			g.batches[row.batch].times[row.row] += day
		}
	}
}

func (g *Log) cutTrack(t *track) (sessions []Session) {
	rows, byTime := t.rows, func(a, b ref) int { return cmp.Compare(g.timeOf(a), g.timeOf(b)) }
	if g.batches[rows[0].batch].lacksDates {
		g.passMidnight(rows)
	}
	if !slices.IsSortedFunc(rows, byTime) {
		slices.SortStableFunc(rows, byTime)
	}
	kept := 1
	for _, row := range rows[1:] {
		if before := rows[kept-1]; byTime(row, before) == 0 {
			if g.isEcho(row, before) {
				continue
			}
			t.repeats++
		}
		rows[kept], kept = row, kept+1
	}
	rows = rows[:kept]
	start := 0
	for i := 1; i < len(rows) && t.session == ""; i++ {
		if g.timeOf(rows[i])-g.timeOf(rows[i-1]) > g.Gap {
			sessions, start = append(sessions, g.newSession(t.key, rows[start:i:i])), i
		}
	}
	return append(sessions, g.newSession(t.key, rows[start:]))
}

func (g *Log) summary(rows int) string {
	var counters, words []string
	for _, f := range g.fields {
		if f.words != nil {
			words = append(words, f.name)
		} else if f.name != ratingField {
			counters = append(counters, f.name)
		}
	}
	slices.Sort(g.unused)
	summary := fmt.Sprintf("%s: %d rows in %d sessions", g.Name, rows, len(g.Sessions))
	if column := g.batches[0].ueName; column != "" {
		summary += "; UE: " + column
	}
	return summary + listed("counters", counters) + listed("words", words) + listed("not used", slices.Compact(g.unused))
}

func listed(what string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; " + what + ": " + tabular.Few(names)
}
