package packet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"
)

// An Input is a capture that a Stream can open.
type Input struct {
	Name string
	Open func() (io.ReadCloser, error)
	// Reopens is true of a file and false of a pipe. A file stays closed until its turn.
	Reopens bool
	// Lateness is how far a frame may lie behind earlier ones and still be sorted into its place.
	// It grows with what is seen, which is too late for the first such frames.
	Lateness time.Duration
}

// A Stream merges captures by time. Rotated files follow one another in whatever
// order they were named, and files that overlap interleave.
type Stream struct {
	Buffers Buffers
	// Warnings name the files that were cut off or only partly readable.
	Warnings []string
	// Resumed is when the last file began that follows a hole, as a missing rotated file leaves.
	// Live, it is when frames last went on after some were dropped or the link was down.
	Resumed Time
	// IsStrict is for a reader that can begin again, once it has measured the inputs' lateness.
	IsStrict bool

	waiting []*source // ordered by the time of their next frame
	current *source
	until   Time // when a waiting source takes over
	feed    feed // of a live capture, which has no sources
	held    int  // bytes, by the sources' sorters
}

type source struct {
	Input
	order     int
	closer    io.Closer
	file      *file
	sorter    *sorter // nil while its frames are in order
	head      Frame   // its next frame, while it waits
	began     Time
	latest    Time // of its last frame
	setBacks  int
	read      int
	skipped   int
	linkError error // why frames were skipped
}

// OpenStream checks that every input is a capture, and finds where each starts.
func OpenStream(inputs []Input) (*Stream, error) {
	s := &Stream{}
	for i, input := range inputs {
		src := &source{Input: input, order: i}
		if err := s.start(src); errors.Is(err, io.EOF) {
			continue
		} else if err != nil {
			s.Close()
			return nil, err
		}
		if input.Reopens && len(inputs) > 1 {
			src.head.Data, src.file.lent = nil, false
			src.close()
		}
		s.wait(src)
	}
	return s, nil
}

// Start returns the time of the first frame, before any is read, or 0.
func (s *Stream) Start() Time {
	if len(s.waiting) == 0 {
		return 0
	}
	return s.waiting[0].head.Time
}

// Next reads the next frame, and returns io.EOF after the last. The frame's bytes
// stay valid until their buffer is handed back to Buffers. A live stream also returns ErrTick.
func (s *Stream) Next(frame *Frame) error {
	// Most often there is one pcap file, in order, and the frame is in the buffer that held the last.
	if src := s.current; src != nil && len(s.waiting) == 0 && !src.file.nextGeneration && src.sorter == nil {
		if _, taken := src.file.takeRecord(frame); taken {
			return s.note(src, frame.Time)
		}
	}
	return s.merge(frame)
}

// note counts a frame that a source gives out.
func (s *Stream) note(src *source, at Time) error {
	lateness := src.latest.Sub(at)
	src.read, src.latest = src.read+1, at
	if lateness <= harmlessLateness {
		return nil
	}
	return s.noteLate(src, lateness)
}

func (s *Stream) noteLate(src *source, lateness time.Duration) error {
	switch {
	case s.IsStrict:
		return fmt.Errorf("%s: %w", src.Name, ErrUnordered)
	case lateness >= SetBack:
		if src.setBacks++; src.setBacks == 1 {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s: its time goes back by %v at packet %d, too far to sort here, so its flows begin anew; sort it first with reordercap", src.Name, lateness.Round(time.Second), src.read))
		}
	case src.sorter == nil:
		src.sorter = newSorter(2*lateness, &s.held)
	}
	return nil
}

