package radius

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"layeh.com/radius"
	"layeh.com/radius/rfc2865"
	"layeh.com/radius/rfc2866"
	"layeh.com/radius/rfc2869"
	"layeh.com/radius/rfc3162"

	"github.com/qoescope/qoescope/internal/subscriber"
)

const (
	// A timestamp further than this from what Acct-Delay-Time says is from a wrong clock.
	mostSkew = 5 * time.Minute
	// A clock that was never set counts from some year before this one.
	earliestYear = 2020
	// A longer Acct-Delay-Time has wrapped around, or counts from such a year.
	longestDelay = 30 * 24 * time.Hour
)

// reportOf leaves out attributes that it can't read, as RFC 6929 (2.8) asks. A request about anything but sessions has no event.
func reportOf(p *radius.Packet, sender netip.Addr, arrived time.Time, padders frontPadders) (r subscriber.Report, err error) {
	status, err := rfc2866.AcctStatusType_Lookup(p)
	if err != nil {
		return r, errMalformed
	}
	switch status {
	case rfc2866.AcctStatusType_Value_Start:
		r.Event = subscriber.Start
	case rfc2866.AcctStatusType_Value_InterimUpdate:
		r.Event = subscriber.Update
	case rfc2866.AcctStatusType_Value_Stop:
		r.Event = subscriber.Stop
	case rfc2866.AcctStatusType_Value_AccountingOn, rfc2866.AcctStatusType_Value_AccountingOff:
		r.Event = subscriber.Reset
	default:
		return r, nil
	}
	if r.Session = text(p.Get(rfc2866.AcctSessionID_Type)); r.Session == "" && r.Event != subscriber.Reset {
		return r, errMalformed
	}
	r.Server, r.Networks = serverOf(p, sender), networksOf(p)
	r.At, r.Stamped = timeOf(p, arrived)
	r.Elapsed = time.Duration(rfc2866.AcctSessionTime_Get(p)) * time.Second
	r.User, r.Station = text(p.Get(rfc2865.UserName_Type)), text(p.Get(rfc2865.CallingStationID_Type))
	r.IMSI, r.Cell = imsiOf(mobileAttribute(p, imsiType)), padders.cellOf(r.Server, mobileAttribute(p, locationType))
	return r, nil
}

// serverOf prefers what a request says to where it came from, which may be one of several proxies.
func serverOf(p *radius.Packet, sender netip.Addr) string {
	for _, attribute := range []radius.Type{rfc2865.NASIPAddress_Type, rfc3162.NASIPv6Address_Type} {
		if address, _ := netip.AddrFromSlice(p.Get(attribute)); address.IsGlobalUnicast() {
			return address.String()
		}
	}
	return cmp.Or(strings.ReplaceAll(text(p.Get(rfc2865.NASIdentifier_Type)), "/", `\x2f`), sender.String())
}

func timeOf(p *radius.Packet, arrived time.Time) (at time.Time, stamped bool) {
	seconds, err := rfc2866.AcctDelayTime_Lookup(p)
	delay := time.Duration(seconds) * time.Second
	hasDelay := err == nil && delay <= longestDelay
	if at = arrived; hasDelay {
		at = at.Add(-delay)
	}
	stamp, err := rfc2869.EventTimestamp_Lookup(p)
	if err != nil || stamp.After(arrived) || stamp.Year() < earliestYear || hasDelay && stamp.Sub(at).Abs() > mostSkew {
		return at, false
	}
	return stamp, true
}

// text spells control characters and bytes that are not UTF-8 as \xNN, so that different names stay different.
func text(raw []byte) string {
	var out strings.Builder
	for rest := strings.TrimSpace(strings.TrimRight(string(raw), "\x00")); rest != ""; {
		c, size := utf8.DecodeRuneInString(rest)
		if unicode.IsControl(c) || c == utf8.RuneError && size == 1 {
			fmt.Fprintf(&out, `\x%02x`, rest[0])
			size = 1
		} else {
			out.WriteRune(c)
		}
		rest = rest[size:]
	}
	return out.String()
}
