// Package console is the server's web interface. Its pages only read: whatever changes something is a request to the API.
package console

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // the script and the templates
	"errors"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/server/token"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/turns"
)

// No more than mostPages are made at once, each within pageTime.
const (
	mostPages = 4
	pageTime  = 30 * time.Second
)

var (
	//go:embed console.js
	script string
	//go:embed console.html
	layout string

	templates = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(layout)) })
)

// A Console shows what an API has.
type Console struct {
	*api.API
	// StepAt, if it is set, gives the length of the periods that records of some time stand for.
	StepAt func(time.Time) time.Duration

	sessions sessions
	making   turns.Places
	policy   string
}

// A section is a place in the menu.
type section struct {
	Path, Name string
	fill       func(*visit) error
}

func sections() []section {
	all := []section{{"/", "Overview", (*visit).overview}}
	for _, d := range []store.Dimension{store.Subscribers, store.Groups, store.Services, store.Apps, store.Networks} {
		all = append(all, section{listPath(d), report.Capitalised(nounOf(d)) + "s", func(v *visit) error { return v.dimension(d) }})
	}
	return append(all, section{"/forecast", "Forecast", (*visit).forecast}, section{"/radio", "Radio", (*visit).radio}, section{"/tiers", "Tiers", (*visit).tiers},
		section{"/alerts", "Alerts", (*visit).alerts}, section{"/models", "Models", (*visit).models}, section{"/sources", "Sources", (*visit).sources})
}

// Handler answers browsers, and hands every other request to the API's handler.
func (c *Console) Handler(next http.Handler) http.Handler {
	c.making, c.policy = turns.New(mostPages), report.Policy(script)+"; frame-ancestors 'none'"
	mux := http.NewServeMux()
	for _, s := range sections() {
		pattern := s.Path
		if pattern == "/" {
			pattern = "/{$}"
		}
		mux.HandleFunc("GET "+pattern, c.page(s))
	}
	mux.HandleFunc("GET "+signInPath, c.redeem)
	mux.HandleFunc("POST "+signInPath, c.signIn)
	mux.HandleFunc("POST /sign-out", c.signOut)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if !api.Has(r.URL.Path) && strings.Contains(r.Header.Get("Accept"), "text/html") {
			c.page(section{Name: "No such page", fill: func(*visit) error {
				return problem{http.StatusNotFound, "There is no such page. Choose one from the menu."}
			}})(w, r)
			return
		}
		c.sessions.authorise(r)
		next.ServeHTTP(w, r)
	})
	protected := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			next.ServeHTTP(w, r)
		} else {
			protected.ServeHTTP(w, r)
		}
	})
}

// A problem is the viewer's to mend.
type problem struct {
	status int
	text   string
}

func (p problem) Error() string { return p.text }

// A visit is one request for a page, and the page as far as it is made.
type visit struct {
	*Console
	report.Page
	place
	ctx     context.Context
	isAdmin bool
	// flaw is the first error of a template.
	flaw error
}

func (c *Console) page(s section) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		session, holder, isKnown := c.holder(r)
		if !isKnown {
			c.askForToken(w, r, r.URL.RequestURI(), "")
			return
		}
		ctx, stop := context.WithTimeout(r.Context(), pageTime)
		defer stop()
		v := &visit{Console: c, Title: s.Name, Zone: zoneOf(r), ctx: ctx, isAdmin: holder.Role == token.Admin}
		err := v.read(r.URL, time.Now())
		if err == nil {
			covered := c.Store.Covered(v.asked)
			if v.asked.From = covered.From; !v.isLive {
				v.asked.To = covered.To
			}
			err = c.making.Run(ctx, func() error { return s.fill(v) })
		}
		status := http.StatusOK
		if err = cmp.Or(ctx.Err(), err, v.flaw); err != nil {
			p := c.explain(err)
			status, v.Cards = p.status, []report.Card{{Figure: report.Notice{Grade: report.Poor, Text: p.text, Links: []report.Link{{Text: "Start again", Address: cmp.Or(s.Path, "/")}}}}}
		}
		v.Header = v.header(s, session, holder)
		c.send(w, status, &v.Page)
	}
}

func (c *Console) explain(err error) problem {
	p, isViewers := errors.AsType[problem](err)
	switch {
	case isViewers:
		return p
	case errors.Is(err, store.ErrAway):
		return problem{http.StatusServiceUnavailable, "No figure is shown, since it could be wrong: " + err.Error() + "."}
	case errors.Is(err, context.DeadlineExceeded):
		return problem{http.StatusServiceUnavailable, "The store took over " + pageTime.String() + ". Choose a shorter range, or try again."}
	case !errors.Is(err, context.Canceled):
		c.Log.Error("a page failed", "cause", err)
	}
	return problem{http.StatusInternalServerError, "This page could not be made: " + err.Error()}
}

func (c *Console) send(w http.ResponseWriter, status int, p *report.Page) {
	var document bytes.Buffer
	p.Script = script
	if err := p.Write(&document); err != nil {
		http.Error(w, c.explain(err).text, http.StatusInternalServerError)
		return
	}
	for name, value := range map[string]string{
		"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": c.policy, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
	w.WriteHeader(status)
	_, _ = document.WriteTo(w) // the viewer may be gone
}

// fragment runs one of the console's own templates.
func fragment[T any](v *visit, name string, data T) template.HTML {
	var out strings.Builder
	v.flaw = cmp.Or(v.flaw, templates().ExecuteTemplate(&out, name, data))
	return template.HTML(out.String())
}

func (v *visit) header(current section, s *session, holder token.Token) template.HTML {
	type item struct {
		report.Link
		IsCurrent bool
	}
	var menu []item
	for _, other := range sections() {
		menu = append(menu, item{report.Link{Text: other.Name, Address: v.elsewhere(other.Path)}, other.Path == current.Path})
	}
	return fragment(v, "header", struct {
		Menu                 []item
		Home, CSRF, Search   string
		Range                []field
		Holder               token.Token
		Problems             []string
		IsAdmin, IsSimulated bool
	}{menu, menu[0].Address, s.csrf, v.query.Get("q"), v.rangeFields(), holder, v.Status().Problems, v.isAdmin, v.IsSimulated})
}

func (v *visit) add(cards ...report.Card) { v.Cards = append(v.Cards, cards...) }

// together runs queries at once.
func together(queries ...func() error) error {
	var group errgroup.Group
	for _, query := range queries {
		group.Go(query)
	}
	return group.Wait()
}