func (s *Stream) merge(frame *Frame) error {
	if src := s.current; src != nil {
		err := s.read(src, frame)
		switch {
		case err == nil && frame.Time <= s.until:
			return nil
		case err == nil:
			src.head = *frame
			s.wait(src)
		case !errors.Is(err, io.EOF):
			return err
		case len(s.waiting) > 0:
			s.findHole(src, s.waiting[0])
		}
		s.current = nil
	}
	if len(s.waiting) == 0 {
		if s.feed != nil {
			return s.feed.next(frame)
		}
		return io.EOF
	}
	src := s.waiting[0]
	s.waiting = slices.Delete(s.waiting, 0, 1)
	if src.file == nil {
		if err := s.start(src); errors.Is(err, io.EOF) {
			return fmt.Errorf("%s: emptied while it waited its turn; analyze a copy that the capture no longer rotates", src.Name)
		} else if err != nil {
			return err
		}
	}
	s.current, s.until, *frame = src, math.MaxInt64, src.head
	if len(s.waiting) > 0 {
		s.until = s.waiting[0].head.Time
	}
	return nil
}

// findHole tells a hole from a quiet link by the packets that there would have been.
func (s *Stream) findHole(ended, next *source) {
	const fewestMissing = 100
	gap, pace := next.head.Time.Sub(ended.latest), ended.latest.Sub(ended.began)/time.Duration(ended.read)
	if ended.read > fewestMissing && gap >= time.Second && gap > fewestMissing*pace {
		s.Resumed = next.head.Time
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s: it ends %v before %s goes on; check that no file is missing", ended.Name, gap.Round(time.Second), next.Name))
	}
}

// Close closes the inputs that are still open.
func (s *Stream) Close() {
	if s.feed != nil {
		s.feed.close()
	}
	for _, src := range append(s.waiting, s.current) {
		if src != nil {
			src.close()
		}
	}
	s.waiting, s.current, s.feed = nil, nil, nil
}

func (s *Stream) wait(src *source) {
	at, _ := slices.BinarySearchFunc(s.waiting, src, func(a, b *source) int {
		return cmp.Or(cmp.Compare(a.head.Time, b.head.Time), cmp.Compare(a.order, b.order))
	})
	s.waiting = slices.Insert(s.waiting, at, src)
}

// start opens a source and reads its first frame.
func (s *Stream) start(src *source) error {
	if err := s.open(src); err != nil {
		return err
	}
	if src.Lateness > 0 {
		src.sorter = newSorter(src.Lateness, &s.held)
	}
	err := s.read(src, &src.head)
	src.began = src.head.Time
	return err
}

func (s *Stream) open(src *source) error {
	in, err := src.Open()
	if err != nil {
		return err
	}
	src.closer, src.read, src.skipped, src.latest = in, 0, 0, 0
	if src.file, err = newFile(in, &s.Buffers); err != nil {
		src.close()
		return fmt.Errorf("%s: %w", src.Name, err)
	}
	return nil
}

// read skips the frames of interfaces that we can't decode, since a pcapng file may have others.
func (s *Stream) read(src *source, frame *Frame) error {
	for {
		var err error // io.ErrUnexpectedEOF where the file was cut off
		if src.sorter != nil {
			err = src.sorter.next(src.file, frame)
		} else {
			err = src.file.readFrame(frame)
		}
		if err != nil {
			return s.finish(src, err)
		}
		if frame.Link.readable() {
			src.file.lent = src.file.lent || src.sorter == nil
			return s.note(src, frame.Time)
		}
		if src.skipped++; src.skipped == 1 {
			src.linkError = frame.Link.check()
		}
	}
}

// finish closes a source that gave err, and returns io.EOF unless the run must stop.
func (s *Stream) finish(src *source, err error) error {
	defer src.close()
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s: cut off in mid-packet after byte %d; the results cover its %d whole packets", src.Name, src.file.offset(), src.read))
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("%s: %w", src.Name, err)
	}
	if src.skipped > 0 && src.read == 0 {
		return fmt.Errorf("%s: %w", src.Name, src.linkError)
	}
	if src.skipped > 0 {
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s: %d packets skipped: %v", src.Name, src.skipped, src.linkError))
	}
	return io.EOF
}

func (src *source) close() {
	if src.file != nil {
		src.file.close()
	}
	if src.closer != nil {
		_ = src.closer.Close() // it was only read
	}
	if src.sorter != nil {
		src.sorter.count(-src.sorter.bytes)
	}
	src.file, src.closer, src.sorter = nil, nil, nil
}
