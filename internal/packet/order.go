package packet

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"time"
)

const (
	// harmlessLateness is how far a frame may lie behind the one before it, since cores stamp frames apart.
	harmlessLateness = time.Millisecond
	// SetBack is the lateness from which a frame that could not be sorted counts as the start of another recording.
	SetBack = 3 * time.Second
	// mostHeld bounds the bytes of all frames that wait to be sorted.
	mostHeld     = 1 << 30
	heldOverhead = 160
)

// ErrUnordered ends a stream that IsStrict, at the first frame that its input's Lateness does not allow for.
var ErrUnordered = errors.New("its packets are out of order")

// MeasureLateness reads about so many bytes of an input that Reopens, and sets its Lateness.
// A fault in the input is left for the stream to report.
func (in *Input) MeasureLateness(most int64) {
	s, src := &Stream{}, &source{Input: *in}
	if !in.Reopens || s.open(src) != nil {
		return
	}
	defer src.close()
	var frames repairer
	var frame Frame
	var highest Time
	var lateness time.Duration
	for src.file.offset() < most && frames.next(src.file, &frame) == nil {
		highest, lateness = max(highest, frame.Time), max(lateness, highest.Sub(frame.Time))
	}
	if lateness > harmlessLateness || frames.hasRepaired {
		in.Lateness = max(lateness, harmlessLateness)
	}
}

// A repairer reads a frame ahead, and gives one whose time is damaged that of a neighbour. Sorting would take it far from its flow.
type repairer struct {
	copies, hasBegun, hasRepaired bool
	before                        Time // of the last frame that it gave
	ahead                         Frame
	end                           error // what the file gave in place of that
}

func (r *repairer) next(f *file, frame *Frame) error {
	const far, near = 10 * time.Minute, time.Minute
	isFirst := !r.hasBegun
	if r.hasBegun = true; isFirst {
		r.readAhead(f)
	}
	if r.end != nil {
		return r.end
	}
	*frame = r.ahead
	if r.readAhead(f); r.end != nil {
		r.ahead.Time = math.MaxInt64
	}
	median := Median(r.before, frame.Time, r.ahead.Time)
	if median.Sub(frame.Time).Abs() > far && (isFirst || r.end != nil || r.ahead.Time.Sub(r.before).Abs() < near) {
		frame.Time, r.hasRepaired = median, true
	}
	r.before = frame.Time
	return nil
}

func (r *repairer) readAhead(f *file) {
	if r.end = f.readFrame(&r.ahead); r.copies {
		r.ahead.Data = bytes.Clone(r.ahead.Data)
	}
}

// A sorter holds copies of a file's frames until none can come that is earlier.
type sorter struct {
	source   repairer
	window   time.Duration
	frames   []heldFrame // the first ready of them are sorted, and may go
	ready    int
	arrivals int
	end      error // what the file gave after its last frame
	bytes    int
	allBytes *int // of every sorter
}

func newSorter(window time.Duration, allBytes *int) *sorter {
	return &sorter{source: repairer{copies: true}, window: window, allBytes: allBytes}
}

type heldFrame struct {
	Frame
	arrival int
}

func (s *sorter) next(f *file, frame *Frame) error {
	for s.ready == 0 && s.end == nil {
		s.gather(f)
	}
	if s.ready == 0 {
		return s.end
	}
	*frame, s.frames[0] = s.frames[0].Frame, heldFrame{}
	s.frames, s.ready = s.frames[1:], s.ready-1
	s.count(-len(frame.Data) - heldOverhead)
	return nil
}

// gather doubles what is held before it sorts, so that no frame is sorted often.
func (s *sorter) gather(f *file) {
	const fewest = 256
	for n := range max(len(s.frames), fewest) {
		var frame Frame
		previous := s.source.before
		if n >= fewest && *s.allBytes > mostHeld {
			break
		} else if s.end = s.source.next(f, &frame); s.end != nil {
			break
		}
		s.allowFor(previous.Sub(frame.Time))
		s.frames, s.arrivals = append(s.frames, heldFrame{frame, s.arrivals}), s.arrivals+1
		s.count(len(frame.Data) + heldOverhead)
	}
	slices.SortFunc(s.frames, func(a, b heldFrame) int { return cmp.Or(cmp.Compare(a.Time, b.Time), a.arrival-b.arrival) })
	settled := s.source.before.Add(-s.window)
	if s.end != nil {
		settled = math.MaxInt64
	}
	s.ready, _ = slices.BinarySearchFunc(s.frames, settled, func(f heldFrame, t Time) int { return cmp.Compare(f.Time, t) })
	if *s.allBytes > mostHeld {
		s.ready = max(s.ready, (len(s.frames)+1)/2)
	}
}

// allowFor widens the window to a step back in time, with room for a worse one.
func (s *sorter) allowFor(lateness time.Duration) {
	if lateness > s.window/2 && lateness < SetBack {
		s.window = 2 * lateness
	}
}

func (s *sorter) count(bytes int) {
	s.bytes += bytes
	*s.allBytes += bytes
}
