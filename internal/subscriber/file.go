package subscriber

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/gaissmai/bart"

	"github.com/qoescope/qoescope/internal/table"
)

// ParseNetwork reads a prefix, or an address as the prefix that holds only it.
func ParseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		address = address.Unmap()
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, errors.New("not an address or a prefix; write it like 192.0.2.7, 192.0.2.0/24 or 2001:db8::/56")
	}
	return network.Masked(), nil
}

// A list is the accounts of one reading of the operator's table.
type list struct {
	byAddress bart.Table[*Account]
	byName    map[string]*Account
}

// named returns nil for a name that is not listed, as all are on a nil list.
func (l *list) named(name string) *Account {
	if l == nil {
		return nil
	}
	return l.byName[name]
}

func newAccount(name string) *Account { return &Account{Name: name, hash: xxhash.Sum64String(name)} }

// ReadAccounts lists the subscribers of a table with the columns address and name, and optionally group, site, tower,
// plan, down_kbps and up_kbps. Rows with the same name are one subscriber, and one whom RADIUS names needs no address.
// The table takes the place of an earlier one at once, or not at all.
func (d *Directory) ReadAccounts(src table.Source) error {
	fresh, owners, err := d.readList(src)
	if err != nil {
		return err
	}
	d.book.writing.Lock()
	defer d.book.writing.Unlock()
	for name, account := range fresh.byName {
		fresh.byName[name] = account.orSame(d.list.Load().named(name))
	}
	for network, name := range owners {
		fresh.byAddress.Insert(network, fresh.byName[name])
	}
	d.list.Store(fresh)
	for _, h := range d.book.holders {
		h.follow(fresh)
	}
	return nil
}

// readList returns a list that has only names so far, and whose each network is.
func (d *Directory) readList(src table.Source) (*list, map[netip.Prefix]string, error) {
	rows, err := table.NewReader(src, "address", "name")
	if err != nil {
		return nil, nil, err
	}
	columns := accountColumns{address: rows.Column("address"), name: rows.Column("name"), down: rows.Column("down_kbps"), up: rows.Column("up_kbps")}
	for i, kind := range groupKinds {
		columns.groups[i] = rows.Column(kind)
	}
	fresh, owners := &list{byName: map[string]*Account{}}, map[netip.Prefix]string{}
	groups := map[*Account]*groupCells{}
	for {
		if more, err := rows.Next(); !more {
			return fresh, owners, err
		}
		address, name := rows.Text(columns.address), rows.Text(columns.name)
		network, err := ParseNetwork(address)
		if err != nil && (address != "" || name == "") {
			return nil, nil, rows.Errorf(columns.address, "%q is %w", address, err)
		}
		name = d.rename(strings.Clone(cmp.Or(name, address)))
		account := fresh.byName[name]
		if account == nil {
			account = newAccount(name)
			fresh.byName[name], groups[account] = account, new(groupCells)
		}
		if err := columns.fill(account, groups[account], rows); err != nil {
			return nil, nil, err
		}
		if other, taken := owners[network]; taken && other != name {
			return nil, nil, rows.Errorf(columns.address, "%q already belongs to %q; list an address for one subscriber only", address, other)
		}
		if address != "" {
			owners[network] = account.Name
		}
	}
}

// groupKinds are the columns that put an account in a group. All but the first are also its prefix.
var groupKinds = [...]string{"group", "site", "tower", "plan"}

type groupCells [len(groupKinds)]string

type accountColumns struct {
	address, name, down, up int
	groups                  [len(groupKinds)]int
}

// fill adds what a row says to an account. An account's rows may leave cells empty, but not disagree.
func (c accountColumns) fill(account *Account, earlier *groupCells, rows *table.Reader) error {
	const disagrees = "an earlier row gives %q another; make them agree, or name two subscribers differently"
	for i, column := range c.groups {
		cell := rows.Text(column)
		if cell == "" || cell == earlier[i] {
			continue
		}
		if earlier[i] != "" {
			return rows.Errorf(column, disagrees, account.Name)
		}
		if earlier[i] = strings.Clone(cell); i == 0 {
			account.Group = earlier[i]
			account.join(account.Group)
		} else {
			account.join(groupKinds[i] + ":" + cell)
		}
	}
	for _, plan := range []struct {
		column int
		kbps   *float64
	}{{c.down, &account.DownKbps}, {c.up, &account.UpKbps}} {
		switch kbps, err := rows.Number(plan.column); {
		case err != nil:
			return err
		case math.IsNaN(kbps):
		case kbps < 0:
			return rows.Errorf(plan.column, "a rate can't be negative; give kbit/s, or leave the cell empty")
		case *plan.kbps != 0 && *plan.kbps != kbps:
			return rows.Errorf(plan.column, disagrees, account.Name)
		default:
			*plan.kbps = kbps
		}
	}
	return nil
}

// Named returns the listed account of a name as it is after Rename, or nil.
func (d *Directory) Named(name string) *Account { return d.list.Load().named(name) }

// ParseNetworks is ParseNetwork, for a list. Its error starts with the text at fault.
func ParseNetworks(texts []string) (networks []netip.Prefix, err error) {
	for _, text := range texts {
		network, err := ParseNetwork(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%q: %w", text, err)
		}
		networks = append(networks, network)
	}
	return networks, nil
}
