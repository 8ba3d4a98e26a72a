package service

import (
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gaissmai/bart"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/sniff"
	"github.com/qoescope/qoescope/internal/table"
)

//go:embed catalogue.csv
var builtIn string

// An entry is one row of a catalogue. Its first service is that of a light flow.
type entry struct {
	app      string
	services []Service
}

func (e *entry) has(s Service) bool { return slices.Contains(e.services, s) }

type pattern struct {
	glob  string
	entry *entry
}

// A domain holds the entry for everything under it, and the patterns that come before that.
type domain struct {
	entry    *entry
	patterns []pattern
}

// A portKey is one word, which a map finds faster than a pair.
type portKey uint32

func keyOf(protocol packet.Protocol, port uint16) portKey {
	return portKey(protocol)<<16 | portKey(port)
}

// A Catalogue knows applications by name, address, protocol and port. Once read it is safe for concurrent use.
type Catalogue struct {
	domains   map[string]domain
	words     map[string]*entry
	networks  bart.Table[*entry]
	protocols [256]*entry // by sniff.Protocol
	ports     map[portKey]*entry
}

// NewCatalogue returns the built-in catalogue.
func NewCatalogue() (*Catalogue, error) {
	c := &Catalogue{domains: map[string]domain{}, words: map[string]*entry{}, ports: map[portKey]*entry{}}
	return c, c.Extend(table.Source{Name: "the built-in catalogue", In: strings.NewReader(builtIn)})
}

// Extend adds the rows of a table with the columns app, services and match. They replace earlier rows with the same match.
func (c *Catalogue) Extend(src table.Source) error {
	rows, err := table.NewReader(src, "app", "services", "match")
	if err != nil {
		return err
	}
	app, services, match := rows.Column("app"), rows.Column("services"), rows.Column("match")
	for {
		if more, err := rows.Next(); !more {
			return err
		}
		e := &entry{app: rows.Text(app)}
		for _, word := range list(rows.Text(services)) {
			s, err := Parse(word)
			if err != nil {
				return rows.Errorf(services, "%w", err)
			}
			e.services = append(e.services, s)
		}
		matches := list(strings.ToLower(rows.Text(match)))
		if len(e.services) == 0 || len(matches) == 0 {
			return rows.Errorf(-1, "a row needs a service and something to match, as in Example,web_browsing,example.com")
		}
		for _, word := range matches {
			if err := c.add(word, e); err != nil {
				return rows.Errorf(match, "%q: %w", word, err)
			}
		}
	}
}

func list(cell string) []string {
	return strings.FieldsFunc(cell, func(c rune) bool { return unicode.IsSpace(c) || c == ',' || c == ';' })
}

func (c *Catalogue) add(match string, e *entry) error {
	if word, ok := strings.CutPrefix(match, "word:"); ok {
		c.words[word] = e
	} else if name, ok := strings.CutPrefix(match, "protocol:"); ok {
		protocol := sniff.ParseProtocol(name)
		if protocol == sniff.Unknown {
			return fmt.Errorf("no such protocol; use one of %s", strings.Join(sniff.ProtocolNames(), ", "))
		}
		c.protocols[protocol] = e
	} else if ports, ok := strings.CutPrefix(match, "tcp/"); ok {
		return c.addPorts(packet.TCP, ports, e)
	} else if ports, ok := strings.CutPrefix(match, "udp/"); ok {
		return c.addPorts(packet.UDP, ports, e)
	} else if network, err := netip.ParsePrefix(match); err == nil {
		c.networks.Insert(network.Masked(), e)
	} else if address, err := netip.ParseAddr(match); err == nil {
		c.networks.Insert(netip.PrefixFrom(address, address.BitLen()), e)
	} else {
		return c.addName(strings.Trim(match, "."), e)
	}
	return nil
}

func (c *Catalogue) addPorts(protocol packet.Protocol, ports string, e *entry) error {
	first, last, isRange := strings.Cut(ports, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseUint(first, 10, 16)
	high, highErr := strconv.ParseUint(last, 10, 16)
	if lowErr != nil || highErr != nil || low > high {
		return errors.New("not a port or a range of ports; write it like tcp/5222 or udp/27000-27100")
	}
	for port := low; port <= high; port++ {
		c.ports[keyOf(protocol, uint16(port))] = e
	}
	return nil
}

func (c *Catalogue) addName(name string, e *entry) error {
	suffix, star := name, strings.LastIndexByte(name, '*')
	if star >= 0 {
		_, suffix, _ = strings.Cut(name[star:], ".")
	}
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_*") != "" || strings.Trim(suffix, "0123456789.") == "" {
		return errors.New("not a domain, a prefix, a port or a protocol; write it like example.com, video-*.example.com, 192.0.2.0/24, tcp/5222 or protocol:rtsp")
	}
	d := c.domains[suffix]
	if star >= 0 {
		d.patterns = slices.Insert(d.patterns, 0, pattern{name, e})
	} else {
		d.entry = e
	}
	c.domains[suffix] = d
	return nil
}

// byName returns the entry of the longest domain that a name lies in, or nil.
func (c *Catalogue) byName(name string) *entry {
	for suffix := name; suffix != ""; _, suffix, _ = strings.Cut(suffix, ".") {
		d := c.domains[suffix]
		for _, p := range d.patterns {
			if matches, _ := path.Match(p.glob, name); matches { // a glob holds nothing but stars
				return p.entry
			}
		}
		if d.entry != nil {
			return d.entry
		}
	}
	return nil
}

// byWord looks in a name's own labels, left of its last two, for a word such as "vod".
func (c *Catalogue) byWord(name string) *entry {
	for range 2 {
		name = name[:max(strings.LastIndexByte(name, '.'), 0)]
	}
	for word := range strings.FieldsFuncSeq(name, func(c rune) bool { return c < 'a' || c > 'z' }) {
		if e := c.words[word]; e != nil {
			return e
		}
	}
	return nil
}

// byPort tries the client's port only if it is the lower, as it is where the subscriber runs the server.
func (c *Catalogue) byPort(protocol packet.Protocol, client, server uint16) *entry {
	e := c.ports[keyOf(protocol, server)]
	if e == nil && client < server {
		return c.ports[keyOf(protocol, client)]
	}
	return e
}
