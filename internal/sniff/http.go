package sniff

import (
	"bytes"
	"strings"
)

// Content is what a plain HTTP response says that it carries.
type Content uint8

// The kinds of content that tell a service.
const (
	OtherContent Content = iota
	Video
	Audio
	Download
)

var requestMethods = [...]string{"GET ", "POST ", "HEAD ", "PUT ", "CONNECT ", "OPTIONS ", "DELETE ", "PATCH ", "PROPFIND "}

func isRequest(b []byte) bool {
	for _, method := range requestMethods {
		if hasPrefix(b, method) {
			return true
		}
	}
	return false
}

// requestProtocol tells HTTP from the protocols that borrow its first line.
func requestProtocol(b []byte) Protocol {
	_, target, _ := bytes.Cut(b, []byte(" "))
	switch {
	case hasPrefix(target, "rtsp:"):
		return RTSP
	case hasPrefix(target, "sip:"):
		return SIP
	case hasPrefix(target, "/announce?info_hash="):
		return BitTorrent
	}
	return HTTP
}

// header finds a field among the whole lines of a message. It reports whether more bytes could hold it.
func header(message []byte, field string) (value []byte, needsMore bool) {
	for line := range bytes.Lines(message) {
		if line[len(line)-1] != '\n' {
			break
		}
		if len(line) <= 2 {
			return nil, false
		}
		if len(line) > len(field) && line[len(field)] == ':' && strings.EqualFold(string(line[:len(field)]), field) {
			return bytes.TrimSpace(line[len(field)+1:]), false
		}
	}
	return nil, true
}

func requestHost(request []byte) (name string, needsMore bool) {
	host, needsMore := header(request, "host")
	host, _, _ = bytes.Cut(host, []byte(":"))
	return hostName(host), needsMore
}

var contentTypes = []struct {
	prefix  string
	content Content
}{
	{"video/", Video}, {"application/vnd.apple.mpegurl", Video}, {"application/x-mpegurl", Video}, {"application/dash+xml", Video},
	{"audio/", Audio}, {"application/ogg", Audio},
	{"application/zip", Download}, {"application/gzip", Download}, {"application/x-gzip", Download}, {"application/x-tar", Download},
	{"application/x-msdownload", Download}, {"application/x-msdos-program", Download}, {"application/x-iso9660-image", Download},
	{"application/vnd.android.package-archive", Download}, {"application/vnd.debian.binary-package", Download},
	{"application/x-debian-package", Download}, {"application/x-rpm", Download}, {"application/vnd.ms-cab-compressed", Download},
}

func responseContent(response []byte) Content {
	value, _ := header(response, "content-type")
	for _, t := range contentTypes {
		if len(value) >= len(t.prefix) && strings.EqualFold(string(value[:len(t.prefix)]), t.prefix) {
			return t.content
		}
	}
	return OtherContent
}

func isRadio(response []byte) bool {
	station, _ := header(response, "icy-name")
	return station != nil
}
