package store

import "time"

// Probes are the processes that write to a shared store, by their IDs.
var Probes = Collection[Probe]{"probe"}

// A Probe is what one last said of itself. Its counts are since it started.
type Probe struct {
	ID         string    `json:"id" doc:"That of its data folder."`
	Name       string    `json:"name"`
	IsMain     bool      `json:"main" doc:"It trains, alerts, rolls up and expires."`
	Version    string    `json:"version"`
	Started    time.Time `json:"started"`
	Seen       time.Time `json:"seen"`
	Sources    int       `json:"sources"`
	LastData   time.Time `json:"last_data,omitzero"`
	Received   uint64    `json:"received" doc:"Packets, flows or requests."`
	Dropped    uint64    `json:"dropped" doc:"By its sources, or for want of room."`
	Stored     uint64    `json:"records_stored"`
	Waiting    uint64    `json:"records_waiting"`
	SpoolBytes int64     `json:"spool_bytes"`
	Problems   []string  `json:"problems,omitempty"`
}

// Silence returns how long it has had no data, or has not been heard to.
func (p *Probe) Silence(now time.Time) time.Duration {
	if p.LastData.IsZero() {
		return now.Sub(p.Started)
	}
	return max(now.Sub(p.LastData), 0)
}
