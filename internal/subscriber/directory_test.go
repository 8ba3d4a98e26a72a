package subscriber

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/qoescope/qoescope/internal/table"
)

func TestWhoseAnAddressIs(t *testing.T) {
	d := NewDirectory(nil)
	err := d.ReadAccounts(table.Source{Name: "accounts.csv", In: strings.NewReader(`address,name,group,down_kbps,up_kbps
203.0.113.0/24,Campus,north,,
203.0.113.7,Library,north,50000,
2001:db8:7::/48,Library,,,10000
10.9.9.9,,,,
`)})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		address  string
		standing Standing
		want     string
	}{
		{"203.0.113.8", Listed, "Campus"},
		{"203.0.113.7", Listed, "Library"},
		{"2001:db8:7:1::1", Listed, "Library"},
		{"10.9.9.9", Listed, "10.9.9.9"},
		{"172.31.255.1", Local, "172.31.255.1"},
		{"232.1.1.1", Channel, "232.1.1.1"},
		{"239.255.255.250", Shared, "239.255.255.250"},
		{"100.127.0.1", Carrier, "100.127.0.1"},
		{"100.128.0.1", Foreign, "100.128.0.1"},
		{"fd00:1:2:3:4::1", Local, "fd00:1:2:3::/64"},
		{"fe80::1", Foreign, "fe80::1"},
		{"255.255.255.255", Shared, "255.255.255.255"},
		{"ff02::fb", Shared, "ff02::fb"},
	} {
		address := netip.MustParseAddr(test.address)
		standing, account := d.Standing(address, 0)
		if got := Of(address, account).String(); standing != test.standing || got != test.want {
			t.Errorf("%s: standing %d of %q, want %d of %q", test.address, standing, got, test.standing, test.want)
		}
	}
	if _, a := d.Standing(netip.MustParseAddr("203.0.113.7"), 0); a.Group != "north" || a.DownKbps != 50000 || a.UpKbps != 10000 {
		t.Errorf("its rows add up to %+v", a)
	}
}

func TestLocalNetworksReplaceThePrivateOnes(t *testing.T) {
	d := NewDirectory([]netip.Prefix{netip.MustParsePrefix("198.51.100.9/24")})
	for address, want := range map[string]Standing{"198.51.100.1": Local, "10.0.0.1": Foreign} {
		if got, _ := d.Standing(netip.MustParseAddr(address), 0); got != want {
			t.Errorf("%s: standing %d, want %d", address, got, want)
		}
	}
}

func TestBadAccounts(t *testing.T) {
	const header = "address,name,group,down_kbps\n"
	for text, want := range map[string]string{
		"ip,customer\n":                             "a.csv: no column address or name",
		header + "10.0.0.256,A\n":                   `a.csv: line 2, column address: "10.0.0.256" is not an address`,
		header + "10.0.0.1,A\n10.0.0.1/32,B\n":      `a.csv: line 3, column address: "10.0.0.1/32" already belongs to "A"`,
		header + "10.0.0.1,A,x\n10.0.0.2,A,y\n":     `a.csv: line 3, column group: an earlier row gives "A" another`,
		header + "10.0.0.1,A,x,5\n10.0.0.2,A,x,6\n": `a.csv: line 3, column down_kbps: an earlier row gives "A" another`,
		header + ",,x\n":                            `a.csv: line 2, column address: "" is not an address`,
		"address,name,tower\n,A,x\n,A,y\n":          `a.csv: line 3, column tower: an earlier row gives "A" another`,
		header + "10.0.0.1,A,x,-5\n":                "a.csv: line 2, column down_kbps: a rate can't be negative",
		header + "10.0.0.1,A,x,50M\n":               `a.csv: line 2, column down_kbps: "50M" is not a number`,
	} {
		if err := NewDirectory(nil).ReadAccounts(table.Source{Name: "a.csv", In: strings.NewReader(text)}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("error %v, want %s", err, want)
		}
	}
}
