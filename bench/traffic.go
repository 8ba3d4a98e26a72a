package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
)

// A kind of traffic, or of file, is timed at two sizes.
type kind struct {
	name  string
	write func(to io.Writer, packets int) error
	// convert is a shell command that makes another file of the input, and unpack the one that undoes that for nfpcapd, which reads no pipe.
	convert, file, unpack string
}

func (b *bench) kinds() []kind {
	mixOf := func(m *mixer, snapLength int) func(io.Writer, int) error {
		return func(to io.Writer, packets int) error { return m.write(to, mix{"", packets, snapLength, 1}) }
	}
	applications := mixOf(b.mixer, whole.snapLength)
	return []kind{
		{name: "pcap", write: applications},
		{name: "pcapng", write: applications, convert: "editcap -F pcapng input.pcap $0", file: "input.pcapng"},
		{name: "zstd", write: applications, convert: "zstd -qf input.pcap -o $0", file: "input.zst", unpack: "zstd -dc"},
		{name: "gzip", write: applications, convert: "gzip -1 <input.pcap >$0", file: "input.gz", unpack: "gzip -dc"},
		{name: "in GTP-U", write: mixOf(b.mixer.tunnelled(), whole.snapLength)},
		{name: "short QUIC flows", write: mixOf(sceneOf(shortQUICFlows), whole.snapLength)},
		{name: "TCP that loses 20%", write: mixOf(sceneOf(lossyDownload), headers.snapLength)},
		{name: "a scan", write: writeFlood},
	}
}

const millisecond = time.Millisecond

func shortQUICFlows(c *synth.Capture) {
	for i := range 10 {
		client, server := c.Link(fmt.Sprintf("10.0.0.1:%d", 40000+i), fmt.Sprintf("192.0.2.%d:443", i))
		at, hello := time.Duration(i)*time.Second, synth.ClientHello(fmt.Sprintf("host%d.example.com", i))[5:]
		client.Datagram(at, synth.QUIC1.Initial(synth.FirstConnectionID, 0, synth.CryptoFrame(0, hello[:1000])))
		client.Datagram(at+millisecond, synth.QUIC1.Initial(synth.FirstConnectionID, 1, synth.CryptoFrame(1000, hello[1000:])))
		server.Datagram(at+20*millisecond, synth.QUIC1.Initial(nil, 0))
		for n := range 8 {
			server.Datagram(at+time.Duration(50+2*n)*millisecond, synth.QUICShort(false, 1200))
			client.Datagram(at+time.Duration(61+2*n)*millisecond, synth.QUICShort(false, 40))
		}
	}
}

func lossyDownload(c *synth.Capture) {
	client, _ := c.Link("10.0.0.1:40000", "192.0.2.1:443")
	client.Download(0, synth.Download{Access: 10 * millisecond, Internet: 20 * millisecond, Segments: 500, Gap: 15 * millisecond, LoseAfter: 5})
}

func sceneOf(play func(*synth.Capture)) *mixer {
	var c synth.Capture
	var script []line
	play(&c)
	for _, f := range c.Sorted() {
		localAt := destinationAt
		if f.Data[sourceAt] == 10 {
			localAt = sourceAt
		}
		script = append(script, line{f.At, f.Data, len(f.Data), localAt})
	}
	return &mixer{[][]line{script}, len(script)}
}

// tunnelled wraps each packet as between a cell and a core.
func (m *mixer) tunnelled() *mixer {
	const ethernet, wrapping = 14, 20 + 8 + 8
	cell, core := netip.MustParseAddrPort("198.51.100.1:2152"), netip.MustParseAddrPort("198.51.100.2:2152")
	wrapped := &mixer{packets: m.packets}
	for _, script := range m.scripts {
		var lines []line
		for _, l := range script {
			inner := slices.Concat(l.frame[ethernet:], make([]byte, l.length-len(l.frame)))
			header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16([]byte{0x30, 0xff}, uint16(len(inner))), 1)
			frame := synth.Framed(synth.UDP(cell, core, 0, append(header, inner...)))
			lines = append(lines, line{l.after, frame[:len(l.frame)+wrapping], l.length + wrapping, l.localAt + wrapping})
		}
		wrapped.scripts = append(wrapped.scripts, lines)
	}
	return wrapped
}

func (b *bench) traffic() error {
	fmt.Print("\n| Input | MB | Seconds | nfpcapd, times ours | Peak MB | Ten times as much: seconds | nfpcapd, times ours | Peak MB |\n|---|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, k := range b.kinds() {
		for i, packets := range []int{250_000, 2_500_000} {
			megabytes, err := b.create(input, func(to io.Writer) error { return k.write(to, packets) })
			file := input
			if k.convert != "" && err == nil {
				file = k.file
				_, err = b.measureOnce(command{name: k.name, args: []string{"sh", "-c", k.convert + " && sync", file}})
			}
			if err != nil {
				return err
			}
			peer := command{name: "nfpcapd", args: strings.Fields("nfpcapd -w out -r " + file)}
			if k.unpack != "" {
				peer.args = []string{"sh", "-c", k.unpack + " $0 >out/input && nfpcapd -w out -r out/input", file}
			}
			costs, err := b.measure(b.ours("", "analyze "+file+" "+toFlows), peer)
			if err != nil {
				return err
			} else if i == 0 {
				fmt.Printf("| %s | %.0f |", k.name, megabytes)
			}
			fmt.Printf(" %.3f | %.1f | %d |", costs[0].took.Seconds(), costs[1].took.Seconds()/costs[0].took.Seconds(), costs[0].peakMB)
		}
		fmt.Println()
	}
	return nil
}
