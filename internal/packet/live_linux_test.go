package packet

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

// A rig is two namespaces, and a capture in the near one.
type rig struct {
	t         *testing.T
	near, far *testenv.Namespace
	live      *Live
	stream    *Stream
	stop      func()
	spent     [][]byte
}

func newRig(t *testing.T) *rig {
	return &rig{t: t, near: testenv.NewNamespace(t), far: testenv.NewNamespace(t)}
}

func (r *rig) join() string { return testenv.Join(r.near, "", r.far, "").Name }

func (r *rig) open(config LiveConfig) {
	r.near.Do(func() (err error) {
		r.live, err = OpenLive(config)
		return err
	})
	ctx, stop := context.WithCancel(r.t.Context())
	r.stream, r.stop = r.live.Stream(ctx), stop
	r.t.Cleanup(r.stream.Close)
}

// read visits frames until the stream ends, or isEnough holds at a tick.
func (r *rig) read(visit func(*Frame), isEnough func(tick Time) bool) {
	r.t.Helper()
	r.near.Do(func() error {
		var frame Frame
		for began := time.Now(); time.Since(began) < 30*time.Second; {
			switch err := r.stream.Next(&frame); {
			case err == nil:
				visit(&frame)
			case errors.Is(err, io.EOF):
				return nil
			case !errors.Is(err, ErrTick):
				return err
			default:
				if r.spent = r.stream.Buffers.Exchange(r.spent); isEnough(frame.Time) {
					return nil
				}
			}
		}
		return errors.New("the stream never got there")
	})
}

func (r *rig) catchUp(visit func(*Frame)) {
	r.t.Helper()
	now := wallClock()
	r.read(visit, func(tick Time) bool { return tick > now })
}

func (r *rig) finish(visit func(*Frame)) {
	r.t.Helper()
	r.stop()
	r.read(visit, func(Time) bool { return false })
}

// numbered is a frame of one of many flows, which ends with its number.
func numbered(i int) []byte {
	from := netip.AddrPortFrom(netip.MustParseAddr("10.0.0.1"), uint16(10000+i%61))
	return synth.Framed(synth.UDP(from, netip.MustParseAddrPort("192.0.2.1:9"), 1, binary.BigEndian.AppendUint32(make([]byte, 200), uint32(i))))
}

func numberOf(f *Frame) int { return int(binary.BigEndian.Uint32(f.Data[len(f.Data)-4:])) }

// inSequence wants the frames from *next on.
func inSequence(t *testing.T, next *int) func(*Frame) {
	return func(f *Frame) {
		if numberOf(f) != *next {
			t.Fatalf("frame %d came in place of %d", numberOf(f), *next)
		}
		*next++
	}
}

type traffic struct{ Packets, Bytes uint64 }

// counted is what the kernel's own counters say passed an interface.
func (r *rig) counted(name string) traffic {
	var links []struct{ Stats64 struct{ RX, TX traffic } }
	if err := json.Unmarshal([]byte(r.near.Run("ip", "-json", "-stats", "link", "show", name)), &links); err != nil {
		r.t.Fatal(err)
	}
	s := links[0].Stats64
	return traffic{s.RX.Packets + s.TX.Packets, s.RX.Bytes + s.TX.Bytes}
}

