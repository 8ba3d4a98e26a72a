package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/table"
)

// longestPause is how long a body may stall.
const longestPause = time.Minute

// A File is a request's body, to be read as it comes.
type File struct {
	Name string `query:"name" maxLength:"200" default:"upload" doc:"What messages call it, and the UE of radio counters that name none."`
	ctx  huma.Context
}

// Resolve is huma's hook.
func (f *File) Resolve(ctx huma.Context) []error {
	f.ctx = ctx
	return nil
}

func (f *File) Read(b []byte) (int, error) {
	_ = f.ctx.SetReadDeadline(time.Now().Add(longestPause)) // only a test's connection has none
	n, err := f.ctx.BodyReader().Read(b)
	if errors.Is(err, io.EOF) { // or the deadline would cancel the work that follows
		_ = f.ctx.SetReadDeadline(time.Time{})
	}
	return n, err
}

// A TableFile has times.
type TableFile struct {
	File
	Zone     string `query:"timezone" doc:"That of times that name none, such as Europe/Paris. The default is the server's timezone."`
	Encoding string `query:"encoding" doc:"That of text, such as windows-1252. The default is UTF-8."`
}

// withTable hands take the file with its options.
func (a *API) withTable(f *TableFile, take func(ingest.Table) (*ingest.Receipt, error)) (receipt *ingest.Receipt, err error) {
	t := ingest.Table{Name: f.Name, In: f, Zone: a.Zone}
	if f.Zone != "" {
		if t.Zone, err = time.LoadLocation(f.Zone); err != nil {
			return nil, huma.Error400BadRequest("no such timezone; write it like Europe/Paris or UTC")
		}
	}
	if t.Encoding, err = table.ParseEncoding(cmp.Or(f.Encoding, "utf-8")); err != nil {
		return nil, huma.Error400BadRequest("encoding: " + err.Error())
	}
	return take(t)
}

// registerUpload documents the body only afterwards, or huma would read it whole.
func registerUpload[I, O any](a *API, path, summary string, take func(context.Context, *I) (O, error)) {
	register(a, operation("POST "+path, summary), func(ctx context.Context, in *I) (*answer[O], error) {
		if a.IsSimulated {
			return nil, huma.Error409Conflict("the demo takes no uploads, so that no real data is marked as simulated; run serve without --demo")
		} else if err := a.onlyMain(); err != nil {
			return nil, err
		}
		out, err := inTurn(ctx, a.uploads, func() (O, error) { return take(ctx, in) })
		return &answer[O]{out}, err
	})
	a.huma.OpenAPI().Paths[Prefix+path].Post.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		"application/octet-stream": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
	}}
}

func (a *API) addUploads() {
	registerUpload(a, "/captures", "Score and store a capture", func(ctx context.Context, in *File) (*ingest.Receipt, error) {
		return a.Uploads.Capture(ctx, in.Name, in)
	})
	registerUpload(a, "/pages", "Store a table of page loads", func(ctx context.Context, in *TableFile) (*ingest.Receipt, error) {
		return a.withTable(in, func(t ingest.Table) (*ingest.Receipt, error) { return a.Uploads.Pages(ctx, t) })
	})
	type countersInput struct {
		TableFile
		Start time.Time `query:"start" doc:"RFC 3339. When the log began, if its times count from that."`
	}
	registerUpload(a, "/counters", "Store radio counters, and score their sessions", func(ctx context.Context, in *countersInput) (*ingest.Receipt, error) {
		return a.withTable(&in.TableFile, func(t ingest.Table) (*ingest.Receipt, error) { return a.Uploads.Counters(ctx, t, in.Start) })
	})
	registerUpload(a, "/ratings", "Store ratings of radio sessions, from which a model is then trained", func(ctx context.Context, in *TableFile) (*ingest.Receipt, error) {
		return a.withTable(in, func(t ingest.Table) (*ingest.Receipt, error) { return a.Uploads.Ratings(ctx, t) })
	})
}
