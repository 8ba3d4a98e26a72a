package radius

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"layeh.com/radius"
	"pgregory.net/rapid"

	"github.com/qoescope/qoescope/internal/testenv"
)

func unhex(text string) []byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return b
}

// attributes are by their numbers in the RFCs.
type attributes map[radius.Type][]byte

func (a attributes) packet() *radius.Packet {
	p := radius.New(radius.CodeAccountingRequest, []byte(secret))
	for kind := range radius.Type(256) {
		if value, ok := a[kind]; ok {
			p.Add(kind, value)
		}
	}
	return p
}

// Wireshark reads these the same, but for the NCI that is padded in front.
func TestCells(t *testing.T) {
	for location, want := range map[string]string{
		"00 130014 1234 5678":                "310-410-4660-22136",
		"01 62f210 1234 5678":                "262-01-4660-22136",
		"81 62f210 f1234567":                 "262-01-19088743",
		"82 62f210 0001 62f210 01234567":     "262-01-19088743",
		"87 62f210 1234567890":               "262-01-4886718345",
		"89 62f210 000001 62f210 0123456780": "262-01-305419896",
		"87 62f210 0123456789":               "262-01-4886718345",
		"80 62f210 0001":                     "", "88 62f210 000001": "", "82 62f210 0001 62f210 0123": "", "81 ffffff ffffffff": "", "": "",
	} {
		if got := (frontPadders{}).cellOf("n", unhex(location)); got != want {
			t.Errorf("%s: %q, want %q", location, got, want)
		}
	}
}

func TestAServersPaddingIsRemembered(t *testing.T) {
	padders := frontPadders{}
	for i, step := range []struct {
		server, padded string
		want           uint64
	}{
		{"a", "0123456780", 0x012345678},
		{"a", "0123456789", 0x123456789},
		{"a", "0123456780", 0x123456780},
		{"a", "f123456789", 0x123456789},
		{"b", "0123456780", 0x012345678},
		{"a", "1234567890", 0x123456789},
		{"a", "0123456780", 0x012345678},
	} {
		a := attributes{40: {0, 0, 0, 1}, 44: {'s'}, 32: []byte(step.server), 26: unhex("000028af 16 0b 87 62f210" + step.padded)}
		if r, err := reportOf(a.packet(), netip.IPv6Loopback(), time.Now(), padders); err != nil || r.Cell != fmt.Sprint("262-01-", step.want) {
			t.Errorf("step %d: %q and %v, want cell %d", i, r.Cell, err, step.want)
		}
	}
}

func TestNetworks(t *testing.T) {
	for _, test := range []struct {
		attributes
		want string
	}{
		{attributes{8: {10, 0, 0, 7}, 9: {255, 255, 255, 255}}, "[10.0.0.7/32]"},
		{attributes{8: {10, 0, 0, 10}, 9: {255, 255, 255, 248}}, "[10.0.0.10/32 10.0.0.8/29]"},
		{attributes{8: {10, 0, 0, 1}, 9: {255, 255, 255, 0}}, "[10.0.0.1/32 10.0.0.0/24]"},
		{attributes{8: {10, 0, 0, 7}, 9: {255, 255, 255, 0}}, "[10.0.0.7/32]"},
		{attributes{8: {10, 0, 0, 0}, 9: {255, 0, 255, 0}}, "[10.0.0.0/32]"},
		{attributes{8: {255, 255, 255, 254}, 9: {255, 255, 255, 248}}, "[]"},
		{attributes{8: {255, 255, 255, 255}}, "[]"},
		{attributes{8: {0, 0, 0, 0}}, "[]"},
		{attributes{8: {10, 0, 0}}, "[]"},
		{attributes{22: []byte("192.0.2.0/28 0.0.0.0 1")}, "[192.0.2.0/28]"},
		{attributes{22: []byte("192.0.2.0 10.0.0.7 1")}, "[192.0.2.0/24]"},
		{attributes{22: []byte("192.0.2.16 255.255.255.240 0.0.0.0")}, "[192.0.2.16/28]"},
		{attributes{22: []byte("10.1.2.3 0.0.0.0 1")}, "[10.1.2.3/32]"},
		{attributes{22: []byte("0.0.0.0/0 10.0.0.7 1")}, "[]"},
		{attributes{99: []byte("2001:db8:9::/48 :: 1")}, "[2001:db8:9::/48]"},
		{attributes{97: unhex("0040 20010db800010002 0000000000000001"), 123: unhex("0038 20010db8000700")}, "[2001:db8:1:2::/64 2001:db8:7::/56]"},
		{attributes{168: unhex("20010db800010002 0000000000000001")}, "[2001:db8:1:2::1/128]"},
		{attributes{97: unhex("0040 fe80000000000000"), 123: unhex("0038 2001")}, "[]"},
	} {
		if got := fmt.Sprint(networksOf(test.packet())); got != test.want {
			t.Errorf("%v: %s, want %s", test.attributes, got, test.want)
		}
	}
}