// converse sends real TCP and UDP from many ports, and leaves nothing in flight.
func (r *rig) converse(server string) {
	var listener net.Listener
	r.far.Do(func() (err error) {
		listener, err = net.Listen("tcp", server+":80")
		return err
	})
	defer func() { _ = listener.Close() }()
	r.near.Do(func() error {
		for range 12 {
			udp, udpErr := net.Dial("udp", server+":9")
			client, clientErr := net.Dial("tcp", server+":80")
			if err := errors.Join(udpErr, clientErr); err != nil {
				return err
			}
			accepted, err := listener.Accept()
			if err != nil {
				return err
			}
			go r.far.Do(func() error {
				_, _ = accepted.Write(make([]byte, 300_000))
				return accepted.Close()
			})
			_, udpErr = udp.Write(make([]byte, 3000)) // in fragments
			_, clientErr = io.Copy(io.Discard, client)
			if err := errors.Join(udpErr, clientErr, udp.Close(), client.Close()); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestLiveTotalsAreTheInterfaces(t *testing.T) {
	for name, test := range map[string]struct {
		networks []string
		fanout   int
	}{
		"one ring":       {[]string{"10.1.0."}, 1},
		"four rings":     {[]string{"10.1.0."}, 4},
		"two interfaces": {[]string{"10.1.0.", "10.2.0."}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var names []string
			for _, network := range test.networks {
				names = append(names, testenv.Join(r.near, network+"1/24", r.far, network+"2/24").Name)
			}
			r.open(LiveConfig{Interfaces: names, Fanout: test.fanout, BufferMiB: 32})
			if shown := r.near.Run("ip", "-details", "link", "show", names[0]); strings.Contains(shown, "promiscuity 0") {
				t.Errorf("not promiscuous: %s", shown)
			}
			var got, want traffic
			for _, network := range test.networks {
				r.converse(network + "2")
			}
			for i, name := range names {
				testenv.Eventually(t, "the counters agree", func() bool { return r.live.Stats()[i].Packets == r.counted(name).Packets })
				r.near.Run("ip", "link", "set", name, "down")
				counted := r.counted(name)
				want = traffic{want.Packets + counted.Packets, want.Bytes + counted.Bytes}
			}
			used := 0
			for _, ring := range r.live.rings {
				if ring.expectsBlock() {
					used++
				}
			}
			if used <= len(r.live.rings)/2 {
				t.Errorf("only %d of %d rings have frames", used, len(r.live.rings))
			}
			longest := 0
			r.finish(func(f *Frame) {
				got, longest = traffic{got.Packets + 1, got.Bytes + uint64(f.Length)}, max(longest, f.Length)
				if len(f.Data) != min(f.Length, SnapLength) || f.Link != LinkEthernet {
					t.Fatalf("%d bytes of %d, on link %d", len(f.Data), f.Length, f.Link)
				}
			})
			if got != want || want.Bytes < 3_600_000 || longest <= SnapLength {
				t.Errorf("read %+v, with frames of up to %d; the interfaces counted %+v", got, longest, want)
			}
		})
	}
}

func TestLiveMergesInOrderAndStopsWithoutLoss(t *testing.T) {
	r := newRig(t)
	names := []string{r.join(), r.join()}
	r.open(LiveConfig{Interfaces: names, Fanout: 3, BufferMiB: 24})
	busy, quiet := r.near.Sender(names[0]), r.near.Sender(names[1])
	const frames = 20_000
	began := time.Now()
	go func() {
		defer r.stop()
		for i := range frames {
			if i%1000 == 999 {
				quiet(numbered(i))
			} else {
				busy(numbered(i))
			}
		}
	}()
	next := 0
	r.read(inSequence(t, &next), func(Time) bool { return false })
	if s := r.live.Stats(); next != frames || s[0].Packets != frames-20 || s[1].Packets != 20 || s[0].Last.Before(began) || r.stream.Resumed != 0 {
		t.Errorf("read %d of %d: %+v, resumed at %d", next, frames, s, r.stream.Resumed)
	}
}

func TestLiveCountsAndPlacesDrops(t *testing.T) {
	r := newRig(t)
	name := r.join()
	r.open(LiveConfig{Interfaces: []string{name}, BufferMiB: 1})
	send, sent, read := r.near.Sender(name), 0, 0
	for range 3 {
		first, next, before := sent, sent, r.stream.Resumed
		for range 5000 {
			send(numbered(sent))
			sent++
		}
		dropped := r.live.Stats()[0].Drops
		r.catchUp(func(f *Frame) {
			if inSequence(t, &next)(f); numberOf(f) == first && first > 0 {
				before = f.Time
			}
			if r.stream.Resumed != before {
				t.Fatalf("at frame %d it resumed at %d, want %d", numberOf(f), r.stream.Resumed, before)
			}
		})
		if read += next - first; next == sent || next == first || dropped != uint64(sent-read) || r.live.Stats()[0].Packets != uint64(read) {
			t.Fatalf("read %d of %d, with %d drops: %+v", read, sent, dropped, r.live.Stats())
		}
	}
}

func TestLiveTakesAStrayDropForNoHole(t *testing.T) {
	r := newRig(t)
	name := r.join()
	r.open(LiveConfig{Interfaces: []string{name}, BufferMiB: 1})
	send, sent, next := r.near.Sender(name), 0, 0
	for range 6 { // twice round the ring
		for range 1000 {
			send(numbered(sent))
			sent++
		}
		r.live.rings[0].dropped = true
		r.catchUp(inSequence(t, &next))
	}
	if next != sent || r.stream.Resumed != 0 {
		t.Errorf("read %d of %d, and resumed at %v", next, sent, r.stream.Resumed.UTC())
	}
}

func TestLiveFollowsAnInterface(t *testing.T) {
	r := newRig(t)
	cable := testenv.Join(r.near, "", r.far, "")
	set := func(n *testenv.Namespace, state string) func() {
		return func() { n.Run("ip", "link", "set", cable.Name, state) }
	}
	set(r.near, "down")()
	r.open(LiveConfig{Interfaces: []string{cable.Name}, Fanout: 2, BufferMiB: 2})
	sent, next := 0, 0
	until := func(isUp bool) {
		r.read(inSequence(t, &next), func(Time) bool { return r.live.Stats()[0].IsUp == isUp })
	}
	for i, test := range []struct{ fail, mend func() }{
		{func() {}, set(r.near, "up")},
		{set(r.near, "down"), set(r.near, "up")},
		{set(r.far, "down"), set(r.far, "up")},
		{func() { r.near.Run("ip", "link", "delete", cable.Name) }, cable.Make},
	} {
		test.fail()
		until(false)
		failed := wallClock()
		test.mend()
		until(true)
		send := r.near.Sender(cable.Name)
		for range 100 {
			send(numbered(sent))
			sent++
		}
		if r.catchUp(inSequence(t, &next)); next != sent || i > 0 && r.stream.Resumed < failed {
			t.Fatalf("step %d: read %d of %d, resumed at %v", i, next, sent, r.stream.Resumed.UTC())
		}
	}
	r.read(inSequence(t, &next), func(Time) bool { return len(r.live.rings) == 2 })
	if s := r.live.Stats()[0]; s.Packets != uint64(sent) || s.Err != nil {
		t.Errorf("%+v after %d frames", s, sent)
	}
}

func processorTime(t *testing.T) time.Duration {
	var used unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used); err != nil {
		t.Fatal(err)
	}
	return time.Duration(used.Nano())
}

func TestLiveTicksCheaplyOnQuietAndDeadLinks(t *testing.T) {
	r := newRig(t)
	names := []string{r.join(), r.join(), r.join()}
	r.open(LiveConfig{Interfaces: names, BufferMiB: 1})
	r.near.Run("ip", "link", "set", names[1], "down")
	r.near.Run("ip", "link", "delete", names[2])
	runtime.GC()
	began, used, ticks := wallClock(), processorTime(t), 0
	r.read(func(*Frame) { t.Error("a frame") }, func(tick Time) bool {
		ticks++
		return tick.Sub(began) > time.Second
	})
	if used = processorTime(t) - used; ticks < 3 || ticks > 7 || used > 100*time.Millisecond {
		t.Errorf("%d ticks in a second, for %v of the processor", ticks, used)
	}
	if s := r.live.Stats(); !s[0].IsUp || s[1].IsUp || s[1].Err != nil || s[2].IsUp || s[2].Err == nil || !s[0].Last.IsZero() {
		t.Errorf("%+v", s)
	}
}

func TestLiveGoesOnAfterTheClockIsSetBack(t *testing.T) {
	r := newRig(t)
	names := []string{r.join(), r.join()}
	r.open(LiveConfig{Interfaces: names, Fanout: 1, BufferMiB: 1})
	r.near.Sender(names[1])(numbered(0))
	early := r.live.rings[1]
	testenv.Eventually(t, "the block is ours", func() bool { return early.isOurs(0) })
	early.load()
	early.time = early.time.Add(time.Hour) // as if the clock had been ahead
	r.near.Sender(names[0])(numbered(1))
	next := 0
	if r.finish(inSequence(t, &next)); next != 2 {
		t.Errorf("read %d frames", next)
	}
}

func TestLiveReadsLoopbackAndRawIP(t *testing.T) {
	if _, err := os.Stat("/dev/net/tun"); err != nil {
		testenv.Lacks(t, "tun devices")
	}
	r := newRig(t)
	r.near.Do(func() error {
		device, openErr := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
		request, err := unix.NewIfreq("tunnel")
		if err := errors.Join(openErr, err); err != nil {
			return err
		}
		t.Cleanup(func() { _ = unix.Close(device) })
		request.SetUint16(unix.IFF_TUN)
		return unix.IoctlIfreq(device, unix.TUNSETIFF, request)
	})
	r.near.Run("ip", "address", "add", "10.3.0.1/24", "dev", "tunnel")
	r.near.Run("ip", "link", "set", "tunnel", "up")
	for name, to := range map[string]string{"lo": "127.0.0.1:9", "tunnel": "10.3.0.2:9"} {
		r.open(LiveConfig{Interfaces: []string{name}, BufferMiB: 1})
		r.near.Do(func() error {
			socket, err := net.ListenPacket("udp4", ":9")
			if err != nil {
				return err
			}
			_, err = socket.WriteTo([]byte("hello"), net.UDPAddrFromAddrPort(netip.MustParseAddrPort(to)))
			testenv.Eventually(t, "it has passed", func() bool { return r.live.Stats()[0].Packets > 0 })
			return errors.Join(err, socket.Close())
		})
		frames := 0
		r.finish(func(f *Frame) {
			var p Packet
			if frames++; new(Decoder).Decode(f, &p) != Decoded || p.Length != 33 || f.Length != len(f.Data) || !bytes.Equal(p.Payload(), []byte("hello")) {
				t.Errorf("%s: %+v", name, f)
			}
		})
		if frames != 1 {
			t.Errorf("%s: %d frames of one datagram", name, frames)
		}
	}
}

func TestLiveAllocatesNothingForAFrameAndFreesAll(t *testing.T) {
	r := newRig(t)
	name := r.join()
	r.open(LiveConfig{Interfaces: []string{name}, Fanout: 2, BufferMiB: 16})
	send := r.near.Sender(name)
	for i := range 5000 {
		send(numbered(i))
	}
	var frame Frame
	if allocations := testing.AllocsPerRun(4000, func() { _ = r.stream.Next(&frame) }); allocations > 0 {
		t.Errorf("%v allocations for each frame", allocations)
	}
	r.stream.Close()
	if sockets := r.near.Run("cat", "/proc/net/packet"); strings.Count(sockets, "\n") != 2 || r.live.Stats()[0].Packets != 5000 {
		t.Errorf("%+v, and more sockets than the sender's:\n%s", r.live.Stats(), sockets)
	}
}

// withOnly runs f with these capabilities alone, which belong to a thread.
func withOnly(capabilities uint32, f func()) error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	fewer := sets
	fewer[0].Effective, fewer[1].Effective = capabilities, 0
	if err := unix.Capset(&header, &fewer[0]); err != nil {
		return err
	}
	f()
	return unix.Capset(&header, &sets[0])
}

func TestOpenLiveSaysWhatIsWrong(t *testing.T) {
	const netRaw = 1 << unix.CAP_NET_RAW
	n, lo := testenv.NewNamespace(t), []string{"lo"}
	for _, test := range []struct {
		config       LiveConfig
		capabilities uint32
		want         string
	}{
		{LiveConfig{Interfaces: lo, Fanout: 2}, netRaw, ""},
		{LiveConfig{Interfaces: lo}, 0, "setcap cap_net_raw+ep /"},
		{LiveConfig{Interfaces: []string{"lo", "eth9"}, BufferMiB: 1}, netRaw, "interface eth9: there is no such interface"},
		{LiveConfig{Interfaces: []string{strings.Repeat("long", 9)}}, netRaw, "no such interface"},
		{LiveConfig{Interfaces: []string{"lo", "lo"}}, netRaw, "named twice"},
		{LiveConfig{}, netRaw, "no interface is named"},
		{LiveConfig{Interfaces: lo, Fanout: -1}, netRaw, "fan-out of -1"},
		{LiveConfig{Interfaces: lo, Fanout: 4, BufferMiB: 3}, netRaw, "buffer of 3 MiB"},
		{LiveConfig{Interfaces: lo, BufferMiB: 5000}, netRaw, "buffer of 5000 MiB"},
	} {
		n.Do(func() error {
			return withOnly(test.capabilities, func() {
				live, err := OpenLive(test.config)
				if err == nil {
					live.Close()
				}
				if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
					t.Errorf("%+v: error %v, want %q", test.config, err, test.want)
				}
			})
		})
	}
}
