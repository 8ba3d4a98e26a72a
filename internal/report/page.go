// Package report draws pages of tables and charts, as HTML that needs nothing from elsewhere.
package report

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // the style, the script and the templates
	"encoding/base64"
	"html/template"
	"io"
	"sync"
	"time"
)

var (
	//go:embed page.css
	style string
	//go:embed page.js
	script string
	//go:embed page.html
	layout string
)

// Parsing waits until a page is wanted, so that other commands start no slower.
var templates = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(layout)) })

// A Page is a document of cards.
type Page struct {
	Title, Subtitle string
	// Zone is that in which its times are shown.
	Zone *time.Location
	// Header stands before the title, and Tools beside it.
	Header, Tools template.HTML
	// Script runs after the page's own.
	Script string
	Cards  []Card
}

// A Card has one figure. Without a title it has no frame.
type Card struct {
	Title, Note string
	// IsHalf lets another stand beside it on a wide screen.
	IsHalf bool
	// Links and Controls stand below the figure.
	Links    []Link
	Controls template.HTML
	Figure   Figure
}

// A Link without an address is only text.
type Link struct{ Text, Address string }

// A Figure is what a card shows.
type Figure interface {
	draw(zone *time.Location) (template.HTML, error)
}

func execute[T any](name string, data T) (template.HTML, error) {
	var out bytes.Buffer
	err := templates().ExecuteTemplate(&out, name, data)
	return template.HTML(out.String()), err
}

// Policy returns the content security policy that lets a page with some script run that and its own, and nothing else.
func Policy(ownScript string) string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; style-src " + hash(style) + "; script-src " + hash(script+ownScript)
}

// Write writes the whole document, or nothing.
func (p *Page) Write(out io.Writer) error {
	type drawn struct {
		Card
		Body template.HTML
	}
	cards := make([]drawn, len(p.Cards))
	for i, card := range p.Cards {
		body, err := card.Figure.draw(p.Zone)
		if cards[i] = (drawn{card, body}); err != nil {
			return err
		}
	}
	document, err := execute("page", struct {
		*Page
		Drawn  []drawn
		Policy string
		Style  template.CSS
		Code   template.JS
	}{p, cards, Policy(p.Script), template.CSS(style), template.JS(script + p.Script)})
	if err == nil {
		_, err = io.WriteString(out, string(document))
	}
	return err
}
