package radius

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"layeh.com/radius"

	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/testenv"
)

const secret = "open sesame"

func loopback() Config {
	return Config{Listen: netip.MustParseAddrPort("127.0.0.1:0"), Clients: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, Secret: secret}
}

// A rig is a running server, its store, and a client.
type rig struct {
	*Server
	t      *testing.T
	client net.Conn
	broken atomic.Bool
	disk   sync.Mutex // saves wait for it
	saves  [][]subscriber.Lease
}

func start(t *testing.T, config Config) *rig {
	r := &rig{t: t}
	var err error
	r.Server, err = Listen(config, subscriber.NewDirectory(nil), func(leases []subscriber.Lease) error {
		if r.broken.Load() {
			return errors.New("the disk is full")
		}
		r.disk.Lock()
		defer r.disk.Unlock()
		r.saves = append(r.saves, leases)
		return nil
	})
	if err == nil {
		r.client, err = net.Dial("udp", r.Addr().String())
	}
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func(ctx context.Context) { done <- r.Run(ctx) }(t.Context())
	t.Cleanup(func() {
		if err := errors.Join(<-done, r.client.Close()); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r *rig) saved() []subscriber.Lease {
	r.disk.Lock()
	defer r.disk.Unlock()
	return slices.Concat(r.saves...)
}

func (r *rig) send(datagram []byte) {
	if _, err := r.client.Write(datagram); err != nil {
		r.t.Fatal(err)
	}
}

// next returns the next answer, which must be to this request.
func (r *rig) next(request []byte) []byte {
	r.t.Helper()
	answer := make([]byte, 4096)
	_ = r.client.SetReadDeadline(time.Now().Add(time.Minute))
	n, err := r.client.Read(answer)
	if err != nil || answer[0] != 5 || !radius.IsAuthenticResponse(answer[:n], request, []byte(secret)) {
		r.t.Fatalf("answer %x: %v", answer[:n], err)
	}
	return answer[:n]
}

func (r *rig) ask(request []byte) []byte {
	r.t.Helper()
	r.send(request)
	return r.next(request)
}

func (r *rig) await(isSo func(Stats) bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !isSo(r.Stats()); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%+v", r.Stats())
		}
	}
}

func encode(p *radius.Packet) []byte {
	datagram, _ := p.Encode() // these are small
	return datagram
}

func accounting(status, user byte) *radius.Packet {
	return attributes{40: {0, 0, 0, status}, 44: fmt.Append(nil, user), 1: fmt.Append(nil, "u", user), 8: {10, 0, 0, user}}.packet()
}

func TestBadConfigs(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"no secret": func(c *Config) { c.Secret = "" }, "no client": func(c *Config) { c.Clients = nil }, "no address": func(c *Config) { c.Listen = netip.AddrPort{} },
		"free port": func(c *Config) { c.Listen = start(t, *c).Addr() },
	} {
		config := loopback()
		change(&config)
		if _, err := Listen(config, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %s", err, want)
		}
	}
}

func TestWhatGetsNoAnswer(t *testing.T) {
	r := start(t, loopback())
	wrongSecret, access, noSession := accounting(1, 1), accounting(1, 2), accounting(1, 3)
	wrongSecret.Secret, access.Code = []byte("guess"), radius.CodeAccessRequest
	noSession.Del(44)
	for _, datagram := range [][]byte{encode(wrongSecret), encode(access), encode(noSession), encode(accounting(1, 4))[:25], {}} {
		r.send(datagram)
	}
	r.ask(append(encode(accounting(15, 5)), "padding"...)) // of a status that means nothing here
	if s := r.Stats(); s != (Stats{Requests: 6, Refused: 1, Malformed: 4, Last: s.Last}) || s.Last.IsZero() || len(r.saved()) != 0 {
		t.Errorf("%+v, saved %v", s, r.saved())
	}

	config := loopback()
	config.Clients[0] = netip.MustParsePrefix("127.0.0.2/32")
	r = start(t, config)
	r.send(encode(accounting(1, 1)))
	r.await(func(s Stats) bool { return s == Stats{Requests: 1, Refused: 1} })
}

func TestProxyStateComesBackInOrder(t *testing.T) {
	p := accounting(1, 1)
	p.Add(33, []byte("b"))
	p.Add(33, []byte("a"))
	if got := string(start(t, loopback()).ask(encode(p))[20:]); got != "\x21\x03b\x21\x03a" {
		t.Errorf("%q", got)
	}
}

