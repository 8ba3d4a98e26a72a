// Package udp listens for the datagrams of listed senders.
package udp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/gaissmai/bart"
)

// MaxDatagram is room for any datagram.
const MaxDatagram = 1 << 16

// A Socket is bound, and knows whose datagrams are wanted.
type Socket struct {
	*net.UDPConn
	senders bart.Lite
}

// Listen binds a socket, with as much of a receive buffer of so many bytes as the system grants.
func Listen(address netip.AddrPort, senders []netip.Prefix, buffer int) (*Socket, error) {
	if !address.IsValid() {
		return nil, errors.New("there is no address to listen on; give one of this machine's, and a port")
	}
	s := new(Socket)
	for _, network := range senders {
		if network.Addr().Is4In6() {
			network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
		}
		if !network.IsValid() {
			return nil, errors.New("a listed sender is not a network; write it like 192.0.2.1/32")
		}
		s.senders.Insert(network.Masked())
	}
	family := "udp"
	if address.Addr().Is4() {
		family = "udp4" // or 0.0.0.0 would listen on IPv6 too
	}
	var err error
	if s.UDPConn, err = net.ListenUDP(family, net.UDPAddrFromAddrPort(address)); err != nil {
		return nil, fmt.Errorf("%w; choose a free port on an address of this machine", err)
	}
	s.enlargeBuffer(buffer)
	return s, nil
}

// Addr returns the address that is listened on.
func (s *Socket) Addr() netip.AddrPort { return s.LocalAddr().(*net.UDPAddr).AddrPort() }

// Sender returns a datagram's source as people write it, and whether that is listed.
func (s *Socket) Sender(from netip.AddrPort) (address netip.Addr, isListed bool) {
	address = from.Addr().Unmap().WithZone("")
	return address, s.senders.Contains(address)
}
