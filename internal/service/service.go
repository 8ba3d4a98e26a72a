// Package service says what a flow is used for: from its server's name, from its
// protocol or, failing those, from how it behaves.
package service

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qoescope/qoescope/internal/table"
)

// Service is a kind of use, with its own needs of the network.
type Service uint8

// The traffic paper's eleven services, between the two that stand for none.
const (
	Unknown Service = iota
	OnDemandVideo
	OnDemandAudio
	LiveVideo
	LiveAudio
	WebBrowsing
	InstantMessage
	FileSharing
	OnlineGame
	Location
	MeetingVideo
	VoiceCall
	Control // DNS, time and discovery, which nobody experiences directly
	Count
)

var names = [Count]string{
	"unknown", "on_demand_video", "on_demand_audio", "live_video", "live_audio", "web_browsing", "instant_message",
	"file_sharing", "online_game", "location", "meeting_video", "voice_call", "control",
}

func (s Service) String() string { return names[s] }

// Parse reads a service's name, whatever its case or spacing.
func Parse(name string) (Service, error) {
	i := slices.Index(names[:], name)
	if i < 0 {
		folded := table.Fold(name)
		i = slices.IndexFunc(names[:], func(known string) bool { return strings.ReplaceAll(known, "_", "") == folded })
	}
	if i < 0 {
		return Unknown, fmt.Errorf("%q is not a service; use one of %s", name, strings.Join(names[:], ", "))
	}
	return Service(i), nil
}

// Scored lists the services that get a score, with Unknown last.
func Scored() (all []Service) {
	for s := Unknown + 1; s < Control; s++ {
		all = append(all, s)
	}
	return append(all, Unknown)
}

// ParseScored is Parse, for a service that people can have an opinion of.
func ParseScored(name string) (Service, error) {
	s, err := Parse(name)
	if s == Control {
		return Unknown, errors.New("control traffic is never scored; remove it")
	}
	return s, err
}

// Source is what decided a flow's service.
type Source uint8

// The sources. A server's address counts as its name, and a port as a protocol.
const (
	Undecided Source = iota
	ByName
	ByProtocol
	ByModel
)

func (s Source) String() string { return [...]string{"", "name", "protocol", "model"}[s] }

// A Verdict is a flow's service and, where it is known, its application.
type Verdict struct {
	App     string
	Service Service
	Source  Source
}
