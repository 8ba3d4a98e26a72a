package api

import (
	"fmt"
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/time/rate"
)

// The rate is that of one address, which may be a proxy's.
const (
	RequestsPerSecond = 1000
	RequestBurst      = 5000
	mostClients       = 10_000
)

// Throttled refuses a client's requests past a rate, once it has used up a burst.
func Throttled(next http.Handler, perSecond, burst int) http.Handler {
	var mutex sync.Mutex
	clients := map[netip.Addr]*rate.Limiter{}
	allows := func(client netip.Addr) bool {
		mutex.Lock()
		defer mutex.Unlock()
		if clients[client] == nil {
			if len(clients) == mostClients { // forgetting only grants another burst
				clear(clients)
			}
			clients[client] = rate.NewLimiter(rate.Limit(perSecond), burst)
		}
		return clients[client].Allow()
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client, _ := netip.ParseAddrPort(r.RemoteAddr) // a TCP listener's are valid
		if !allows(client.Addr()) {
			w.Header().Set("Retry-After", "1")
			refuse(w, http.StatusTooManyRequests, fmt.Sprintf("your address is over the limit of %d requests a second; wait a second, and ask for more in each", perSecond))
			return
		}
		next.ServeHTTP(w, r)
	})
}
