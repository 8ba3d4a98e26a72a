package console

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestSessionsAreBoundedAndTheirCookiesGuarded(t *testing.T) {
	var s sessions
	for i := range mostSessions + 10 {
		answer, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "https://example.org:8470/", nil)
		s.begin(answer, request, "secret")
		cookie, err := http.ParseSetCookie(answer.Header().Get("Set-Cookie"))
		if err != nil || !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || len(s.byID) > mostSessions {
			t.Fatalf("session %d of %d: %v, %v", i, len(s.byID), cookie, err)
		}
		request.AddCookie(cookie)
		found := s.of(request)
		if found == nil {
			t.Fatalf("session %d is unknown", i)
		}
		if found.used = found.used.Add(-idleTime); s.of(request) != nil {
			t.Fatal("an idle session goes on")
		}
		found.used = found.used.Add(idleTime)
	}
}
