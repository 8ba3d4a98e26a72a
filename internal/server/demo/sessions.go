package demo

import (
	"math"
	"net/netip"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
)

// sessionLength is how long a home stays with a site, where periods are shorter.
const sessionLength = 2 * time.Minute

// A session is a home's use of a site, as far as it falls in one period.
type session struct {
	*home
	site           *site
	client, server netip.AddrPort
	began, start   time.Time
	lasts          time.Duration
}

func (h *home) onlineShare(t time.Time) float64 {
	if h.name == BadHome { // so that there is evidence at any hour
		return h.online
	}
	return h.online * useAt(t)
}

// sessionIn reports false while a home is idle. A long period has one session, which stands for all of its use.
func (h *home) sessionIn(p Period) (s session, isOnline bool) {
	s = session{home: h, began: p.Start, start: p.Start, lasts: p.Length}
	turn := p.Start
	if p.Length < sessionLength { // homes change sites at different times
		offset := time.Duration(h.index) * flow.SliceLength % sessionLength
		turn = p.Start.Add(-offset).Truncate(sessionLength)
		s.began = turn.Add(offset)
	}
	number, own := turn.Unix()/int64(max(p.Length, sessionLength).Seconds()), chanceOf(ofSession, h.index, turn.Unix())
	share := h.onlineShare(s.began)
	if p.Length >= sessionLength {
		s.lasts = scaled(p.Length, min(share*own.factor(0.2), 1))
	} else if evenly(h.index, math.SqrtE, number, math.Sqrt2) >= share {
		return s, false
	}
	site, server := siteAt(evenly(h.index, math.E, number, math.Phi))
	client, port := h.v4, uint16(443)
	if server.Is6() {
		client = h.v6
	}
	if site.manner == call {
		port = 3478
	}
	s.site, s.client, s.server = site, netip.AddrPortFrom(client, uint16(32768+own.IntN(28000))), netip.AddrPortFrom(server, port)
	return s, true
}
