package collect

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/netsampler/goflow2/v2/decoders/netflow"

	"github.com/qoescope/qoescope/internal/udp"
)

const (
	firstTemplateID = 256
	maxFields       = 512
	variableLength  = 0xffff
)

type templateKey struct {
	Stream stream
	ID     uint16
}

// A layout is a template as its exporter gave it.
type layout struct {
	Fields    []netflow.Field
	IsOptions bool
	Scopes    int // the first of Fields
}

// A template is a layout, and where the fields that we use lie in it. It is never changed.
type template struct {
	layout
	roles     []role // of Fields
	places    places // in its shortest record
	leastSize int
	varies    bool
	isNProbe  bool
}

// places say where in a record each role's field starts and ends. An absent one's end is 0.
type places [roleCount]struct{ start, end uint16 }

// newTemplate returns nil where no record could be read by the layout.
func newTemplate(l layout, f format) *template {
	t := &template{layout: l, roles: make([]role, len(l.Fields))}
	for i, field := range l.Fields {
		start := t.leastSize
		if field.Length == variableLength {
			t.leastSize, t.varies = t.leastSize+1, true
		} else {
			t.leastSize += int(field.Length)
		}
		e := elementOf(field)
		r := roles[e]
		if f == netFlow9 && i < l.Scopes {
			r = v9Scopes[field.Type]
		}
		if !t.has(r) && field.Length > 0 {
			t.roles[i], t.places[r].start, t.places[r].end = r, uint16(start), uint16(t.leastSize)
		}
		t.isNProbe = t.isNProbe || e>>16 == ntop>>16
	}
	if t.leastSize < len(l.Fields) || t.leastSize == 0 || t.leastSize >= udp.MaxDatagram || len(l.Fields) > maxFields {
		return nil
	}
	return t
}

func (t *template) has(r role) bool { return t.places[r].end != 0 }

// locate finds the fields of the record that starts a set. It returns its size, or 0 if it is cut short.
// The library's way, which allocates for each field, took half of all the time from socket to record.
func (t *template) locate(set []byte, found *places) (size int) {
	if !t.varies {
		return t.leastSize
	}
	for i, field := range t.Fields {
		length := int(field.Length)
		if length == variableLength && size < len(set) {
			if length, size = int(set[size]), size+1; length == 255 && size+2 <= len(set) {
				length, size = int(binary.BigEndian.Uint16(set[size:])), size+2
			}
		}
		if size+length > len(set) {
			return 0
		}
		found[t.roles[i]].start, found[t.roles[i]].end = uint16(size), uint16(size+length)
		size += length
	}
	return size
}

func (d *decoder) define(id uint16, l layout) {
	key := templateKey{d.stream, id}
	old := d.templates.find(key)
	if old != nil && (*old).IsOptions == l.IsOptions && (*old).Scopes == l.Scopes && slices.Equal((*old).Fields, l.Fields) {
		return
	}
	if t := newTemplate(l, d.stream.Format); t != nil && id >= firstTemplateID {
		*d.templates.at(key) = t
		d.version++
	} else if id != 0 { // which is padding
		d.malformed = true
		d.forget(key) // its records are no longer of the old layout
	}
}

func (d *decoder) forget(key templateKey) {
	if d.templates.find(key) != nil {
		d.templates.remove(key)
		d.version++
	}
}

// withdraw takes the number of a set of templates to mean all of that kind, as RFC 7011 does in 8.1.
func (d *decoder) withdraw(id uint16) {
	if id != ipfixTemplates && id != ipfixOptionsTemplates {
		d.forget(templateKey{d.stream, id})
		return
	}
	for key, t := range d.templates.all {
		if key.Stream == d.stream && t.IsOptions == (id == ipfixOptionsTemplates) {
			d.forget(key)
		}
	}
}

func (d *decoder) decodeTemplates(set []byte) error {
	records, err := netflow.DecodeTemplateSet(uint16(d.stream.Format), bytes.NewBuffer(set))
	for _, r := range records {
		if len(r.Fields) == 0 {
			d.withdraw(r.TemplateId)
		} else {
			d.define(r.TemplateId, layout{Fields: r.Fields})
		}
	}
	return err
}

func (d *decoder) decodeV9OptionsTemplates(set []byte) error {
	records, err := netflow.DecodeNFv9OptionsTemplateSet(bytes.NewBuffer(set))
	for _, r := range records {
		d.define(r.TemplateId, layout{slices.Concat(r.Scopes, r.Options), true, len(r.Scopes)})
	}
	return err
}

func (d *decoder) decodeIPFIXOptionsTemplates(set []byte) error {
	// A withdrawal has no count of scopes, which the library doesn't know.
	for ; len(set) >= 4 && binary.BigEndian.Uint16(set[2:]) == 0; set = set[4:] {
		d.withdraw(binary.BigEndian.Uint16(set))
	}
	records, err := netflow.DecodeIPFIXOptionsTemplateSet(bytes.NewBuffer(set))
	for _, r := range records {
		d.define(r.TemplateId, layout{slices.Concat(r.Scopes, r.Options), true, len(r.Scopes)})
	}
	return err
}
