// Package api is the server's HTTP interface.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/server/models"
	"github.com/qoescope/qoescope/internal/server/token"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/turns"
)

const (
	// Prefix starts every path but those of health and metrics.
	Prefix = "/api/v1"
	// A query is given up after queryTime. No more than mostQueries run at once, and mostUploads arrive.
	queryTime                = 30 * time.Second
	mostQueries, mostUploads = 8, 4
)

// A Role is a process's part in a cluster.
type Role string

// The roles. With the embedded store the one process is Main.
const (
	Main    Role = "main"
	Probe   Role = "probe"
	Console Role = "console"
)

// Roles lists them.
func Roles() []Role { return []Role{Main, Probe, Console} }

// API holds what the handlers use.
type API struct {
	Version string
	Role    Role
	Store   *store.Store
	Labels  *ingest.Labels
	Uploads *ingest.Uploads
	Alerts  *alert.Alerts
	Models  *models.Models
	Tokens  *token.Tokens
	Log     *slog.Logger
	// IsSimulated says that its data is the demo's.
	IsSimulated bool
	// Zone is that of uploaded times that name none.
	Zone *time.Location
	// Status is asked often, and must be quick.
	Status func() Status
	// Erase removes a subscriber everywhere.
	Erase func(ctx context.Context, name string) (wasFound bool, err error)

	huma             huma.API
	queries, uploads turns.Places
}

// Handler returns every path's.
func (a *API) Handler() http.Handler {
	mux := http.NewServeMux()
	config := huma.DefaultConfig("qoescope", a.Version)
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = Prefix+"/openapi", "", "", nil
	config.RejectUnknownQueryParameters = true // a misspelt filter would give a wrong total
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Transformers = []huma.Transformer{func(_ huma.Context, _ string, body any) (any, error) {
		if problem, ok := body.(*huma.ErrorModel); ok && len(problem.Errors) > 0 { // so that the detail alone tells, as it does elsewhere
			problem.Detail = strings.TrimPrefix(problem.Errors[0].Location+": ", ": ") + problem.Errors[0].Message
		}
		return body, nil
	}}
	a.huma, a.queries, a.uploads = humago.New(mux, config), turns.New(mostQueries), turns.New(mostUploads)
	unknown := "this is a probe, which tells only its status; ask a console"
	if a.addStatus(); a.Role != Probe {
		unknown = "there is no such path for this method; " + Prefix + "/openapi.json lists them"
		a.addTotals()
		a.addRecords()
		a.addUploads()
		a.addAlerts()
		a.addModels()
		a.addProbes()
		a.addAdministration()
	}
	mux.Handle("GET "+metricsPath, a.metrics())
	mux.HandleFunc("GET "+healthPath, a.health)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, unknown)
	})
	return a.guard(mux)
}

const healthPath, metricsPath = "/healthz", "/metrics"

// Has reports whether a path is the API's to answer.
func Has(path string) bool {
	return strings.HasPrefix(path, "/api/") || path == healthPath || path == metricsPath
}

// guard lets a read-only token make only GET requests, and none for the tokens or the whole database.
func (a *API) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		holder, isKnown := a.Tokens.Check(strings.TrimSpace(secret))
		reads := (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.URL.Path != Prefix+backupPath && r.URL.Path != Prefix+tokensPath
		switch {
		case r.URL.Path == healthPath:
		case !isKnown || !strings.EqualFold(scheme, "Bearer"):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "it needs a token; send the header Authorization: Bearer, with what admin.token in the data folder holds")
			return
		case holder.Role != token.Admin && !reads:
			refuse(w, http.StatusForbidden, "this token can only read; use an administrator's")
			return
		case !isText(r.URL):
			refuse(w, http.StatusBadRequest, "the address is not UTF-8 text; percent-encode names as that")
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isText(address *url.URL) bool {
	query, _ := url.QueryUnescape(address.RawQuery) // a bad escape is refused with its parameter
	return utf8.ValidString(address.Path) && utf8.ValidString(query)
}

func refuse(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(huma.NewError(status, detail)) // the client may be gone
}

// asParameters turns the command line's advice into a request's.
var asParameters = strings.NewReplacer("--encoding", "?encoding=", "--timezone", "?timezone=")

// explain gives an error its status.
func (a *API) explain(err error) error {
	_, hasStatus := errors.AsType[huma.StatusError](err)
	_, isRefusal := errors.AsType[ingest.Refusal](err)
	switch {
	case err == nil || hasStatus:
		return err
	case errors.Is(err, store.ErrFull):
		return huma.NewError(http.StatusInsufficientStorage, store.ErrFull.Error())
	case errors.Is(err, store.ErrAway):
		return huma.Error503ServiceUnavailable(err.Error())
	case errors.Is(err, ingest.ErrTooLarge):
		return huma.NewError(http.StatusRequestEntityTooLarge, err.Error())
	case isRefusal:
		return huma.Error400BadRequest(asParameters.Replace(err.Error()))
	case errors.Is(err, token.ErrTaken) || errors.Is(err, models.ErrInterrupted):
		return huma.Error409Conflict(err.Error())
	case errors.Is(err, token.ErrUnknown) || errors.Is(err, models.ErrUnknown):
		return huma.Error404NotFound(err.Error())
	case errors.Is(err, context.DeadlineExceeded):
		return huma.Error503ServiceUnavailable(fmt.Sprintf("it took over %v; ask for a shorter range, or try again", queryTime))
	case !errors.Is(err, context.Canceled):
		a.Log.Error("a request failed", "cause", err)
	}
	return huma.Error500InternalServerError(err.Error())
}

// onlyMain refuses on a console what adds to the history, erases from it or trains.
func (a *API) onlyMain() error {
	if a.Role == Console {
		return huma.Error409Conflict("this is a console, which only reads the history; send that to the main server")
	}
	return nil
}

// operation takes a method and a path, as "GET /flows".
func operation(route, summary string) huma.Operation {
	method, path, _ := strings.Cut(route, " ")
	return huma.Operation{OperationID: strings.ToLower(method) + strings.NewReplacer("/", "-", "{", "", "}", "").Replace(path), Method: method, Path: Prefix + path, Summary: summary}
}

func register[I, O any](a *API, op huma.Operation, handle func(context.Context, *I) (*O, error)) {
	huma.Register(a.huma, op, func(ctx context.Context, in *I) (*O, error) {
		out, err := handle(ctx, in)
		return out, a.explain(err)
	})
}

// inTurn is Run, for work that has a result.
func inTurn[O any](ctx context.Context, places turns.Places, work func() (O, error)) (out O, err error) {
	err = places.Run(ctx, func() (err error) {
		out, err = work()
		return err
	})
	return out, err
}

type answer[T any] struct{ Body T }

// Items is a whole list.
type Items[T any] struct {
	Items []T `json:"items" nullable:"false"`
}

func itemsOf[T any](all []T, err error) (*answer[Items[T]], error) {
	return &answer[Items[T]]{Items[T]{append([]T{}, all...)}}, err
}

type nothing struct{}

func gone(wasFound bool, err error) (*nothing, error) {
	if err == nil && !wasFound {
		err = huma.Error404NotFound("there is none of that name that can be removed; list them first")
	}
	return nil, err
}
