// Package collect receives NetFlow v5 and v9, IPFIX and sFlow on one UDP socket, and turns them into flows.
package collect

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/udp"
)

const (
	// receiveBuffer holds about a second of 400,000 flows a second.
	receiveBuffer = 32 << 20
	// longestDrain ends a shutdown although datagrams come faster than they are taken.
	longestDrain = 5 * time.Second
	// drainedAfter is the silence that stands for an empty socket, where the system can't be asked.
	drainedAfter = 200 * time.Millisecond
)

// Config holds a collector's settings.
type Config struct {
	Listen netip.AddrPort
	// Exporters must not be empty. Datagrams from others are counted and dropped.
	Exporters []netip.Prefix
	// SamplingRate is for exporters that sample and don't say. With 0, those that say nothing don't sample.
	SamplingRate uint64
}

// Stats counts what became of the datagrams.
type Stats struct {
	// Refused datagrams came from no listed exporter. KernelDrops found the receive buffer full, which only Linux tells.
	Refused, KernelDrops uint64
	// Exporters are in the order of their addresses.
	Exporters []ExporterStats
}

// ExporterStats counts what one address sent.
type ExporterStats struct {
	Address          netip.Addr
	Datagrams, Flows uint64
	// Malformed counts datagrams of which some or all could not be read.
	Malformed uint64
	// WithoutTemplate counts sets of records that were dropped because their template had not come.
	WithoutTemplate uint64
	// WithoutRate counts records that were dropped because the rate of their sampler had not come.
	WithoutRate uint64
	// WithoutBaseline counts records of totals that were dropped because the flow's earlier total was lost, to a restart or for room.
	WithoutBaseline uint64
	// Duplicates are egress records of traffic that was counted at its ingress.
	Duplicates uint64
	// Ignored records carried no IP traffic that was delivered: NAT events, denied and discarded packets, ARP.
	Ignored uint64
	// Missed is the gaps in sequence numbers, which count records in v5 and IPFIX, and datagrams in v9 and sFlow.
	Missed uint64
	Last   time.Time
}

// Dropped adds up the counts of what should have been taken, and was not.
func (e ExporterStats) Dropped() uint64 {
	return e.Malformed + e.WithoutTemplate + e.WithoutRate + e.WithoutBaseline + e.Missed
}

// A Collector is a bound socket, and what its exporters have told it.
type Collector struct {
	socket *udp.Socket

	mutex                sync.Mutex
	decoder              *decoder
	refused, kernelDrops uint64
}

// Listen binds the socket. saved is what Templates returned before a restart, or nil; it is ignored if damaged.
func Listen(config Config, saved []byte) (*Collector, error) {
	if len(config.Exporters) == 0 {
		return nil, errors.New("flow collector: no exporters are listed; give the addresses or networks of the routers that send flows")
	}
	socket, err := udp.Listen(config.Listen, config.Exporters, receiveBuffer)
	if err != nil {
		return nil, fmt.Errorf("flow collector: %w", err)
	}
	c := &Collector{socket: socket, decoder: newDecoder(config.SamplingRate)}
	c.decoder.restore(saved, packet.TimeOf(time.Now()))
	return c, nil
}

// Addr returns the address that is listened on.
func (c *Collector) Addr() netip.AddrPort { return c.socket.Addr() }

// Close frees the socket of a collector that will not be run.
func (c *Collector) Close() error { return c.socket.Close() }

// Run gives take each datagram's flows, which it must not keep. When ctx ends, it
// drains what the socket holds, closes it and returns nil.
func (c *Collector) Run(ctx context.Context, take func([]Flow)) error {
	defer func() {
		c.countDrops()
		_ = c.Close() // nothing was written
	}()
	woken := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		_ = c.socket.SetReadDeadline(time.Now()) // it fails only on a closed socket, as the read then does
		close(woken)
	})()
	buffer := make([]byte, udp.MaxDatagram)
	var err error
	for err == nil {
		err = c.receive(buffer, take)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		<-woken
		err = c.drain(buffer, take)
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("flow collector: %w", err)
	}
	return nil
}

func (c *Collector) drain(buffer []byte, take func([]Flow)) (err error) {
	for start := time.Now(); err == nil && time.Since(start) < longestDrain && c.socket.MayHoldMore(); {
		if err = c.socket.SetReadDeadline(time.Now().Add(drainedAfter)); err == nil {
			err = c.receive(buffer, take)
		}
	}
	return err
}

func (c *Collector) receive(buffer []byte, take func([]Flow)) error {
	size, from, err := c.socket.ReadFromUDPAddrPort(buffer)
	if err != nil {
		return err
	}
	if flows := c.decode(from, buffer[:size]); len(flows) > 0 {
		take(flows)
	}
	return nil
}

func (c *Collector) decode(from netip.AddrPort, datagram []byte) []Flow {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	address, isListed := c.socket.Sender(from)
	if !isListed {
		c.refused++
		return nil
	}
	return c.decoder.decode(netip.AddrPortFrom(address, from.Port()), datagram, packet.TimeOf(time.Now()))
}

// Templates returns the templates and sampling rates, and a version that changes only when they do.
// The version is 0 until they differ from what Listen was given. While it is the known one, saved is nil.
func (c *Collector) Templates(known uint64) (saved []byte, version uint64) {
	c.mutex.Lock()
	if c.decoder.version == known {
		c.mutex.Unlock()
		return nil, known
	}
	state, version := c.decoder.state(), c.decoder.version
	c.mutex.Unlock()
	return state.encode(), version
}

// Stats returns the counts since Listen.
func (c *Collector) Stats() Stats {
	c.countDrops()
	c.mutex.Lock()
	stats := Stats{Refused: c.refused, KernelDrops: c.kernelDrops}
	for _, exporter := range c.decoder.exporters.all {
		stats.Exporters = append(stats.Exporters, exporter)
	}
	c.mutex.Unlock()
	slices.SortFunc(stats.Exporters, func(a, b ExporterStats) int { return a.Address.Compare(b.Address) })
	return stats
}

func (c *Collector) countDrops() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if drops, ok := c.socket.KernelDrops(); ok {
		c.kernelDrops += uint64(drops - uint32(c.kernelDrops)) // the kernel's count wraps
	}
}
