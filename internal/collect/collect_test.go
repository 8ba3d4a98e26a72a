package collect

import (
	"context"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
)

var loopback = Config{Listen: netip.MustParseAddrPort("127.0.0.1:0"), Exporters: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T, config Config, saved []byte) *Collector {
	t.Helper()
	c, err := Listen(config, saved)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func sender(t *testing.T) (send func(*Collector, ...[]byte)) {
	t.Helper()
	socket, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(loopback.Listen))
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return func(c *Collector, datagrams ...[]byte) {
		for _, datagram := range datagrams {
			_, err := socket.WriteToUDPAddrPort(datagram, c.Addr())
			check(t, err)
		}
	}
}

// drained runs a collector whose context has already ended.
func drained(t *testing.T, c *Collector) (flows []Flow) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, c.Run(ctx, func(some []Flow) { flows = append(flows, some...) }))
	return flows
}

func TestListenSaysWhatIsWrong(t *testing.T) {
	for want, config := range map[string]Config{
		"no address":         {Exporters: loopback.Exporters},
		"no exporters":       {Listen: loopback.Listen},
		"is not a network":   {Listen: loopback.Listen, Exporters: []netip.Prefix{{}}},
		"choose a free port": {Listen: listen(t, loopback, nil).Addr(), Exporters: loopback.Exporters},
	} {
		if _, err := Listen(config, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOneSocketTakesEveryFormatAndDrainsAtTheEnd(t *testing.T) {
	c := listen(t, loopback, nil)
	sender(t)(c, v5(0, 0, 0, 0), counted(netFlow9), []byte{}, counted(ipfix), samples(0, sample(1, 2, rawHeader(tunnelled()))))
	flows, stats := drained(t, c), c.Stats()
	if len(flows) != 4 || len(stats.Exporters) != 1 || stats.Exporters[0].Datagrams != 5 || stats.Exporters[0].Flows != 4 {
		t.Errorf("%d flows and %+v", len(flows), stats)
	}
	listen(t, Config{Listen: c.Addr(), Exporters: loopback.Exporters}, nil) // the port is free again
}

func TestOthersAreRefused(t *testing.T) {
	c := listen(t, Config{Listen: loopback.Listen, Exporters: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}, nil)
	sender(t)(c, counted(ipfix))
	flows, stats := drained(t, c), c.Stats()
	if _, version := c.Templates(0); len(flows) != 0 || stats.Refused != 1 || len(stats.Exporters) != 0 || version != 0 {
		t.Errorf("%d flows, %+v and version %d", len(flows), stats, version)
	}
}

func TestKernelDropsAreCounted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	const sent = 200
	c := listen(t, loopback, nil)
	check(t, c.socket.SetReadBuffer(8<<10))
	sender(t)(c, slices.Repeat(datagrams{counted(ipfix)}, sent)...)
	if flows, drops := drained(t, c), c.Stats().KernelDrops; drops == 0 || len(flows)+int(drops) != sent {
		t.Errorf("%d flows and %d drops of %d", len(flows), drops, sent)
	}
}

func TestTemplatesAndRatesOutliveARestart(t *testing.T) {
	var exporter synth.Exporter
	send, first := sender(t), listen(t, loopback, nil)
	announcements := datagrams{exporter.Template(), options(ipfix, 0, u32(149, 0), u32(34, 8))}
	data := exporter.Data(synth.Exported{Src: home, Dst: remote, Protocol: 6, Bytes: 1000, Packets: 10, End: time.Now()})
	send(first, announcements...)
	drained(t, first)
	saved, version := first.Templates(0)
	if version == 0 {
		t.Error("the version didn't change")
	}
	if again, same := first.Templates(version); again != nil || same != version {
		t.Error("templates that are saved were encoded again")
	}

	second := listen(t, loopback, saved)
	send(second, data)
	send(second, announcements...)
	if f := only(t, drained(t, second)); f.Bytes[Source] != 8000 {
		t.Errorf("got %d bytes, want 8000", f.Bytes[Source])
	}
	if _, version := second.Templates(0); version != 0 {
		t.Error("the version changed, though the templates didn't")
	}

	for _, damaged := range [][]byte{saved[:len(saved)/2], []byte(strings.Replace(string(saved), `"Value":8`, `"Value":9`, 1)), {1}} {
		c := listen(t, loopback, damaged)
		if send(c, data); len(drained(t, c)) != 0 || c.Stats().Exporters[0].WithoutTemplate != 1 {
			t.Errorf("%q was believed", damaged)
		}
	}
}

func TestWhatCountsAsDropped(t *testing.T) {
	for name, test := range map[string]struct {
		datagram []byte
		want     uint64
	}{
		"a sound record":     {counted(netFlow9), 0},
		"denied traffic":     {counted(netFlow9, u8(233, 3)), 0},
		"an unknown sampler": {counted(netFlow9, u8(48, 2)), 1},
		"a damaged datagram": {[]byte{1}, 1},
	} {
		d := newDecoder(0)
		if decodeAll(d, test.datagram); d.stats.Dropped() != test.want {
			t.Errorf("%s: %+v, want %d dropped", name, *d.stats, test.want)
		}
	}
}
