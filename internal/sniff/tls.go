package sniff

import (
	"bytes"
	"encoding/binary"
	"strings"

	"golang.org/x/crypto/cryptobyte"
)

const (
	recordHeader    = 5
	handshakeRecord = 22
	dataRecord      = 23
	clientHello     = 1
)

func isTLSRecord(b []byte) bool {
	return len(b) >= recordHeader && b[0] >= 20 && b[0] <= 23 && b[1] == 3 && b[2] <= 4 && b[3] <= 0x48
}

func isClientHello(b []byte) bool {
	return len(b) > recordHeader && isTLSRecord(b) && b[0] == handshakeRecord && b[recordHeader] == clientHello
}

// handshakeBytes strips the record headers, since a hello may be cut into several records.
func handshakeBytes(b []byte) (message []byte) {
	for isTLSRecord(b) && b[0] == handshakeRecord {
		end := min(recordHeader+int(binary.BigEndian.Uint16(b[3:])), len(b))
		if message == nil {
			message = b[recordHeader:end:end] // so that append copies
		} else {
			message = append(message, b[recordHeader:end]...)
		}
		b = b[end:]
	}
	return message
}

// serverName reads the server_name extension (RFC 6066) from as much of a
// ClientHello as there is. It reports whether more bytes could change the answer.
func serverName(hello []byte) (name string, needsMore bool) {
	const versionAndRandom, serverNameExtension = 34, 0
	in := cryptobyte.String(hello)
	var kind uint8
	var size uint32
	if !in.ReadUint8(&kind) || !in.ReadUint24(&size) {
		return "", true
	}
	if kind != clientHello {
		return "", false
	}
	if needsMore = len(in) < int(size); !needsMore {
		in = in[:size]
	}
	var skipped, extension, names, first cryptobyte.String
	if !in.Skip(versionAndRandom) || !in.ReadUint8LengthPrefixed(&skipped) || // session
		!in.ReadUint16LengthPrefixed(&skipped) || !in.ReadUint8LengthPrefixed(&skipped) || !in.Skip(2) { // ciphers, compression
		return "", needsMore
	}
	for id := uint16(0); in.ReadUint16(&id) && in.ReadUint16LengthPrefixed(&extension); {
		if id == serverNameExtension && extension.ReadUint16LengthPrefixed(&names) && names.Skip(1) && names.ReadUint16LengthPrefixed(&first) {
			return hostName(first), false
		}
	}
	return "", needsMore
}

// certificateName finds the subject of a certificate that TLS 1.2 or older sent in
// the clear. It is the first common name that is a host's, since issuers' are words.
func certificateName(b []byte) string {
	commonName := []byte{0x06, 0x03, 0x55, 0x04, 0x03} // the DER object identifier 2.5.4.3
	for {
		var found bool
		if _, b, found = bytes.Cut(b, commonName); !found || len(b) < 2 || len(b) < 2+int(b[1]) {
			return ""
		}
		if name := hostName(bytes.TrimPrefix(b[2:2+int(b[1])], []byte("*."))); strings.Contains(name, ".") {
			return name
		}
	}
}
