package demo

import (
	"net/netip"
	"time"
)

type serverNetwork struct {
	netip.Prefix
	// floor is the least round trip from the tap.
	floor time.Duration
}

var (
	cache       = serverNetwork{netip.MustParsePrefix("192.0.2.0/24"), 2 * time.Millisecond}
	exchange    = serverNetwork{netip.MustParsePrefix("198.51.100.0/24"), 9 * time.Millisecond}
	overTransit = serverNetwork{netip.MustParsePrefix(LossyNetwork), 60 * time.Millisecond}
	nearCDN     = serverNetwork{netip.MustParsePrefix("2001:db8:a::/48"), 5 * time.Millisecond}
	cloud       = serverNetwork{netip.MustParsePrefix("2001:db8:b::/48"), 18 * time.Millisecond}
	farCloud    = serverNetwork{netip.MustParsePrefix("2001:db8:c::/48"), 42 * time.Millisecond}
)

// A manner is how a site's flows behave.
type manner uint8

const (
	// A bulk flow takes what the path gives, until it has what it wants.
	bulk manner = iota
	// A browsing flow is bulk, and starts with a page.
	browsing
	// A chatty flow sends small segments, and never fills its path.
	chatty
	// A call is RTP, both ways.
	call
)

// A site is only a server's name to the catalogue, which says what application and service that is.
type site struct {
	name    string
	network *serverNetwork
	manner
	// kbps is the mean rate that it wants, and percent its share of all sessions.
	kbps, percent float64
}

var sites = []site{
	{"rr1.googlevideo.com", &nearCDN, bulk, 2800, 15},
	{"oca1.nflxvideo.net", &cache, bulk, 4200, 15},
	{"media.dssott.com", &overTransit, bulk, 4000, 3},
	{"video.ttvnw.net", &overTransit, bulk, 4500, 2},
	{"audio.scdn.co", &exchange, bulk, 200, 8},
	{"stream.tunein.com", &farCloud, bulk, 128, 1},
	{"www.google.com", &nearCDN, browsing, 400, 9},
	{"en.wikipedia.org", &exchange, browsing, 300, 5},
	{"www.amazon.com", &cloud, browsing, 700, 5},
	{"www.bbc.com", &exchange, browsing, 600, 4},
	{"www.reddit.com", &farCloud, browsing, 800, 5},
	{"www.ebay.com", &cloud, browsing, 700, 2},
	{"g.whatsapp.net", &cloud, chatty, 20, 9},
	{"web.telegram.org", &farCloud, chatty, 20, 4},
	{"cache1.steamcontent.com", &cache, bulk, 16_000, 1},
	{"dl.dropboxusercontent.com", &overTransit, bulk, 6000, 1.5},
	{"game.fortnite.com", &overTransit, chatty, 120, 2},
	{"tile.openstreetmap.org", &exchange, bulk, 150, 1},
	{"media.zoom.us", &cloud, call, 1500, 2},
	{"voice.discord.media", &exchange, call, 64, 1.5},
	{"maps.googleapis.com", &nearCDN, bulk, 150, 1},
	{"chat.signal.org", &cloud, chatty, 20, 3},
}

// siteAt takes a draw from 0 to 1, and also returns the address of the site's server.
func siteAt(draw float64) (*site, netip.Addr) {
	i := 0
	for left := 100 * draw; i < len(sites)-1 && left >= sites[i].percent; i++ {
		left -= sites[i].percent
	}
	address := sites[i].network.Addr().AsSlice()
	address[len(address)-1] = byte(10 + i)
	server, _ := netip.AddrFromSlice(address)
	return &sites[i], server
}
