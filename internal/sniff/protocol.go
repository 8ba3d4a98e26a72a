// Package sniff reads the first bytes of a flow for its application protocol and
// its server's name. It keeps no payload beyond an unfinished greeting.
package sniff

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Protocol is an application protocol, known by what its packets look like.
type Protocol uint8

// The protocols that are recognised.
const (
	Unknown Protocol = iota
	TLS
	QUIC
	HTTP
	DNS
	STUN
	DTLS
	RTP
	RTCP
	SIP
	RTSP
	RTMP
	MPEGTS
	SRT
	Icecast
	BitTorrent
	Gnutella
	FTP
	SMB
	Rsync
	Git
	SSH
	WireGuard
	XMPP
	IRC
	WhatsApp
	WeChat
	Discord
	Zoom
	TeamSpeak
	RakNet
	Quake
	Steam
	Nintendo
	Photon
)

var protocolNames = [...]string{
	TLS: "tls", QUIC: "quic", HTTP: "http", DNS: "dns", STUN: "stun", DTLS: "dtls", RTP: "rtp", RTCP: "rtcp", SIP: "sip",
	RTSP: "rtsp", RTMP: "rtmp", MPEGTS: "mpegts", SRT: "srt", Icecast: "icecast", BitTorrent: "bittorrent",
	Gnutella: "gnutella", FTP: "ftp", SMB: "smb", Rsync: "rsync", Git: "git", SSH: "ssh", WireGuard: "wireguard",
	XMPP: "xmpp", IRC: "irc", WhatsApp: "whatsapp", WeChat: "wechat", Discord: "discord", Zoom: "zoom",
	TeamSpeak: "teamspeak", RakNet: "raknet", Quake: "quake", Steam: "steam", Nintendo: "nintendo", Photon: "photon",
}

func (p Protocol) String() string { return protocolNames[p] }

// ProtocolNames lists what ParseProtocol accepts.
func ProtocolNames() []string { return slices.Clone(protocolNames[1:]) }

// ParseProtocol returns the protocol of a name, or Unknown.
func ParseProtocol(name string) Protocol {
	return Protocol(max(slices.Index(protocolNames[:], name), 0))
}

// A signature is fixed text at a fixed place. Each has four bytes or more, so
// that encrypted data matches none by chance.
type signature struct {
	at       int
	text     string
	protocol Protocol
}

const (
	stunCookie  = "\x21\x12\xa4\x42"
	rakNetMagic = "\x00\xff\xff\x00\xfe\xfe\xfe\xfe"
)

var streamSignatures = []signature{
	{0, "\x13BitTorrent", BitTorrent}, {0, "\x00\x00\x40\x09\x07", BitTorrent}, {0, "\x00\x00\x00\x0d\x06", BitTorrent},
	{0, "GNUTELLA", Gnutella}, {4, "\xfeSMB", SMB}, {4, "\xffSMB", SMB}, {0, "@RSYNCD", Rsync},
	{4, "git-upload-pack", Git}, {4, "git-receive-pack", Git}, {0, "SSH-", SSH},
	{0, "PASV\r\n", FTP}, {0, "EPSV\r\n", FTP}, {0, "SYST\r\n", FTP}, {0, "AUTH TLS\r\n", FTP},
	{0, "<stream:stream", XMPP}, {0, "NICK ", IRC}, {0, "CAP LS", IRC},
	{0, "ED\x00\x01", WhatsApp}, {0, "\x16\xf1\x04\x00", WeChat}, {0, "\x16\xf1\x03\x00", WeChat}, {0, "\x19\xf1\x04\x00", WeChat},
	{0, "ICY 200", Icecast}, {0, "RTSP/1.0", RTSP}, {0, "SIP/2.0", SIP},
	{4, stunCookie, STUN}, {6, stunCookie, STUN},
}

var datagramSignatures = []signature{
	{4, stunCookie, STUN}, {0, "\x16\xfe\xfd\x00", DTLS}, {0, "\x16\xfe\xff\x00", DTLS}, {0, "\x17\xfe\xfd\x00", DTLS},
	{0, "d1:ad2:", BitTorrent}, {0, "d1:rd2:", BitTorrent}, {0, "d2:ip6:", BitTorrent}, {0, "d2:ip18:", BitTorrent},
	{20, "\x13BitTorrent", BitTorrent}, {0, "\x00\x00\x04\x17\x27\x10\x19\x80", BitTorrent},
	{0, "SIP/2.0", SIP}, {0, "INVITE sip:", SIP}, {0, "REGISTER sip:", SIP}, {0, "OPTIONS sip:", SIP},
	{0, "\x00\x01\x00\x46", Discord}, {0, "\x1f\x02\x01\x00", Zoom}, {0, "TS3INIT1", TeamSpeak},
	{1, rakNetMagic, RakNet}, {9, rakNetMagic, RakNet}, {17, rakNetMagic, RakNet},
	{0, "\x01\x01sdping", Steam}, {0, "VS01", Steam}, {0, "\x32\xab\x98\x64", Nintendo}, {0, "\xff\xff\x00\x01\x00\x00", Photon},
}

func match(signatures []signature, b []byte) Protocol {
	for i := range signatures {
		s := &signatures[i]
		if end := s.at + len(s.text); end <= len(b) && b[s.at] == s.text[0] && string(b[s.at:end]) == s.text {
			return s.protocol
		}
	}
	return Unknown
}

func streamProtocol(b []byte) Protocol {
	switch {
	case isTLSRecord(b):
		return TLS
	case hasPrefix(b, "<?xml") && bytes.Contains(b, []byte("<stream:")):
		return XMPP
	case len(b) >= 5 && b[0] == 'W' && b[1] == 'A' && b[2] < 8 && b[3] < 8 && b[4] == 0:
		return WhatsApp
	}
	return match(streamSignatures, b)
}

// datagramProtocol takes the payload's size on the wire, of which b may be only the start.
func datagramProtocol(b []byte, size int) Protocol {
	const transportPacket = 188
	switch {
	case len(b) < 8:
		return Unknown
	case size == 148 && hasPrefix(b, "\x01\x00\x00\x00"):
		return WireGuard
	case size%transportPacket == 0 && b[0] == 0x47 && (len(b) > transportPacket && b[transportPacket] == 0x47 || len(b) <= transportPacket && size == 7*transportPacket):
		return MPEGTS
	case size == 64 && hasPrefix(b, "\x80\x00\x00\x00\x00\x00\x00\x00"):
		return SRT
	case b[0] == 0x41 && (size == 20 && b[1] == 0 || size == 30 && b[1] == 2): // uTP's SYN, BEP 29
		return BitTorrent
	case binary.BigEndian.Uint32(b) == 0xffffffff && b[4] >= 'A' && b[4] <= 'z':
		return Quake
	}
	return match(datagramSignatures, b)
}

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}
