package synth

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"
)

// A QUICVersion seals packets with the client's keys that its RFC publishes for FirstConnectionID.
type QUICVersion struct {
	number             uint32
	initialType        byte
	key, iv, headerKey string
}

// From appendix A of RFC 9001 and of RFC 9369.
var (
	FirstConnectionID = unhex("8394c8f03e515708")
	QUIC1             = QUICVersion{1, 0, "1f369613dd76d5467730efcbe3b1a22d", "fa044b2f42a3fd3b46fb255c", "9f50449e04a0e810283a1e9933adedd2"}
	QUIC2             = QUICVersion{0x6b3343cf, 1, "8b1a0bc121284290a29e0971b5cd045d", "91f73e2351d8fa91660e909f", "45b95e15235d6f45a6b19cbcb0294ba9"}
)

func unhex(text string) []byte {
	b, err := hex.DecodeString(text)
	must(err)
	return b
}

func appendVarint(b []byte, n int) []byte { return binary.BigEndian.AppendUint16(b, 0x4000|uint16(n)) }

// CryptoFrame holds a piece of the TLS handshake.
func CryptoFrame(offset int, piece []byte) []byte {
	return append(appendVarint(appendVarint([]byte{6}, offset), len(piece)), piece...)
}

// Initial returns a padded Initial packet to a connection id.
func (v QUICVersion) Initial(connectionID []byte, number byte, frames ...[]byte) []byte {
	plain := slices.Concat(frames...)
	plain = append(plain, make([]byte, max(1200-len(plain), 0))...)
	block, err := aes.NewCipher(unhex(v.key))
	must(err)
	sealer, err := cipher.NewGCM(block)
	must(err)
	header := binary.BigEndian.AppendUint32([]byte{0xc0 | v.initialType<<4}, v.number)
	header = append(append(append(header, byte(len(connectionID))), connectionID...), 0, 0) // no source id, no token
	header = append(appendVarint(header, 1+len(plain)+sealer.Overhead()), number)
	nonce := unhex(v.iv)
	nonce[len(nonce)-1] ^= number
	packet := sealer.Seal(slices.Clone(header), nonce, plain, header)

	block, err = aes.NewCipher(unhex(v.headerKey))
	must(err)
	numberAt, mask := len(header)-1, make([]byte, aes.BlockSize)
	block.Encrypt(mask, packet[numberAt+4:])
	packet[0] ^= mask[0] & 0x0f
	packet[numberAt] ^= mask[1]
	return packet
}

// QUICShort returns a short-header packet of a size.
func QUICShort(spin bool, size int) []byte {
	packet := make([]byte, size)
	if packet[0] = 0x40; spin {
		packet[0] |= 0x20
	}
	return packet
}

// FetchChunk asks for a piece of a film over QUIC, which comes evenly in forty full packets and a short one.
func (e *End) FetchChunk(at, takes time.Duration) {
	const packets = 40
	e.Datagram(at, QUICShort(false, 600))
	for i := range packets {
		e.peer.Datagram(at+time.Duration(i+1)*takes/(packets+1), QUICShort(false, 1350))
	}
	e.peer.Datagram(at+takes, QUICShort(false, 700))
}
