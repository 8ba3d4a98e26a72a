// Package subscriber says whose an address is.
package subscriber

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gaissmai/bart"

	"github.com/qoescope/qoescope/internal/packet"
)

// An Account is a subscriber whom the operator has listed, or RADIUS has named. It never changes once it is handed out.
type Account struct {
	Name, Group string
	// Groups are Group, site:X, tower:X, plan:X and cell:X, those that are known, sorted.
	Groups []string
	// IMSI and Cell come from RADIUS.
	IMSI, Cell string
	// UpKbps and DownKbps are the plan's rates, or 0 where they are not given.
	UpKbps, DownKbps float64

	hash uint64
}

func (a *Account) join(group string) {
	if i, isMember := slices.BinarySearch(a.Groups, group); !isMember {
		a.Groups = slices.Insert(slices.Clip(a.Groups), i, group) // a copy, since accounts share their groups
	}
}

// orSame returns old if that says the same. Subscribers are compared by their account's pointer, so a reload must keep it.
func (a *Account) orSame(old *Account) *Account {
	if old != nil && reflect.DeepEqual(a, old) {
		return old
	}
	return a
}

// A Subscriber is an account, or else an address that nobody has listed. The
// zero value is nobody. Subscribers can be compared and used as map keys.
type Subscriber struct {
	Account *Account
	address netip.Addr
}

// A Key is the same for a subscriber in any cell and with any plan, each of which has an Account of its own.
type Key struct {
	nameHash uint64
	address  netip.Addr
}

// Key returns the subscriber's.
func (s Subscriber) Key() Key {
	if s.Account != nil {
		return Key{nameHash: s.Account.hash}
	}
	return Key{address: s.address}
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

// Groups returns the account's groups, which the caller must not change.
func (s Subscriber) Groups() []string {
	if s.Account == nil {
		return nil
	}
	return s.Account.Groups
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

// A Directory maps addresses to subscribers. It is safe for concurrent use.
type Directory struct {
	// Rename, if set before any use, gives the pseudonym of each name and IMSI that comes in. It must leave a pseudonym as it is.
	Rename func(string) string

	guessing bool
	list     atomic.Pointer[list] // nil until one is read
	book     book
	local    bart.Table[struct{}]
	given    []netip.Prefix
}

// NewDirectory takes the networks that subscribers are in. With none, they are the private ones.
func NewDirectory(local []netip.Prefix) *Directory {
	d := &Directory{guessing: len(local) == 0, given: slices.Clone(local)}
	d.book.init(&d.list)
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

func (d *Directory) rename(name string) string {
	if d.Rename == nil || name == "" {
		return name
	}
	return d.Rename(name)
}

// AdoptsOpeners reports whether a foreign address that opens a flow can be a
// subscriber. It can until the operator says which networks are local.
func (d *Directory) AdoptsOpeners() bool { return d.guessing }

// Standing returns an address's standing, and its account if that is Listed:
// of whoever had a lease on it at the time, or else from the list.
func (d *Directory) Standing(address netip.Addr, at packet.Time) (Standing, *Account) {
	if d.book.held.Load() > 0 {
		if account := d.book.lookup(address, at); account != nil {
			return Listed, account
		}
	}
	if list := d.list.Load(); list != nil {
		if account, listed := list.byAddress.Lookup(address); listed {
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
