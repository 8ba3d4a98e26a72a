package server

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestConfig(t *testing.T) {
	manyKeys, nestedAliases := "", "alerts:\n rules:\n - &a0 {name: x}\n"
	for i := range 101 {
		manyKeys += fmt.Sprintf("key%d: 1\n", i)
		nestedAliases += fmt.Sprintf(" - &a%d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for text, want := range map[string]string{
		"":                    "",
		"# only a remark\n":   "",
		"\ufeffflush: 2s\r\n": "",
		"listen: '[::1]:80'":  "",
		"listen: 0.0.0.0:80":  "give tls a certificate and key",
		"listen: ':80'":       "give tls a certificate and key",
		"{listen: ':80', allow_plain_http: true}":                  "",
		"flush: 5s\nlisen: x":                                      "line 2: there is no key lisen here",
		"flush: 5s\n---\npseudonyms: true":                         "line 3: a second document",
		"---\npseudonyms: yes\n---\n":                              "",
		"local: 10.0.0.0/8":                                        "line 1: it needs a list",
		"max_flows: 0":                                             "max_flows: give 1 or more",
		"encoding: zz":                                             `encoding "zz"`,
		"local: [10.0.0.0/33]":                                     `local "10.0.0.0/33"`,
		"capture: {interfaces: [eth1], fanout: 99}":                "a fan-out of 99",
		"max_flows: '1000'":                                        "line 1: it needs a whole number",
		"pseudonyms: 1":                                            "line 1: it needs true or false",
		"alerts: {rules: [{threshold: '3,6'}]}":                    "line 1: it needs a number",
		"alerts:\n\tevery: 5s":                                     "line 2: a tab or",
		"flush:\u00a05s\nrole: main":                               "a plain space follows",
		strings.Repeat("flush: 5s\n", 20_000):                      "line 2: the key flush is on line 1 too",
		manyKeys:                                                   "line 101: its section has over 100 keys",
		nestedAliases:                                              "excessive aliasing",
		strings.Repeat("#", 1<<20+1):                               "over the limit of 1 MiB",
		"listen: 127.0.0.1:99999":                                  "write it like",
		"alerts: {rules: [{name: group-mos, disabled: true}]}":     "",
		"retention: {flows: 30}":                                   `"30" is not a length of time`,
		"retention: {size: 20}":                                    `"20" is not a size`,
		"retention: {flows: 20d}":                                  "must each be kept as long as the one before",
		"flows: {listen: '127.0.0.1:2055'}":                        "give both listen and the exporters",
		"flows: {listen: '127.0.0.1:2055', exporters: [router]}":   `"router" is not an address`,
		"radius: {listen: '127.0.0.1:1813', clients: [127.0.0.1]}": "give either secret or secret_file",
		"tls: {certificate: none.pem, key: none.key}":              "/etc/none.pem",
		"alerts: {webhooks: [example.org]}":                        "needs a URL",
		"alerts: {rules: [{name: a, scope: group, metric: mos}]}":  `rule "a": give it a threshold`,
		"alerts: {rules: [{name: a, scope: group, metric: failed_connections, threshold: 50}]}": "from 0 to 1",
	} {
		c := DefaultConfig()
		err := c.Read("/etc/qoescope.yaml", strings.NewReader(text))
		if err == nil {
			err = c.Check()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %q", text, err, want)
		}
	}
}

func TestAConfigKeepsTheDefaultsThatItDoesNotName(t *testing.T) {
	got, want := DefaultConfig(), DefaultConfig()
	want.Retention.Flows.Duration, want.Retention.Size, want.Subscribers, want.MOSModel = 36*time.Hour, 2e9, filepath.Join("etc", "list.csv"), "paper"
	want.Probe = "012345"
	text := "probe: 012345\nretention:\n  flows: 1.5d\n  size: 2 GB\nalerts:\nlimits: {}\nsubscribers: list.csv\nmos_model: paper\n"
	if err := got.Read(filepath.Join("etc", "a.yaml"), strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v\n got %+v\nwant %+v", err, got, want)
	}
}
