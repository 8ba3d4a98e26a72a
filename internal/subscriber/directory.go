// Package subscriber says whose an address is.
package subscriber

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/qoescope/qoescope/internal/packet"
)

// An Account is a subscriber whom the operator has listed.
type Account struct {
	Name, Group string
	// UpKbps and DownKbps are the plan's rates, or 0 where they are not given.
	UpKbps, DownKbps float64

	hash uint64
}

// A Subscriber is an account, or else an address that nobody has listed. The
// zero value is nobody. Subscribers can be compared and used as map keys.
type Subscriber struct {
	Account *Account
	address netip.Addr
}

// ipv6Line is the prefix that one line's devices share.
const ipv6Line = 64

// At returns the unlisted subscriber at an address.
func At(address netip.Addr) Subscriber {
	if address.Is6() && address.IsGlobalUnicast() {
		address = netip.PrefixFrom(address, ipv6Line).Masked().Addr()
	}
	return Subscriber{address: address}
}

// Exists is false of the zero Subscriber.
func (s Subscriber) Exists() bool { return s != Subscriber{} }

// IsAddress reports whether the subscriber is known by this one address alone.
func (s Subscriber) IsAddress(address netip.Addr) bool { return s.address == address && address.Is4() }

// String returns the account's name, the address, or the IPv6 prefix.
func (s Subscriber) String() string {
	switch {
	case s.Account != nil:
		return s.Account.Name
	case !s.address.IsValid():
		return ""
	case s.address.Is6() && s.address.IsGlobalUnicast():
		return netip.PrefixFrom(s.address, ipv6Line).String()
	}
	return s.address.String()
}

// Canonical spells a subscriber's name, address or prefix as Aliases does.
func Canonical(name string) string {
	if network, err := ParseNetwork(name); err == nil && (network.IsSingleIP() || network.Bits() == ipv6Line) {
		return At(network.Addr()).String()
	}
	return strings.ToLower(strings.Join(strings.Fields(name), " "))
}

// Aliases returns what people may call the subscriber of a flow from an address.
func (s Subscriber) Aliases(address netip.Addr) []string {
	names := []string{At(address).String()}
	if s.Account != nil {
		names = append(names, Canonical(s.Account.Name))
	}
	return slices.Compact(names)
}

// Group returns the account's group, or "".
func (s Subscriber) Group() string {
	if s.Account == nil {
		return ""
	}
	return s.Account.Group
}

// Hash is the same in every run, and for all of an account's addresses.
func (s Subscriber) Hash() uint64 {
	if s.Account != nil {
		return s.Account.hash
	}
	return packet.AddressOf(s.address).Hash()
}

// Standing is an address's claim to be the subscriber's side of a flow. The higher one wins.
type Standing uint8

// The standings, from the weakest.
const (
	Shared  Standing = iota // a broadcast address, or a multicast one for discovery
	Foreign                 // outside the local networks
	Local
	Carrier // behind carrier-grade NAT, where other private addresses are the operator's servers
	Channel // a routed multicast group, which stands for its viewers
	Listed
)

// privateNetworks are RFC 1918's, carrier-grade NAT's and IPv6's unique local addresses.
var privateNetworks = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"}

var (
	broadcast = netip.AddrFrom4([4]byte{255, 255, 255, 255})
	carrier   = netip.MustParsePrefix("100.64.0.0/10")
	// The groups of SSDP and its like, and those assigned to routing and time protocols.
	localDiscovery, assignedGroups = netip.MustParsePrefix("239.255.255.0/24"), netip.MustParsePrefix("224.0.0.0/23")
)

func isChannel(address netip.Addr) bool {
	const siteScope = 5
	if address.Is6() {
		return address.As16()[1]&15 > siteScope
	}
	return !localDiscovery.Contains(address) && !assignedGroups.Contains(address)
}

// A Directory maps addresses to subscribers. Once filled it is safe for concurrent use.
type Directory struct {
	local    bart.Table[struct{}]
	accounts bart.Table[*Account]
	guessing bool
}

// NewDirectory takes the networks that subscribers are in. With none, they are the private ones.
func NewDirectory(local []netip.Prefix) *Directory {
	d := &Directory{guessing: len(local) == 0}
	if d.guessing {
		for _, network := range privateNetworks {
			local = append(local, netip.MustParsePrefix(network))
		}
	}
	for _, network := range local {
		d.local.Insert(network.Masked(), struct{}{})
	}
	return d
}

// AdoptsOpeners reports whether a foreign address that opens a flow can be a
// subscriber. It can until the operator says which networks are local.
func (d *Directory) AdoptsOpeners() bool { return d.guessing }

// Standing returns an address's standing, and its account if that is Listed.
func (d *Directory) Standing(address netip.Addr) (Standing, *Account) {
	if d.accounts.Size() > 0 {
		if account, listed := d.accounts.Lookup(address); listed {
			return Listed, account
		}
	}
	switch {
	case d.guessing && carrier.Contains(address):
		return Carrier, nil
	case d.local.Contains(address):
		return Local, nil
	case address.IsMulticast() && isChannel(address):
		return Channel, nil
	case address.IsMulticast() || address == broadcast:
		return Shared, nil
	}
	return Foreign, nil
}

// Of returns the subscriber at an address, given what Standing said of it.
func Of(address netip.Addr, account *Account) Subscriber {
	if account != nil {
		return Subscriber{Account: account}
	}
	return At(address)
}
