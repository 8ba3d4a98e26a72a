// Package ingest takes records from live sources and files from uploads, leaves out what must not be kept, and stores the rest.
package ingest

import (
	"net/netip"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/qoescope/qoescope/internal/network"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
)

// Labels say whose a record is and where it went, as that may be stored.
type Labels struct {
	Directory  *subscriber.Directory
	Networks   *network.Names
	Pseudonyms *Pseudonyms
}

// owner asks again who held the address, since a flow can outlast a lease, and RADIUS can come after the first packets.
func (l *Labels) owner(who subscriber.Subscriber, address netip.Addr, first, last packet.Time) store.Owner {
	_, account := l.Directory.Standing(address, first)
	if account == nil && last > first {
		_, account = l.Directory.Standing(address, last)
	}
	if account != nil || who.Account != nil {
		who = subscriber.Of(address, account)
	}
	owner := store.Owner{Name: l.Pseudonyms.ofSubscriber(who), Groups: who.Groups()}
	if who.Account != nil {
		owner.IMSI, owner.Cell = who.Account.IMSI, who.Account.Cell
	}
	switch {
	case l.Pseudonyms != nil:
	case who.IsAddress(address):
		owner.Address = owner.Name
	default:
		owner.Address = address.String()
	}
	return owner
}

// registeredDomain returns "" for an address, and for a name that no registry gives out.
func registeredDomain(name string) string {
	if name = strings.TrimSuffix(strings.ToLower(name), "."); name == "" || name[len(name)-1]-'0' <= 9 || strings.ContainsAny(name, ":/ @") {
		return ""
	}
	domain, _ := publicsuffix.EffectiveTLDPlusOne(name)
	return domain
}

func (l *Labels) add(b *store.Batch, r *pipeline.Record) {
	domain, serverNetwork := registeredDomain(r.Name), l.Networks.Of(r.Server.Addr())
	if r.Page == nil {
		owner := l.owner(r.Subscriber, r.Client.Addr(), r.First, r.Last)
		owner.FlowKey = l.Pseudonyms.ofFlow(r.FlowKey())
		server := store.Server{Address: r.Server.Addr(), Domain: domain, Network: serverNetwork}
		// Where the server is a subscriber too, erasure could not find the row by their name.
		if standing, _ := l.Directory.Standing(server.Address, r.First); standing == subscriber.Listed || l.Pseudonyms != nil && standing >= subscriber.Local {
			server.Address = netip.Addr{}
		}
		b.Add(r, &owner, server)
		return
	}
	if p := r.Page; r.Service != service.Control {
		page := store.Page{
			Owner: l.owner(r.Subscriber, r.Client.Addr(), r.Began, r.Began), At: p.Start.UTC(), Website: domain, Network: serverNetwork, Protocol: r.PageProtocol(), Service: r.Service.String(),
			DNS: p.DNS, Connect: p.Connect, Get: p.Get, Response: p.Response,
		}
		if p.Resolver.IsValid() {
			page.Resolver = p.Resolver.String()
		}
		b.AddPage(&page, r.Service, r.App)
	}
}
