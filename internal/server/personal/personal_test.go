package personal

import "testing"

func TestAddressesAreFoundAnywhereInACell(t *testing.T) {
	for cell, want := range map[string]bool{
		"10.0.0.1": true, "10.0.0.1:443": true, "10.0.0.0/8": true, "2001:db8::1": true, "[2001:db8::1]:443": true, "fe80::1%eth0": true, "from 10.0.0.1.": true, "ip:10.0.0.1": true,
		"": false, "12:00:00": false, "120.0.6099.109": false, "1.5": false, "cell:262-01:7": false,
	} {
		if got := HoldsAddress(cell); got != want {
			t.Errorf("%q: got %v", cell, got)
		}
	}
}
