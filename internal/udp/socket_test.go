package udp

import (
	"net/netip"
	"testing"
)

func TestWhoIsListed(t *testing.T) {
	for _, test := range []struct {
		listed, from, wantSender string
		want                     bool
	}{
		{"192.0.2.9/24", "192.0.2.1:9", "192.0.2.1", true},
		{"192.0.2.0/24", "[::ffff:192.0.2.1]:9", "192.0.2.1", true},
		{"::ffff:192.0.2.0/120", "192.0.2.1:9", "192.0.2.1", true},
		{"::ffff:192.0.2.0/120", "192.0.3.1:9", "192.0.3.1", false},
		{"fe80::/64", "[fe80::1%eth0]:9", "fe80::1", true},
		{"::/0", "192.0.2.1:9", "192.0.2.1", false},
	} {
		s, err := Listen(netip.MustParseAddrPort("127.0.0.1:0"), []netip.Prefix{netip.MustParsePrefix(test.listed)}, MaxDatagram)
		if err != nil {
			t.Fatal(err)
		}
		if sender, got := s.Sender(netip.MustParseAddrPort(test.from)); got != test.want || sender.String() != test.wantSender {
			t.Errorf("%s in %s: %v, as %v", test.from, test.listed, got, sender)
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}
}
