package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/network"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
)

const (
	// Each flow lasts a minute, and is of a subscriber drawn anew, so that totals by the hour merge few flows.
	slicesPerFlow = 6
	historyHours  = 7 * 24
)

var historyServices = []service.Service{service.WebBrowsing, service.OnDemandVideo, service.InstantMessage, service.FileSharing}

// scoredRecord has what a TCP flow's slice has.
func scoredRecord(random *rand.Rand, curves *mos.Model, r pipeline.Record, rtt time.Duration) *pipeline.Record {
	packets := uint64(50 + random.IntN(2000))
	lost := uint64(random.IntN(int(packets)/100 + 1))
	r.Slice = &flow.Slice{First: r.Period, Last: r.Period.Add(9 * time.Second), Packets: [2]uint64{packets / 2, packets}, Bytes: [2]uint64{26 * packets, 1400 * packets}, MinRTT: rtt}
	r.Loss[flow.Down] = [2]flow.Count{{All: packets, Bad: lost}, {All: packets}}
	r.Delivery[flow.Down] = flow.Transfer{Bytes: 1350 * packets, Time: time.Duration(random.Int64N(9e9))}
	for range 4 {
		queued := rtt + time.Duration(random.Int64N(int64(rtt/4)))
		r.WholeRTT.Add(queued, packets/8)
		r.SideRTT[flow.Access].Add(queued-rtt/2, packets/8)
	}
	r.SideRTT[flow.Internet].Add(rtt/2, 9)
	c := flow.Conditions{Start: r.Period, Active: 10 * time.Second, Packets: packets, Bytes: r.TotalBytes(), RTT: rtt, Loss: float64(lost) / float64(packets), HeldKbps: math.NaN(), SharedKbps: math.NaN()}
	if score, ok := curves.Score(r.Service, &c, [2]float64{}); ok {
		r.Tally = new(mos.Tally)
		r.Tally.Add(&score, &c)
	}
	return &r
}

func addHour(batch *store.Batch, start time.Time, flows int, curves *mos.Model) {
	random, names := rand.New(rand.NewPCG(uint64(start.Unix()), 1)), new(network.Names)
	for i := range flows {
		n, began := random.IntN(servedSubscribers), packet.TimeOf(start).Add(time.Duration(i)*time.Hour/time.Duration(flows)).Truncate(flow.SliceLength)
		address, rtt := subscriberAt(n), time.Duration(10+n%200+random.IntN(40))*time.Millisecond
		owner := store.Owner{Name: address.String(), Address: address.String(), Groups: []string{fmt.Sprint("tower:", n%200)}}
		r := pipeline.Record{Client: netip.AddrPortFrom(address, uint16(32768+random.IntN(28000))), Server: netip.AddrPortFrom(serverAt(random), 443), Protocol: packet.TCP, Began: began}
		r.Service, r.App = historyServices[random.IntN(len(historyServices))], fmt.Sprint("app", r.Server.Addr().As4()[2]%50)
		for slice := range slicesPerFlow {
			r.Period, r.IsFirst = began.Add(time.Duration(slice)*flow.SliceLength), slice == 0
			batch.Add(scoredRecord(random, curves, r, rtt), &owner, store.Server{Address: r.Server.Addr(), Domain: r.App + ".example", Network: names.Of(r.Server.Addr())})
		}
	}
}

// writeFirstDays stores the start of a week that ends now, as a server would have, until a whole day is rolled up.
func writeFirstDays(data string, slices int) (err error) {
	var now atomic.Int64
	start := time.Now().Add(-historyHours * time.Hour)
	now.Store(start.Unix())
	ctx := context.Background()
	curves, curvesErr := mos.DefaultModel()
	if err := errors.Join(curvesErr, os.MkdirAll(data, 0o700)); err != nil {
		return err
	}
	engine, err := store.OpenEmbedded(filepath.Join(data, "qoescope.db"), 2048)
	if err != nil {
		return err
	}
	s, err := store.New(ctx, engine, store.Config{Now: func() time.Time { return time.Unix(now.Load(), 0) }})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	batches := make(chan *store.Batch)
	go func() {
		defer close(batches)
		for hour := range 24 - start.UTC().Hour() + 25 {
			batch := new(store.Batch)
			addHour(batch, start.Add(time.Duration(hour)*time.Hour), slices/slicesPerFlow/historyHours+1, curves)
			batches <- batch
		}
	}()
	for batch := range batches {
		// The hour is over before its rows come, so that they go to the minutes at once, and not in sixty roll-ups.
		if now.Add(3600); err == nil {
			err = cmp.Or(s.RollUp(ctx), s.Save(ctx, batch))
		}
	}
	return cmp.Or(err, s.RollUp(ctx))
}

// repeatLastDay fills the time until now with copies of the last whole day, which is ten times as fast as making each.
func repeatLastDay(data string) (err error) {
	const day = 86400
	db, err := sql.Open("duckdb", filepath.Join(data, "qoescope.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	var last int64
	err = db.QueryRow("SELECT max(start) FROM totals_service_1d").Scan(&last)
	// Without its state, the store takes every period that has settled for rolled up.
	statements, now := []string{"DELETE FROM documents WHERE kind = 'state'"}, time.Now().Unix()
	for _, t := range store.Schema() {
		step, isTotal := map[string]int64{"10s": 10, "1m": 60, "1h": 3600, "1d": day}[t.Name[strings.LastIndex(t.Name, "_")+1:]]
		own := ""
		if t.Name == "slices" {
			step, own = 10, ", flow // 2 + SHIFT AS flow"
		} else if !isTotal {
			continue
		}
		statements = append(statements, fmt.Sprintf("DELETE FROM %s WHERE start >= %d", t.Name, last+day))
		for shift := int64(day); last+shift < now; shift += day {
			statements = append(statements, strings.ReplaceAll(fmt.Sprintf("INSERT INTO %s SELECT * REPLACE (start + SHIFT AS start, batch + SHIFT * 1000000::BIGINT AS batch%s) FROM %[1]s WHERE start >= %[3]d AND start < %d",
				t.Name, own, last, min(last+day, now/step*step-shift)), "SHIFT", fmt.Sprint(shift)))
		}
	}
	for _, statement := range statements {
		if err == nil {
			_, err = db.Exec(statement)
		}
	}
	var rows int
	err = cmp.Or(err, db.QueryRow("SELECT count(*) FROM slices").Scan(&rows))
	fmt.Printf("%d slices\n", rows)
	return err
}