func TestTimes(t *testing.T) {
	const now = 1_800_000_000
	n := radius.NewInteger
	for name, test := range map[string]struct {
		attributes
		ago     int64
		stamped bool
	}{
		"neither":            {attributes{}, 0, false},
		"a delay":            {attributes{41: n(30)}, 30, false},
		"a timestamp":        {attributes{55: n(now - 9000)}, 9000, true},
		"both":               {attributes{41: n(30), 55: n(now - 32)}, 32, true},
		"another time zone":  {attributes{41: n(0), 55: n(now - 3600)}, 0, false},
		"a fast clock":       {attributes{55: n(now + 60)}, 0, false},
		"a clock never set":  {attributes{55: n(86400)}, 0, false},
		"a delay below zero": {attributes{41: n(1<<32 - 1)}, 0, false},
	} {
		if at, stamped := timeOf(test.packet(), time.Unix(now, 0)); now-at.Unix() != test.ago || stamped != test.stamped {
			t.Errorf("%s: %d s ago, stamped %v", name, now-at.Unix(), stamped)
		}
	}
}

func TestNames(t *testing.T) {
	for raw, want := range map[string]string{"zoë@isp\x00": "zoë@isp", "a\x1b[0m\nb": `a\x1b[0m\x0ab`, "zo\xeb": `zo\xeb`, "a\u009bb": `a\xc2\x9bb`} {
		if got := text([]byte(raw)); got != want {
			t.Errorf("%q: %q, want %q", raw, got, want)
		}
	}
	for raw, want := range map[string]string{"262011234567890": "262011234567890", "000000000000000": "", "26201x234567890": "", "262": ""} {
		if got := imsiOf([]byte(raw)); got != want {
			t.Errorf("IMSI %q: %q, want %q", raw, got, want)
		}
	}
	for want, a := range map[string]attributes{"192.0.2.1": {4: {192, 0, 2, 1}, 32: []byte("x")}, `a\x2fb`: {4: {127, 0, 0, 1}, 32: []byte("a/b")}, "192.0.2.9": {}} {
		if got := serverOf(a.packet(), netip.MustParseAddr("192.0.2.9")); got != want {
			t.Errorf("server %q, want %q", got, want)
		}
	}
}

func TestAnyAttributesGiveASoundReport(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		a := attributes{40: {0, 0, 0, 1}, 44: {'s'}}
		for _, kind := range []radius.Type{1, 4, 8, 9, 22, 31, 32, 41, 46, 55, 95, 97, 99, 123, 168} {
			a[kind] = rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(t, "value")
		}
		location := append([]byte{rapid.SampledFrom([]byte{0, 1, 129, 130, 135, 137}).Draw(t, "kind")}, a[1]...)
		a[26] = append([]byte{0, 0, 0x28, 0xaf, 22, byte(2 + len(location))}, location...)
		now := time.Unix(1_800_000_000, 0)
		r, err := reportOf(a.packet(), netip.IPv6Loopback(), now, frontPadders{})
		if all := r.Server + r.User + r.Station + r.Cell; err != nil || !utf8.ValidString(all) || strings.ContainsFunc(all, unicode.IsControl) || r.At.After(now) {
			t.Fatalf("%+v: %v", r, err)
		}
		for _, network := range r.Networks {
			if network != network.Masked() || network.Bits() < 8 {
				t.Fatal(network)
			}
		}
	})
}

func FuzzReport(f *testing.F) {
	const start, session = "28 06 00000001", "2c 03 61"
	f.Add(unhex(start + session + "08 06 64400001 09 06 ffffff00 16 0c 31302e302e302e302f38 61 08 0020 20010db8"))
	f.Add(unhex(start + session + "1a 15 000028af 16 0f 82 00f110 0001 00f110 00000101 1a 0c 000028af 01 06 32303831"))
	f.Fuzz(func(t *testing.T, attributes []byte) {
		parsed, err := radius.ParseAttributes(attributes)
		if err != nil {
			return
		}
		r, _ := reportOf(&radius.Packet{Attributes: parsed}, netip.IPv6Loopback(), time.Unix(1_800_000_000, 0), frontPadders{})
		if all := r.Server + r.Session + r.User + r.IMSI + r.Station + r.Cell; !utf8.ValidString(all) || strings.ContainsFunc(all, unicode.IsControl) {
			t.Errorf("%q is not plain text", all)
		}
		for _, network := range r.Networks {
			if !network.IsValid() {
				t.Errorf("a network of %v", network)
			}
		}
	})
}
