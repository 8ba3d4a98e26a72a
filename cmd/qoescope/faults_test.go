//go:build cgo && unix

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/qoescope/qoescope/internal/synth"
	"github.com/qoescope/qoescope/internal/testenv"
)

const collecting = "flows: {listen: '127.0.0.1:0', exporters: [127.0.0.1]}\n"

// An exporter sends a server flows of 1,000 bytes.
type exporter struct {
	synth.Exporter
	sent float64 // bytes
}

func (e *exporter) send(s *server, subscriber string, datagrams ...[]byte) {
	s.t.Helper()
	one := synth.Exported{Src: netip.MustParseAddrPort("192.0.2.1:443"), Dst: netip.MustParseAddrPort(subscriber + ":40000"), Protocol: 6, Bytes: 1000, Packets: 1, End: time.Now()}
	s.hear(append(datagrams, e.Template(), e.Data(one))...)
	e.sent += 1000
}

func (s *server) hear(datagrams ...[]byte) {
	s.t.Helper()
	socket, err := net.DialUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(s.logged("collecting"))))
	s.must(err)
	for _, datagram := range datagrams {
		_, err = socket.Write(datagram)
		s.must(err)
	}
	s.must(socket.Close())
}

// captureOf is a download by subscriber n, and its IP bytes.
func captureOf(n int) (name string, file []byte, size float64) {
	c := &synth.Capture{}
	name = fmt.Sprintf("100.64.%d.%d", 1+n/250, 1+n%250)
	link, _ := c.Link(name+":40000", "192.0.2.1:443")
	link.Download(0, synth.Download{Access: 10 * ms, Internet: 20 * ms, Segments: 100 + n%50, Gap: 300 * ms})
	size = unpad(c.Frames)
	return name, c.Pcap(), size
}

// unpad cuts frames to their IP packets, since softflowd would count Ethernet's padding, and returns their IP bytes.
func unpad(frames []synth.Frame) (size float64) {
	const ethernet = 14
	for i, f := range frames {
		if f.Data[ethernet]>>4 == 4 {
			frames[i].Data = f.Data[:ethernet+int(binary.BigEndian.Uint16(f.Data[ethernet+2:]))]
		}
		size += float64(len(frames[i].Data) - ethernet)
	}
	return size
}

func TestKillsLoseNothingThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	const kills, live = 50, "100.64.0.1"
	s, random := newServer(t, collecting), rand.New(rand.NewPCG(1, 2))
	acknowledged, flows := map[string]float64{}, exporter{}
	var shown float64 // of the live flows
	for kill := range kills {
		if kill%5 == 0 { // as it starts, or recovers
			s.launch()
			time.Sleep(time.Duration(random.IntN(150)) * ms)
			s.kill()
			continue
		}
		got := s.start().bytesBy()
		if got[live] < shown || got[live] > flows.sent {
			t.Fatalf("of %v live bytes, %v are stored, and %v were before", flows.sent, got[live], shown)
		}
		shown = got[live]
		delete(got, live)
		unsure, _, size := captureOf(len(acknowledged))
		if got[unsure] == size {
			delete(got, unsure)
		}
		if !maps.Equal(got, acknowledged) {
			t.Fatalf("after %d kills it has %v, and acknowledged %v", kill, got, acknowledged)
		}
		flows.send(s, live)
		process := s.process.Process
		// Some kills wait for an answer, so that a slow machine too has something to lose.
		for killAfter := len(acknowledged) + kill%2; ; {
			if len(acknowledged) == killAfter {
				time.AfterFunc(time.Duration(random.IntN(400))*ms, func() { _ = process.Kill() })
			}
			name, file, size := captureOf(len(acknowledged))
			if status, answer, err := s.try("POST /captures", file); err != nil {
				break
			} else if acknowledged[name] = size; status != 200 {
				t.Fatalf("status %d: %s", status, answer)
			}
		}
		s.kill()
	}
	if s.start(); len(acknowledged) < 5 {
		t.Errorf("only %d uploads were acknowledged", len(acknowledged))
	}
	var all float64
	for _, size := range s.bytesBy() {
		all += size
	}
	for _, path := range []string{"/overview?", "/networks?"} {
		if r := s.rows(path + always); r[0].number("bytes_up")+r[0].number("bytes_down") != all {
			t.Errorf("%s has %v, and the subscribers %v bytes", path, r[0], all)
		}
	}
}

func TestStoppingLosesNothing(t *testing.T) {
	t.Parallel()
	s, flows := newServer(t, collecting), exporter{}
	s.write("config.yaml", "listen: 127.0.0.1:0\nflush: 1m\n"+collecting)
	s.start()
	for range 100 {
		flows.send(s, "100.64.0.1")
	}
	s.stop()
	if got := s.start().bytesBy(); got["100.64.0.1"] != flows.sent {
		t.Errorf("%v of %v bytes", got, flows.sent)
	}
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	s, flows := newServer(t, collecting), exporter{}
	s.must(os.Mkdir(s.data, 0o700))
	mountDisk(t, s.data, "64m")
	first, firstFile, firstSize := captureOf(1)
	second, secondFile, secondSize := captureOf(2)
	s.start().want(200, "POST /captures", string(firstFile), "")
	filler := filepath.Join(s.data, "filler")
	if err := os.WriteFile(filler, make([]byte, 64<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	flows.send(s, "100.64.0.1")
	s.want(507, "POST /captures", string(secondFile), "the disk is full")
	s.want(503, "GET //healthz", "", "disk_full")
	s.want(200, "GET /status", "", `"state":"disk_full","problems":\["`)
	// These are tried whatever is free, so the database itself meets the full disk.
	testenv.Eventually(t, "its log can't grow", func() bool {
		status, _, _ := s.try("POST /silences", []byte(`{"until":"2100-01-01T00:00:00Z"}`))
		return status == 507
	})
	s.want(507, "DELETE /subscribers/nobody", "", "")
	if got := s.bytesBy(); got[first] != firstSize {
		t.Errorf("while it is full it answers %v", got)
	}
	s.must(os.Remove(filler))
	s.want(200, "POST /captures", string(secondFile), `"duplicate":false`)
	want := map[string]float64{first: firstSize, second: secondSize, "100.64.0.1": flows.sent}
	testenv.Eventually(t, "the records that waited are stored", func() bool { return maps.Equal(s.bytesBy(), want) })
	s.want(200, "GET //healthz", "", "ok")
	s.stop()
	if got := s.start().bytesBy(); !maps.Equal(got, want) {
		t.Errorf("after a restart %v, want %v", got, want)
	}
}
