package ingest

import (
	"testing"
)

func TestOnlyRegisteredDomainsAreKept(t *testing.T) {
	for cell, want := range map[string]string{
		"R4---sn.GoogleVideo.com.": "googlevideo.com", "a.b.example.co.uk": "example.co.uk", "https://me:secret@mail.example.org:8443/inbox?id=1": "example.org",
		"example.org/a/b": "example.org", "192.0.2.1": "", "2001:db8::1": "", "http://[2001:db8::1]/a": "", "co.uk": "", "/only/a/path": "", "news": "news",
	} {
		if got := siteOf(cell); got != want {
			t.Errorf("%s: got %q, want %q", cell, got, want)
		}
	}
	if got := registeredDomain("annas-laptop"); got != "" {
		t.Errorf("a device's name is kept as %q", got)
	}
}

func TestPseudonyms(t *testing.T) {
	first, again, other := newPseudonyms([]byte("one")), newPseudonyms([]byte("one")), newPseudonyms([]byte("another"))
	if alias := first.Of("Flat 4"); alias == "Flat 4" || again.Of("flat  4") != alias || first.Of(alias) != alias || first.Of("Flat 5") == alias || other.Of("Flat 4") == alias {
		t.Errorf("%s is not one name's own, under one key", alias)
	}
}
