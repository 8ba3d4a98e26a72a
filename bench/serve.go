package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/synth"
)

const (
	servedSubscribers = 100_000
	collectorAddress  = "127.0.0.1:42055"
)

// A running server has a collector, and keeps everything.
type running struct {
	process     *exec.Cmd
	base, token string
}

func (b *bench) startServer(data, memory string) (*running, error) {
	config := fmt.Sprintf("listen: 127.0.0.1:0\nmemory: %s\nflows: {listen: %q, exporters: [127.0.0.1]}\nretention: {flows: 14d, size: 1TB}\n", memory, collectorAddress)
	if b.cluster != "" {
		config, data = config+"store: "+b.cluster+"\n", b.path("member")
	}
	if err := os.WriteFile(b.path("serve.yaml"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	r := &running{process: exec.Command(b.binary, "serve", "--config", b.path("serve.yaml"), "--data", data)}
	if err := r.process.Start(); err != nil {
		return nil, err
	}
	for range 600 {
		time.Sleep(100 * time.Millisecond)
		if address, err := os.ReadFile(filepath.Join(data, "address")); err == nil {
			token, err := os.ReadFile(filepath.Join(data, "admin.token"))
			r.base, r.token = "http://"+strings.TrimSpace(string(address))+"/api/v1", strings.TrimSpace(string(token))
			return r, err
		}
	}
	return nil, errors.Join(errors.New("the server did not start"), r.stop())
}

func (r *running) stop() error {
	return errors.Join(r.process.Process.Signal(os.Interrupt), r.process.Wait())
}

func get[T any](r *running, path string) (body T, err error) {
	request, err := http.NewRequest(http.MethodGet, r.base+path, nil)
	if err != nil {
		return body, err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return body, err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, response.Status)
	}
	return body, errors.Join(err, json.NewDecoder(response.Body).Decode(&body), response.Body.Close())
}

func subscriberAt(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{100, byte(64 + n>>16), byte(n >> 8), byte(n)})
}

// serverAt has 4,096 networks, of which the first are by far the busiest.
func serverAt(random *rand.Rand) netip.Addr {
	n := int(math.Pow(4096, random.Float64()))
	return netip.AddrFrom4([4]byte{198, byte(18 + n>>8), byte(n), byte(random.IntN(256))})
}

// export sends IPFIX at a rate until the context is done, and returns how many records that were.
func export(ctx context.Context, perSecond int) (sent int, err error) {
	socket, err := net.Dial("udp", collectorAddress)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, socket.Close()) }()
	exporter, random, flows := synth.Exporter{}, rand.New(rand.NewPCG(1, 2)), make([]synth.Exported, 30)
	_, err = socket.Write(exporter.Template())
	for began := time.Now(); err == nil && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		for now := time.Now(); err == nil && float64(sent) < now.Sub(began).Seconds()*float64(perSecond); sent += len(flows) {
			for i := range flows {
				packets := uint64(math.Pow(1000, random.Float64()))
				flows[i] = synth.Exported{
					Src: netip.AddrPortFrom(serverAt(random), []uint16{443, 443, 443, 53, 5222, 3478}[random.IntN(6)]), Dst: netip.AddrPortFrom(subscriberAt(random.IntN(servedSubscribers)), uint16(32768+random.IntN(28000))),
					Protocol: 6, Packets: packets, Bytes: packets * uint64(60+random.IntN(1400)), End: now, Duration: time.Duration(random.IntN(30_000)) * time.Millisecond,
				}
			}
			_, err = socket.Write(exporter.Data(flows...))
		}
	}
	return sent, err
}

// whileExporting runs work under a load, and returns the records that were sent and those that are stored once the server has had 10 s more.
func whileExporting(r *running, perSecond int, work func() error) (sent int, stored uint64, err error) {
	ctx, stop := context.WithCancel(context.Background())
	var exportErr error
	var exporting sync.WaitGroup
	exporting.Go(func() { sent, exportErr = export(ctx, perSecond) })
	err = work()
	stop()
	exporting.Wait()
	time.Sleep(10 * time.Second)
	status, statusErr := get[api.Status](r, "/status")
	return sent, status.Stored, errors.Join(err, exportErr, statusErr)
}

// soak also shows a rate that the store keeps up with, roll-ups included, if no record is missing.
func (b *bench) soak(perSecond int, length time.Duration) (err error) {
	r, err := b.startServer(b.path("data"), "1GiB")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.stop()) }()
	fmt.Print("\n| Minute | Resident MB: mean | Peak | Records waiting: peak | Store MB |\n|--:|--:|--:|--:|--:|\n")
	sent, stored, err := whileExporting(r, perSecond, func() error {
		const parts = 10
		for part, began := 1, time.Now(); part <= parts; part++ {
			var resident []float64
			var status api.Status
			var waiting uint64
			for ; time.Since(began) < length*time.Duration(part)/parts; time.Sleep(time.Second) {
				text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.process.Process.Pid))
				kibibytes, parseErr := numbersIn(string(text), `VmRSS:\s+(\d+)`)
				if err == nil {
					status, err = get[api.Status](r, "/status")
				}
				if resident, waiting = append(resident, kibibytes[0]*1024/1e6), max(waiting, status.Waiting); errors.Join(err, parseErr) != nil {
					return errors.Join(err, parseErr)
				}
			}
			fmt.Printf("| %.1f | %.0f | %.0f | %d | %d |\n", time.Since(began).Minutes(), stat.Mean(resident, nil), slices.Max(resident), waiting, status.StoreBytes/1e6)
		}
		return nil
	})
	used, usedErr := processorTime(r.process.Process.Pid)
	fmt.Printf("\n%d records were sent, at %d a second, and %d stored; the server took %.1f µs of processor for each\n", sent, perSecond, stored, used.Seconds()*1e6/float64(sent))
	if b.cluster != "" {
		err = errors.Join(err, timeCatchingUp(r), b.showTables())
	}
	return errors.Join(err, usedErr)
}

// timeCatchingUp waits until the spool is empty.
func timeCatchingUp(r *running) error {
	before, err := get[api.Status](r, "/status")
	began, now := time.Now(), before
	for ; err == nil && now.Waiting > 0; now, err = get[api.Status](r, "/status") {
		time.Sleep(200 * time.Millisecond)
	}
	fmt.Printf("Then it sent the %d in its spool at %.0f a second; %d were dropped, and its sources say %+v\n\n", before.Waiting, float64(before.Waiting)/time.Since(began).Seconds(), now.Dropped, now.Sources)
	return err
}
