package models

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qoescope/qoescope/internal/flow"
	"github.com/qoescope/qoescope/internal/kqi"
	"github.com/qoescope/qoescope/internal/radio"
	"github.com/qoescope/qoescope/internal/server/train"
	"github.com/qoescope/qoescope/internal/service"
	"github.com/qoescope/qoescope/internal/store"
)

const (
	pageDays, mostPages       = 15, 500_000
	tierDays                  = 7
	mostRatings, mostCounters = 50_000, 10_000_000
)

// writeInputs says why a job is not worth starting, or else fills its folder.
func (m *Models) writeInputs(ctx context.Context, job *train.Job) (skipped string, err error) {
	err = writeFile(job, train.InputFile, func(to io.Writer) (err error) {
		switch job.Kind {
		case train.KQI:
			skipped, err = m.writePages(ctx, job, to)
		case train.Tier:
			skipped, err = m.writeUsage(ctx, to)
		default:
			skipped, err = m.writeRated(ctx, job, to)
		}
		return err
	})
	return skipped, err
}

func writeFile(job *train.Job, name string, write func(io.Writer) error) error {
	file, err := os.OpenFile(filepath.Join(job.Folder, name), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// unlessRows finishes a table, and returns why a job is skipped if that has no row.
func unlessRows(out *csv.Writer, rows int, err error, skipped string) (string, error) {
	if out.Flush(); rows > 0 {
		skipped = ""
	}
	return skipped, cmp.Or(err, out.Error())
}

func (m *Models) writePages(ctx context.Context, job *train.Job, to io.Writer) (skipped string, err error) {
	days, err := m.Forecasts(ctx)
	for _, day := range days[:min(len(days), pageDays)] {
		if day[0].Day < job.Today.Format(time.DateOnly) && !slices.ContainsFunc(day, func(f train.Forecast) bool { return f.ActualSamples > 0 }) {
			job.Past = append(job.Past, day...)
		}
	}
	out, rows := csv.NewWriter(to), 0
	var context, row []string
	err = cmp.Or(err, m.store.SamplePages(ctx, store.Range{From: job.Today.AddDate(0, 0, -pageDays), To: job.Today}, mostPages, func(header []string) error {
		context = header
		return out.Write(slices.Concat(strings.Fields("time subscriber imsi group cell website server_network dns_ip protocol service"), kqi.DelayColumns(), header))
	}, func(p *store.Page) error {
		row = append(row[:0], p.At.Format(time.RFC3339Nano), p.Name, p.IMSI, placeOf(p.Groups), p.Cell, p.Website, p.Network, p.Resolver, p.Protocol, p.Service)
		for _, delay := range []time.Duration{p.DNS, p.Connect, p.Get, p.Response} {
			if row = append(row, ""); delay >= 0 {
				row[len(row)-1] = strconv.FormatFloat(float64(delay.Microseconds())/1000, 'f', -1, 64)
			}
		}
		row, rows = store.Spread(row, context, p.Header, p.Cells), rows+1
		return out.Write(row)
	}))
	return unlessRows(out, rows, err, fmt.Sprintf("no page load was seen in the %d days before today; capture or upload some, and wait for midnight", pageDays))
}

// placeOf returns the group that says most closely where a subscriber is.
func placeOf(groups []string) string {
	for _, prefix := range []string{"tower:", "site:", ""} {
		for _, group := range groups {
			if strings.HasPrefix(group, prefix) && !strings.HasPrefix(group, "plan:") && !strings.HasPrefix(group, "cell:") {
				return group
			}
		}
	}
	return ""
}

func (m *Models) writeUsage(ctx context.Context, to io.Writer) (skipped string, err error) {
	out, rows, end := csv.NewWriter(to), 0, time.Now()
	err = cmp.Or(out.Write(strings.Fields("subscriber service flows packets bytes seconds")),
		m.store.EachUse(ctx, store.Range{From: end.AddDate(0, 0, -tierDays).Truncate(time.Hour), To: end}, func(name string, kind service.Service, t *store.Total) error {
			if t.TotalBytes() == 0 { // it has only uploaded pages
				return nil
			}
			rows++
			return out.Write([]string{name, kind.String(), fmt.Sprint(max(t.Flows, 1)), fmt.Sprint(t.Packets[flow.Up] + t.Packets[flow.Down]), fmt.Sprint(t.TotalBytes()), fmt.Sprintf("%.6f", t.Lasting.Seconds())})
		}))
	return unlessRows(out, rows, err, fmt.Sprintf("no subscriber had traffic in the last %d days; connect a source", tierDays))
}

func (m *Models) writeRated(ctx context.Context, job *train.Job, to io.Writer) (skipped string, err error) {
	ratings, err := m.store.Ratings(ctx, mostRatings)
	if ratings == nil {
		return "no session has a rating; upload counters and ratings", err
	}
	return "", cmp.Or(err, writeFile(job, train.RatingsFile, func(to io.Writer) error { return radio.WriteRatings(to, ratings) }), m.store.WriteRatedCounters(ctx, mostCounters, to))
}
