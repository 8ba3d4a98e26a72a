package sniff

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
)

// LongType is the type of a QUIC long-header packet, numbered as in version 1.
type LongType uint8

// The long-header types (RFC 9000, section 17.2).
const (
	Initial LongType = iota
	ZeroRTT
	Handshake
	Retry
)

const quicVersion2 = 0x6b3343cf

// A LongHeader is the part of a QUIC long-header packet that is not encrypted.
type LongHeader struct {
	Type        LongType
	Destination []byte // the connection id
	version     uint32
	numberAt    int // where the packet number starts
	Size        int // of the whole packet; another may follow it in the datagram
}

// initialSalt returns the salt of a version's Initial keys (RFC 9001, RFC 9369 and their drafts), or "".
func initialSalt(version uint32) string {
	switch {
	case version == 1, version == 0xff000021, version == 0xff000022:
		return "\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a"
	case version == quicVersion2:
		return "\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9"
	case version >= 0xff00001d && version <= 0xff000020:
		return "\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99"
	case version >= 0xff000017 && version <= 0xff00001c, version>>8 == 0xfaceb0: // Meta's are draft 27
		return "\xc3\xee\xf7\x12\xc7\x2e\xbb\x5a\x11\xa7\xd2\x43\x2b\xb4\x63\x65\xbe\xf9\xf5\x02"
	}
	return ""
}

// ParseLongHeader reads the header at the start of b, if it is of a known version of QUIC.
func ParseLongHeader(b []byte) (h LongHeader, ok bool) {
	const maxConnectionID = 20
	if len(b) < 7 || b[0]&0x80 == 0 {
		return h, false
	}
	h.version, h.Type = binary.BigEndian.Uint32(b[1:]), LongType(b[0]>>4&3)
	if initialSalt(h.version) == "" {
		return h, false
	}
	if h.version == quicVersion2 {
		h.Type = (h.Type + 3) & 3
	}
	sourceAt := 6 + int(b[5])
	if b[5] > maxConnectionID || sourceAt >= len(b) || b[sourceAt] > maxConnectionID {
		return h, false
	}
	h.Destination, h.Size = b[6:sourceAt], len(b)
	in := quicReader(b[sourceAt+1:])
	in.take(uint64(b[sourceAt]))
	if h.Type == Initial {
		in.take(in.varint()) // the token
	}
	if size := in.varint(); h.Type != Retry && size > 0 && size <= uint64(len(in)) {
		h.numberAt = len(b) - len(in)
		h.Size = h.numberAt + int(size)
	}
	return h, true
}

// A quicReader is empty after any read past its end.
type quicReader []byte

func (r *quicReader) take(n uint64) []byte {
	if n > uint64(len(*r)) {
		*r = nil
		return nil
	}
	b := (*r)[:n]
	*r = (*r)[n:]
	return b
}

func (r *quicReader) varint() (v uint64) {
	if len(*r) == 0 {
		return 0
	}
	size := uint64(1) << ((*r)[0] >> 6)
	for _, c := range r.take(size) {
		v = v<<8 | uint64(c)
	}
	return v &^ (3 << (8*size - 2))
}

// initialKeys open a client's Initial packets. Anyone can derive them (RFC 9001, section 5.2).
type initialKeys struct {
	payload cipher.AEAD
	header  cipher.Block
	iv      [12]byte
}

// sign is HMAC-SHA-256 (RFC 2104) of a short message. crypto/hmac's allocations cost a short flow more than all its packets.
func sign(key, message []byte) [sha256.Size]byte {
	var block [2 * sha256.BlockSize]byte
	padded := func(pad byte, tail []byte) []byte {
		clear(block[:])
		copy(block[:], key)
		for i := 0; i < sha256.BlockSize; i += 8 {
			binary.LittleEndian.PutUint64(block[i:], binary.LittleEndian.Uint64(block[i:])^0x0101010101010101*uint64(pad))
		}
		return append(block[:sha256.BlockSize], tail...)
	}
	inner := sha256.Sum256(padded(0x36, message))
	return sha256.Sum256(padded(0x5c, inner[:]))
}

// expand is TLS 1.3's HKDF-Expand-Label (RFC 8446, section 7.1), for up to one hash's size.
func expand(secret *[sha256.Size]byte, prefix, label string, size byte) [sha256.Size]byte {
	info := append(make([]byte, 0, 32), 0, size, byte(len(prefix)+len(label)))
	return sign(secret[:], append(append(append(info, prefix...), label...), 0, 1))
}

