package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/report"
	"github.com/qoescope/qoescope/internal/server/token"
)

const signInPath = "/sign-in"

// Invite returns the path of a link that signs in once, with a token.
func (c *Console) Invite(secret string) string {
	return signInPath + "?once=" + c.sessions.invite(secret)
}

func (c *Console) holder(r *http.Request) (s *session, holder token.Token, isKnown bool) {
	if s = c.sessions.of(r); s != nil {
		holder, isKnown = c.Tokens.Check(s.secret)
	}
	return s, holder, isKnown
}

func (c *Console) askForToken(w http.ResponseWriter, r *http.Request, next, failure string) {
	v := &visit{Console: c, Title: "Sign in to qoescope", Zone: zoneOf(r)}
	v.Header = fragment(v, "simulated", c)
	v.add(report.Card{Figure: report.HTML(fragment(v, "sign-in", struct{ Next, Failure string }{next, failure}))})
	w.Header().Set("WWW-Authenticate", "Bearer")
	c.send(w, http.StatusUnauthorized, &v.Page)
}

func (c *Console) redeem(w http.ResponseWriter, r *http.Request) {
	code := r.URL.Query().Get("once")
	if secret, isInvited := c.sessions.redeem(code); isInvited {
		c.sessions.begin(w, r, secret)
	} else if _, _, isKnown := c.holder(r); !isKnown && code != "" {
		c.askForToken(w, r, "/", "That link has been used. Give a token.")
		return
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	const largestForm = 16 << 10
	r.Body = http.MaxBytesReader(w, r.Body, largestForm)
	secret, next := strings.TrimSpace(r.PostFormValue("token")), ownPage(r.PostFormValue("next"))
	if _, isKnown := c.Tokens.Check(secret); !isKnown {
		c.askForToken(w, r, next, "That token is unknown, or was revoked.")
		return
	}
	c.sessions.begin(w, r, secret)
	http.Redirect(w, r, next, http.StatusSeeOther)
}

// ownPage returns an address as far as it is one of the console's, so that a link can't lead elsewhere through signing in.
func ownPage(address string) string {
	parsed, _ := url.Parse(address)
	if parsed = cmp.Or(parsed, new(url.URL)); !slices.ContainsFunc(sections(), func(s section) bool { return s.Path == parsed.Path }) {
		return "/"
	}
	return addressOf(parsed.Path, parsed.Query())
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	if c.sessions.of(r) == nil {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	c.sessions.end(w, r)
	w.WriteHeader(http.StatusNoContent)
}