func TestNoAnswerUntilSaved(t *testing.T) {
	r := start(t, loopback())
	r.broken.Store(true)
	request, other := encode(accounting(1, 1)), encode(accounting(15, 2))
	for n := range uint64(2) {
		r.send(request)
		r.await(func(s Stats) bool { return s.Unsaved == n+1 })
	}
	r.broken.Store(false)
	r.ask(other) // and so the first had none
	r.ask(request)
	if r.ask(encode(accounting(3, 1))); len(r.saved()) != 1 || r.saved()[0].Name != "u1" {
		t.Error(r.saved())
	}
}

func TestASlowSaveGathersRequests(t *testing.T) {
	r := start(t, loopback())
	r.disk.Lock()
	var requests [][]byte
	for user := range byte(50) {
		requests = append(requests, encode(accounting(1, user)))
		r.send(requests[user])
	}
	r.await(func(s Stats) bool { return s.Requests == 50 })
	r.disk.Unlock()
	for _, request := range requests {
		r.next(request)
	}
	if len(r.saved()) != 50 || len(r.saves) > 3 {
		t.Errorf("%d leases in %d saves", len(r.saved()), len(r.saves))
	}
}

func TestARepeatedAccountingOnEndsNoNewSession(t *testing.T) {
	r := start(t, loopback())
	on := encode(accounting(7, 0))
	for _, request := range [][]byte{encode(accounting(1, 1)), on, encode(accounting(1, 2)), on} {
		r.ask(request)
	}
	if saved := r.saved(); len(saved) != 3 || saved[1].Name != "u1" || saved[1].Until.IsZero() || r.directory.Leases() != 1 {
		t.Error(saved)
	}
}

func TestRadclient(t *testing.T) {
	if _, err := exec.LookPath("radclient"); err != nil {
		testenv.Lacks(t, "FreeRADIUS's radclient")
	}
	r, zero := start(t, loopback()), time.Now().Unix()-1000
	const home = `Acct-Session-Id=a, User-Name=ann, Framed-IP-Address=100.64.0.1, Framed-IPv6-Prefix=2001:db8:1:2::/64, Delegated-IPv6-Prefix=2001:db8:7::/56, Framed-IPv6-Address=2001:db8::9, Framed-Route="192.0.2.0/28 0.0.0.0 1"`
	const phone = `Acct-Session-Id=b, User-Name=internet, Framed-IP-Address=100.64.0.1, 3GPP-IMSI=262011234567890, Proxy-State=0x01, 3GPP-User-Location-Info=`
	var script strings.Builder
	for i, request := range []string{"Start, " + home, "Stop, " + home, "Start, " + phone + "0x8262f210000162f21001234567", "Interim-Update, " + phone + "0x8762f2101234567890", "Accounting-Off"} {
		fmt.Fprintf(&script, "NAS-IP-Address=192.0.2.200, Event-Timestamp=%d, Acct-Status-Type=%s\n\n", zero+100*int64(i), request)
	}
	command := exec.CommandContext(t.Context(), "radclient", "-p", "1", r.Addr().String(), "acct", secret)
	command.Stdin = strings.NewReader(script.String())
	if out, err := command.CombinedOutput(); err != nil || strings.Count(string(out), "Received Accounting-Response") != 5 {
		t.Fatalf("%v: %s", err, out)
	}
	for _, test := range []struct {
		address string
		at      int64
		want    string
	}{
		{"100.64.0.1", 0, "ann[]"}, {"2001:db8:1:2::5", 50, "ann[]"}, {"2001:db8:7:ff::5", 50, "ann[]"}, {"2001:db8::9", 50, "ann[]"}, {"192.0.2.15", 99, "ann[]"},
		{"100.64.0.1", 100, "100.64.0.1[]"}, {"100.64.0.1", 250, "262011234567890[cell:262-01-19088743]"},
		{"100.64.0.1", 350, "262011234567890[cell:262-01-4886718345]"}, {"100.64.0.1", 400, "100.64.0.1[]"},
	} {
		address := netip.MustParseAddr(test.address)
		_, account := r.directory.WithLeases(r.saved()).Standing(address, packet.Time(time.Unix(zero+test.at, 0).UnixNano()))
		if who := subscriber.Of(address, account); who.String()+fmt.Sprint(who.Groups()) != test.want {
			t.Errorf("%s at %d: %v %v, want %s", address, test.at, who, who.Groups(), test.want)
		}
	}
}

func TestAClientMayBeListedAsAMappedAddress(t *testing.T) {
	config := loopback()
	config.Clients = []netip.Prefix{netip.MustParsePrefix("::ffff:127.0.0.1/128")}
	r := start(t, config)
	r.send(encode(attributes{40: {0, 0, 0, 1}, 44: {'s'}}.packet()))
	if r.await(func(s Stats) bool { return s.Requests == 1 }); r.Stats().Refused != 0 {
		t.Errorf("%+v", r.Stats())
	}
}