// newInitialKeys returns nil where the runtime forbids these algorithms, as FIPS-only mode does.
func newInitialKeys(h *LongHeader) *initialKeys {
	const keySize, ivSize = 16, 12
	prefix := "tls13 quic "
	if h.version == quicVersion2 {
		prefix = "tls13 quicv2 "
	}
	secret := sign([]byte(initialSalt(h.version)), h.Destination)
	secret = expand(&secret, "tls13 ", "client in", sha256.Size)
	payloadKey, iv, headerKey := expand(&secret, prefix, "key", keySize), expand(&secret, prefix, "iv", ivSize), expand(&secret, prefix, "hp", keySize)
	block, _ := aes.NewCipher(payloadKey[:keySize]) // fails only on a key of the wrong size
	payload, err := cipher.NewGCM(block)
	if err != nil {
		return nil
	}
	keys := &initialKeys{payload: payload, iv: [ivSize]byte(iv[:])}
	keys.header, _ = aes.NewCipher(headerKey[:keySize])
	return keys
}

// An opened packet's memory is used again for the next.
type opened struct {
	packet []byte
	mask   [aes.BlockSize]byte
	nonce  [12]byte
}

// open returns the frames of a client's Initial packet, or nil if these are not its keys.
func (k *initialKeys) open(b []byte, h *LongHeader, room *opened) []byte {
	sampleAt := h.numberAt + 4
	if k == nil || sampleAt+aes.BlockSize > h.Size {
		return nil
	}
	room.packet, room.nonce = append(room.packet[:0], b[:h.Size]...), k.iv
	b, mask, nonce := room.packet, &room.mask, &room.nonce
	k.header.Encrypt(mask[:], b[sampleAt:])
	b[0] ^= mask[0] & 0x0f
	number := b[h.numberAt:][:b[0]&3+1]
	for i := range number {
		number[i] ^= mask[1+i]
		nonce[len(nonce)-len(number)+i] ^= number[i]
	}
	payload := b[h.numberAt+len(number):]
	frames, _ := k.payload.Open(payload[:0], nonce[:], payload, b[:h.numberAt+len(number)])
	return frames
}

// addCryptoFrames reads the frames that an Initial packet may hold (RFC 9000, section 12.4).
func addCryptoFrames(frames quicReader, hello *assembler) {
	const padding, ping, ack, ackWithECN, crypto = 0, 1, 2, 3, 6
	for len(frames) > 0 {
		switch kind := frames.take(1)[0]; kind {
		case padding:
			frames = bytes.TrimLeft(frames, "\x00")
		case ping:
		case ack, ackWithECN:
			frames.varint() // the largest number
			frames.varint() // the delay
			fields := 1 + 2*frames.varint() + 3*uint64(kind-ack)
			for ; fields > 0 && len(frames) > 0; fields-- {
				frames.varint()
			}
		case crypto:
			offset := frames.varint()
			hello.add(offset, frames.take(frames.varint()))
		default:
			return
		}
	}
}

// isGoogleQUIC knows the versions that Chrome used until 2020, by their "Q0nn" or "T0nn".
func isGoogleQUIC(b []byte) bool {
	at := 9
	if len(b) > 0 && b[0]&0x80 != 0 {
		at = 1
	}
	return len(b) > at+4 && (b[at] == 'Q' || b[at] == 'T') && b[at+1] == '0' && b[at+2]-'0' < 10 && b[at+3]-'0' < 10
}

// googleServerName reads the table of tags in a CHLO, which is in the clear up to Q046.
func googleServerName(b []byte) string {
	_, b, _ = bytes.Cut(b, []byte("CHLO"))
	if len(b) < 4 {
		return ""
	}
	valuesAt := 4 + 8*int(binary.LittleEndian.Uint16(b))
	if valuesAt > len(b) {
		return ""
	}
	values, start := b[valuesAt:], uint32(0)
	for tags := b[4:valuesAt]; len(tags) > 0; tags = tags[8:] {
		end := binary.LittleEndian.Uint32(tags[4:])
		if hasPrefix(tags, "SNI\x00") && start <= end && end <= uint32(len(values)) {
			return hostName(values[start:end])
		}
		start = end
	}
	return ""
}
