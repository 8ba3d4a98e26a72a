package radius

import (
	"encoding/binary"
	"fmt"
	"strings"

	"layeh.com/radius"
	"layeh.com/radius/rfc2865"
)

// 3GPP's vendor number, and its attributes in TS 29.061, 16.4.7.
const (
	vendor3GPP                         = 10415
	imsiType, locationType radius.Type = 1, 22
)

// The kinds of 3GPP-User-Location-Info that name a cell.
const (
	cgi, sai         = 0, 1
	ecgi, taiAndECGI = 129, 130
	ncgi, taiAndNCGI = 135, 137
)

func mobileAttribute(p *radius.Packet, wanted radius.Type) []byte {
	for _, a := range p.Attributes {
		if a.Type != rfc2865.VendorSpecific_Type {
			continue
		}
		if vendor, value, err := radius.VendorSpecific(a.Attribute); err == nil && vendor == vendor3GPP {
			inner, _ := radius.ParseAttributes(value) // none, if they are damaged
			if found, ok := inner.Lookup(wanted); ok {
				return found
			}
		}
	}
	return nil
}

func isDigits(s string) bool { return strings.Trim(s, "0123456789") == "" }

// imsiOf returns "" for what is no IMSI, such as the zeros of a phone without a SIM, which would make many people one.
func imsiOf(value []byte) string {
	const shortest, longest = 6, 15
	imsi := text(value)
	if len(imsi) < shortest || len(imsi) > longest || !isDigits(imsi) || strings.Trim(imsi, "0") == "" {
		return ""
	}
	return imsi
}

// cellOf returns MCC-MNC-id in decimal, or "". The id is LAC-CI on 2G, LAC-SAC on 3G, the ECI on 4G and the NCI on 5G.
func (f frontPadders) cellOf(server string, location []byte) string {
	const plmnSize, taiSize, tai5GSize = 3, 5, 6
	if len(location) == 0 {
		return ""
	}
	kind, skipped, idSize := location[0], 1, 4
	switch kind {
	case cgi, sai, ecgi:
	case taiAndECGI:
		skipped += taiSize
	case ncgi:
		idSize = 5
	case taiAndNCGI:
		skipped, idSize = skipped+tai5GSize, 5
	default:
		return ""
	}
	if len(location) < skipped+plmnSize+idSize {
		return ""
	}
	plmn, id := location[skipped:], location[skipped+plmnSize:]
	mcc := fmt.Sprintf("%x%x%x", plmn[0]&15, plmn[0]>>4, plmn[1]&15)
	mnc := strings.TrimSuffix(fmt.Sprintf("%x%x%x", plmn[2]&15, plmn[2]>>4, plmn[1]>>4), "f")
	if !isDigits(mcc+mnc) || mcc == "000" {
		return ""
	}
	switch first := binary.BigEndian.Uint32(id); kind {
	case cgi, sai:
		return fmt.Sprintf("%s-%s-%d-%d", mcc, mnc, first>>16, first&0xffff)
	case ecgi, taiAndECGI:
		return fmt.Sprintf("%s-%s-%d", mcc, mnc, first&(1<<28-1))
	default:
		return fmt.Sprintf("%s-%s-%d", mcc, mnc, f.nci(server, uint64(first)<<8|uint64(id[4])))
	}
}

// mostPadders bounds the access servers whose padding is remembered.
const mostPadders = 1 << 16

// frontPadders are the access servers that pad an NCI in front, as for 4G. TS 38.413 pads it at the end, as Wireshark reads it.
type frontPadders map[string]bool

// nci takes 36 bits from 40. A value with zeros at just one end shows its server's padding, and the others go by that.
func (f frontPadders) nci(server string, padded uint64) uint64 {
	const size = 36
	switch front, end := padded>>size, padded&15; {
	case front == 0 && end != 0:
		if len(f) < mostPadders {
			f[server] = true
		}
		return padded
	case front != 0 && end == 0:
		delete(f, server)
	case f[server]:
		return padded & (1<<size - 1)
	}
	return padded >> 4
}
