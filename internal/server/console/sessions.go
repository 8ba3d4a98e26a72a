package console

import (
	"crypto/rand"
	"crypto/subtle"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// A session ends once it has not been used for idleTime, or is the idlest of mostSessions.
	idleTime     = 12 * time.Hour
	mostSessions = 10_000
	csrfHeader   = "X-CSRF-Token"
)

// A session stands for a token, which is checked at each request, so that revoking it ends the session.
type session struct {
	secret, csrf string
	used         time.Time
}

// sessions are only in memory, and end with the process.
type sessions struct {
	mutex sync.Mutex
	byID  map[string]*session
	// invited has the token's secret for each link that has not been used.
	invited map[string]string
}

func (s *sessions) invite(secret string) (code string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if code = rand.Text(); s.invited == nil {
		s.invited = map[string]string{}
	}
	s.invited[code] = secret
	return code
}

func (s *sessions) redeem(code string) (secret string, isInvited bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	secret, isInvited = s.invited[code]
	delete(s.invited, code)
	return secret, isInvited
}

// cookieOf has the port in its name, since browsers send a host's cookies to all its ports.
func cookieOf(r *http.Request, id string) *http.Cookie {
	_, port, _ := net.SplitHostPort(r.Host)
	return &http.Cookie{Name: "qoescope" + port, Value: id, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"}
}

func idIn(r *http.Request) string {
	if cookie, err := r.Cookie(cookieOf(r, "").Name); err == nil {
		return cookie.Value
	}
	return ""
}

func (s *sessions) begin(w http.ResponseWriter, r *http.Request, secret string) {
	id, now := rand.Text(), time.Now()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if delete(s.byID, idIn(r)); s.byID == nil {
		s.byID = map[string]*session{}
	}
	for idle := idleTime; len(s.byID) >= mostSessions; idle /= 2 {
		maps.DeleteFunc(s.byID, func(_ string, old *session) bool { return now.Sub(old.used) >= idle || idle == 0 })
	}
	s.byID[id] = &session{strings.Clone(secret), rand.Text(), now}
	http.SetCookie(w, cookieOf(r, id))
}

func (s *sessions) end(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.byID, idIn(r))
	cookie := cookieOf(r, "")
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
}

// of returns nil for a stranger, and for a request that would change something and doesn't show that it comes from our page.
func (s *sessions) of(r *http.Request) *session {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found := s.byID[idIn(r)]
	if found == nil || time.Since(found.used) >= idleTime {
		return nil
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead && subtle.ConstantTimeCompare([]byte(r.Header.Get(csrfHeader)), []byte(found.csrf)) != 1 {
		return nil
	}
	found.used = time.Now()
	return found
}

// authorise gives a request to the API its session's token. A link from elsewhere, which could start a backup, gets none.
func (s *sessions) authorise(r *http.Request) {
	if found := s.of(r); found != nil && slices.Contains([]string{"", "none", "same-origin"}, r.Header.Get("Sec-Fetch-Site")) {
		r.Header.Set("Authorization", "Bearer "+found.secret)
	}
}
