package subscriber

import (
	"errors"
	"math"
	"net/netip"
	"strings"

	"github.com/cespare/xxhash/v2"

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

// ReadAccounts lists the subscribers of a table with the columns address and name, and
// optionally group, down_kbps and up_kbps. Rows with the same name are one subscriber.
func (d *Directory) ReadAccounts(src table.Source) error {
	rows, err := table.NewReader(src, "address", "name")
	if err != nil {
		return err
	}
	columns := accountColumns{rows.Column("address"), rows.Column("name"), rows.Column("group"), rows.Column("down_kbps"), rows.Column("up_kbps")}
	byName := map[string]*Account{}
	for {
		if more, err := rows.Next(); !more {
			return err
		}
		network, err := ParseNetwork(rows.Text(columns.address))
		if err != nil {
			return rows.Errorf(columns.address, "%q is %w", rows.Text(columns.address), err)
		}
		name := strings.Clone(rows.Text(columns.name))
		if name == "" {
			name = strings.Clone(rows.Text(columns.address))
		}
		account := byName[name]
		if account == nil {
			account = &Account{Name: name, hash: xxhash.Sum64String(name)}
			byName[name] = account
		}
		if err := columns.fill(account, rows); err != nil {
			return err
		}
		if other, taken := d.accounts.Get(network); taken && other != account {
			return rows.Errorf(columns.address, "%s already belongs to %q; list an address for one subscriber only", rows.Text(columns.address), other.Name)
		}
		d.accounts.Insert(network, account)
	}
}

type accountColumns struct{ address, name, group, down, up int }

// fill adds what a row says to an account. An account's rows may leave cells empty, but not disagree.
func (c accountColumns) fill(account *Account, rows *table.Reader) error {
	const disagrees = "an earlier row gives %q another; make them agree, or name two subscribers differently"
	if group := rows.Text(c.group); account.Group == "" {
		account.Group = strings.Clone(group)
	} else if group != "" && group != account.Group {
		return rows.Errorf(c.group, disagrees, account.Name)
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
