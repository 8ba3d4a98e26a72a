package sniff

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/gopacket/gopacket/layers"

	"github.com/qoescope/qoescope/internal/synth"
)

var addresses = []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")}

func TestDNS(t *testing.T) {
	answer := synth.DNSAnswer(7, "Video.Example.com", layers.DNSResponseCodeNoErr, addresses...)
	for _, test := range []struct {
		name    string
		message []byte
		want    DNSMessage
	}{
		{"a query", synth.DNSQuery(7, site), DNSMessage{ID: 7}},
		{"an answer by way of an alias", answer, DNSMessage{ID: 7, Response: true, Name: site, Addresses: addresses}},
		{"an answer cut short", answer[:len(answer)-3], DNSMessage{ID: 7, Response: true, Name: site, Addresses: addresses[:1]}},
		{"no such name", synth.DNSAnswer(7, site, layers.DNSResponseCodeNXDomain), DNSMessage{ID: 7, Response: true}},
		{"a server's failure", synth.DNSAnswer(7, site, layers.DNSResponseCodeServFail), DNSMessage{ID: 7, Response: true, Failed: true}},
	} {
		var got DNSMessage
		if !got.Parse(test.message) || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", test.name, got, test.want)
		}
	}
	if new(DNSMessage).Parse([]byte("a VPN that hides on port 53")) {
		t.Error("text was taken for DNS")
	}
}

func FuzzDNS(f *testing.F) {
	f.Add(synth.DNSAnswer(7, site, layers.DNSResponseCodeNoErr, addresses...))
	f.Fuzz(func(t *testing.T, b []byte) {
		var m DNSMessage
		m.Parse(b)
		checkName(t, m.Name)
	})
}
