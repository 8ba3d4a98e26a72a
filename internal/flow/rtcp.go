package flow

import (
	"encoding/binary"
	"time"

	"github.com/pion/rtcp"

	"github.com/qoescope/qoescope/internal/packet"
)

type senderReport struct {
	id uint32 // the middle of its NTP time, which receivers quote
	at packet.Time
}

// reportState holds a receiver's last report on a stream.
type reportState struct {
	seen    bool
	highest uint32
	// beyond is the most by which the receiver's losses have exceeded those seen at the tap.
	beyond int64
	loss   Count // after the tap, not yet given to a slice
}

// addRTCP reads the first report of a packet. Encrypted blocks name no stream that we know, and so are ignored.
func (f *Flow) addRTCP(b []byte, d Direction, now packet.Time) {
	const reporterSize, senderInfoSize, blockSize = 8, 20, 24
	var header rtcp.Header
	if header.Unmarshal(b) != nil || header.Type != rtcp.TypeSenderReport && header.Type != rtcp.TypeReceiverReport {
		return
	}
	at := reporterSize
	if header.Type == rtcp.TypeSenderReport {
		at += senderInfoSize
	}
	if size := 4 * (int(header.Length) + 1); size < at+blockSize*int(header.Count) || size > 1500 {
		return
	}
	f.media.reports++
	call := f.callOf()
	if call == nil || len(b) < at {
		return
	}
	if header.Type == rtcp.TypeSenderReport {
		recent := &call.media.senderReports[d]
		recent[0], recent[1] = senderReport{binary.BigEndian.Uint32(b[10:]), now}, recent[0]
	}
	for range header.Count {
		var block rtcp.ReceptionReport
		if block.Unmarshal(b[at:]) != nil {
			return
		}
		call.addReport(&block, d.Reverse(), now)
		at += blockSize
	}
}

// callOf returns the flow that f reports on: itself, or the one on the ports below its own.
func (f *Flow) callOf() *Flow {
	if f.media.kind != NoMedia {
		return f
	}
	below := f.up
	below.SrcPort, below.DstPort = below.SrcPort-1, below.DstPort-1
	call := f.meter.flows.find(below.FlowID())
	if call == nil || call.up != below || call.media == nil || call.slice == nil {
		return nil
	}
	return call
}

// addReport takes a receiver's report on a stream that goes in direction d.
func (f *Flow) addReport(block *rtcp.ReceptionReport, d Direction, now packet.Time) {
	s := f.media.stream(block.SSRC, d)
	if s == nil || s.highest-uint16(block.LastSequenceNumber)+maxMisorder > maxDropout {
		return
	}
	for _, sent := range f.media.senderReports[d] {
		if sent.id == block.LastSenderReport && sent.id != 0 {
			held := time.Duration(block.Delay) * time.Second >> 16
			f.path.measure(f.slice, d.afterTap(), now.Sub(sent.at)-held, 1)
		}
	}
	lostAtTap := s.lost + s.awaitedUpTo(uint16(block.LastSequenceNumber))
	r, beyond := &s.report, int64(int32(block.TotalLost<<8)>>8)-int64(lostAtTap) // the field is 24 bits, signed
	if expected := block.LastSequenceNumber - r.highest; r.seen && expected <= 1<<15 {
		r.loss.Merge(Count{uint64(expected), uint64(min(max(beyond-r.beyond, 0), int64(expected)))})
		beyond = max(r.beyond, beyond)
	}
	r.seen, r.highest, r.beyond = true, block.LastSequenceNumber, beyond
}
