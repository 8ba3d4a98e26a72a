package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qoescope/qoescope/internal/mos"
	"github.com/qoescope/qoescope/internal/packet"
	"github.com/qoescope/qoescope/internal/pipeline"
	"github.com/qoescope/qoescope/internal/quantity"
	"github.com/qoescope/qoescope/internal/server/alert"
	"github.com/qoescope/qoescope/internal/server/api"
	"github.com/qoescope/qoescope/internal/server/ingest"
	"github.com/qoescope/qoescope/internal/store"
	"github.com/qoescope/qoescope/internal/subscriber"
	"github.com/qoescope/qoescope/internal/table"
)

// Config is the config file's. The zero value of a source leaves it off.
type Config struct {
	Data   string `yaml:"data"`
	Listen string `yaml:"listen"`
	TLS    struct {
		Certificate string `yaml:"certificate"`
		Key         string `yaml:"key"`
	} `yaml:"tls"`
	// AllowPlainHTTP lets it listen beyond loopback without TLS.
	AllowPlainHTTP bool   `yaml:"allow_plain_http"`
	Probe          string `yaml:"probe"`
	Timezone       string `yaml:"timezone"`
	Pseudonyms     bool   `yaml:"pseudonyms"`
	// Store is a ClickHouse database's address, or "" for the embedded one. Spool bounds what waits for it on disk.
	Store string        `yaml:"store"`
	Role  api.Role      `yaml:"role"`
	Spool quantity.Size `yaml:"spool"`
	// Demo serves a simulated ISP. Of the rest, only Listen then counts.
	Demo bool `yaml:"-"`
	// followedScoring is the version of the main server's that a probe scores by, or nil.
	followedScoring *string

	// These are analyze's flags of the same names.
	Local        []string `yaml:"local"`
	Subscribers  string   `yaml:"subscribers"`
	Catalogues   []string `yaml:"catalogues"`
	ASN          string   `yaml:"asn"`
	ServiceModel string   `yaml:"service_model"`
	MOSModel     string   `yaml:"mos_model"`
	QoO          string   `yaml:"qoo"`
	Encoding     string   `yaml:"encoding"`
	MaxFlows     int      `yaml:"max_flows"`

	Capture struct {
		Interfaces []string      `yaml:"interfaces"`
		Fanout     int           `yaml:"fanout"`
		Buffer     quantity.Size `yaml:"buffer"`
	} `yaml:"capture"`
	Flows struct {
		Listen       socket   `yaml:"listen"`
		Exporters    networks `yaml:"exporters"`
		SamplingRate uint64   `yaml:"sampling_rate"`
	} `yaml:"flows"`
	RADIUS struct {
		Listen     socket   `yaml:"listen"`
		Clients    networks `yaml:"clients"`
		Secret     string   `yaml:"secret"`
		SecretFile string   `yaml:"secret_file"`
	} `yaml:"radius"`

	Flush     quantity.Duration `yaml:"flush"`
	Memory    quantity.Size     `yaml:"memory"`
	Retention struct {
		Flows   quantity.Duration `yaml:"flows"`
		Samples quantity.Duration `yaml:"samples"`
		Minutes quantity.Duration `yaml:"minutes"`
		Hours   quantity.Duration `yaml:"hours"`
		Days    quantity.Duration `yaml:"days"`
		Size    quantity.Size     `yaml:"size"`
	} `yaml:"retention"`
	Limits ingest.Limits `yaml:"limits"`
	Alerts alert.Config  `yaml:"alerts"`
}

// networks are prefixes or addresses.
type networks []addressRange

type addressRange struct{ netip.Prefix }

func (r *addressRange) UnmarshalText(text []byte) (err error) {
	if r.Prefix, err = subscriber.ParseNetwork(string(text)); err != nil {
		return fmt.Errorf("%q is %w", text, err)
	}
	return nil
}

func (n networks) prefixes() (all []netip.Prefix) {
	for _, r := range n {
		all = append(all, r.Prefix)
	}
	return all
}

// DefaultConfig listens on loopback, and has no source.
func DefaultConfig() Config {
	days := func(n int) quantity.Duration { return quantity.Duration{Duration: time.Duration(n) * quantity.Day} }
	c := Config{Data: "qoescope-data", Listen: "127.0.0.1:8470", Role: api.Main, Spool: 10 << 30, Timezone: "UTC", MaxFlows: pipeline.DefaultMaxFlows, Memory: 1 << 30, Limits: ingest.Limits{Capture: 8 << 30, Table: 256 << 20}}
	c.Probe, _ = os.Hostname() // it may have none
	c.Flush.Duration, c.Alerts.Every.Duration = 5*time.Second, 30*time.Second
	r := &c.Retention
	r.Flows, r.Samples, r.Minutes, r.Hours, r.Days = days(3), days(16), days(14), days(90), days(800)
	return c
}

// Read lays a YAML file over the config. Its paths are from its own folder. A key that is not known is an error.
func (c *Config) Read(path string, in io.Reader) error {
	const largest = 1 << 20
	text, err := io.ReadAll(io.LimitReader(in, largest+1))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if len(text) > largest {
		return fmt.Errorf("%s: it is over the limit of 1 MiB; give a config file", path)
	}
	data := c.Data
	c.Data = ""
	if err := c.decode(text); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %s; see docs/configuration.md for the keys", path, inUsersWords(err))
	}
	paths := []*string{&c.Data, &c.TLS.Certificate, &c.TLS.Key, &c.Subscribers, &c.ASN, &c.ServiceModel, &c.QoO, &c.RADIUS.SecretFile}
	for i := range c.Catalogues {
		paths = append(paths, &c.Catalogues[i])
	}
	if builtIn, _ := mos.BuiltIn(c.MOSModel); builtIn == nil {
		paths = append(paths, &c.MOSModel)
	}
	for _, p := range paths {
		if *p != "" && !filepath.IsAbs(*p) {
			*p = filepath.Join(filepath.Dir(path), *p)
		}
	}
	c.Data = cmp.Or(c.Data, data)
	return nil
}

// A socket is an address and a port to listen at.
type socket struct{ netip.AddrPort }

func (s *socket) UnmarshalText(text []byte) (err error) {
	address := string(text)
	if strings.HasPrefix(address, ":") {
		address = "0.0.0.0" + address
	}
	if s.AddrPort, err = netip.ParseAddrPort(address); err != nil {
		return fmt.Errorf("listen %q: write it like 192.0.2.9:2055", text)
	}
	return nil
}

// Check says what is wrong, without starting anything.
func (c *Config) Check() error {
	host, port, _ := net.SplitHostPort(c.Listen)
	_, listenErr := strconv.ParseUint(port, 10, 16)
	address, _ := netip.ParseAddr(host) // a name is not known to be loopback
	_, zoneErr := time.LoadLocation(c.Timezone)
	r := &c.Retention
	switch hasTLS := c.TLS.Certificate != ""; {
	case c.Data == "":
		return errors.New("data: name a folder")
	case listenErr != nil:
		return fmt.Errorf("listen %q: write it like 127.0.0.1:8470", c.Listen)
	case hasTLS != (c.TLS.Key != ""):
		return errors.New("tls: give both certificate and key")
	case !address.IsLoopback() && host != "localhost" && !hasTLS && !c.AllowPlainHTTP:
		return fmt.Errorf("listen %s: beyond loopback, tokens and people's browsing would cross the network in the clear; give tls a certificate and key, or behind a proxy set allow_plain_http: true", c.Listen)
	case zoneErr != nil:
		return fmt.Errorf("timezone %q: no such zone; write it like Europe/Paris or UTC", c.Timezone)
	case c.Flows.Listen.IsValid() != (len(c.Flows.Exporters) > 0):
		return errors.New("flows: give both listen and the exporters that may send")
	case c.RADIUS.Listen.IsValid() != (len(c.RADIUS.Clients) > 0):
		return errors.New("radius: give both listen and the clients that may send")
	case c.RADIUS.Listen.IsValid() && (c.RADIUS.Secret == "") == (c.RADIUS.SecretFile == ""):
		return errors.New("radius: give either secret or secret_file")
	case c.MaxFlows < 1:
		return errors.New("max_flows: give 1 or more")
	case c.Flush.Duration < 100*time.Millisecond || c.Flush.Duration > time.Minute:
		return errors.New("flush: give from 100ms to 1m")
	case c.Memory < 256<<20:
		return errors.New("memory: the database needs 256MiB or more")
	case r.Size != 0 && r.Size < 64<<20:
		return errors.New("retention.size: give 64MiB or more")
	case min(r.Flows.Duration, r.Samples.Duration) <= 0 || !slices.IsSorted([]time.Duration{r.Flows.Duration, r.Minutes.Duration, r.Hours.Duration, r.Days.Duration}):
		return fmt.Errorf("retention: flows (%v), minutes (%v), hours (%v) and days (%v) must each be kept as long as the one before, and samples for some time", r.Flows, r.Minutes, r.Hours, r.Days)
	}
	if err := cmp.Or(c.checkRole(), c.checkInputs()); err != nil {
		return err
	} else if err := c.Alerts.Check(); err != nil {
		return fmt.Errorf("alerts: %w", err)
	}
	_, secretErr := c.radiusSecret()
	_, tlsErr := c.tlsConfig()
	return cmp.Or(secretErr, tlsErr)
}

func (c *Config) liveConfig() packet.LiveConfig {
	return packet.LiveConfig{Interfaces: c.Capture.Interfaces, Fanout: c.Capture.Fanout, BufferMiB: int((c.Capture.Buffer + 1<<20 - 1) >> 20)}
}

func (c *Config) checkInputs() error {
	if _, err := table.ParseEncoding(c.Encoding); err != nil && c.Encoding != "" {
		return fmt.Errorf("encoding %q: %w", c.Encoding, err)
	}
	if _, err := subscriber.ParseNetworks(c.Local); err != nil {
		return fmt.Errorf("local %w", err)
	}
	if len(c.Capture.Interfaces) == 0 {
		return nil
	}
	return c.liveConfig().Check()
}

func (c *Config) checkRole() error {
	hasSources := len(c.Capture.Interfaces) > 0 || c.Flows.Listen.IsValid() || c.RADIUS.Listen.IsValid()
	switch {
	case !slices.Contains(api.Roles(), c.Role):
		return fmt.Errorf("role %q: use main, probe or console", c.Role)
	case c.Role != api.Main && c.Store == "":
		return fmt.Errorf("role %s: only one process can use the embedded store; give --store clickhouse://HOST/DATABASE", c.Role)
	case c.Role == api.Console && hasSources:
		return errors.New("role console: it only reads; leave its sources to a probe")
	case c.Role == api.Probe && !hasSources:
		return errors.New("role probe: it has nothing to hear; give it --interface, or flows or radius in the config")
	case c.Spool < 1<<20:
		return errors.New("spool: give 1MiB or more")
	case c.Store == "":
		return nil
	}
	if _, err := store.ParseAddress(c.Store); err != nil {
		return fmt.Errorf("store: %w", err)
	}
	return nil
}

// retention caps the embedded store by default. A cluster's disks are its owner's to size.
func (c *Config) retention() store.Retention {
	r, limit := &c.Retention, int64(20<<30)
	if c.Store != "" {
		limit = math.MaxInt64
	}
	return store.Retention{Flows: r.Flows.Duration, Samples: r.Samples.Duration, Minutes: r.Minutes.Duration, Hours: r.Hours.Duration, Days: r.Days.Duration, Bytes: cmp.Or(int64(r.Size), limit)}
}

func (c *Config) radiusSecret() (string, error) {
	if c.RADIUS.SecretFile == "" {
		return c.RADIUS.Secret, nil
	}
	text, err := os.ReadFile(c.RADIUS.SecretFile)
	if secret := strings.TrimSpace(string(text)); secret != "" {
		return secret, nil
	}
	return "", fmt.Errorf("radius.secret_file: %w; put the secret in it", cmp.Or(err, errors.New("it is empty")))
}

// tlsConfig is nil without TLS. It reads the files for each connection, so that a renewed certificate needs no restart.
func (c *Config) tlsConfig() (*tls.Config, error) {
	if c.TLS.Certificate == "" {
		return nil, nil
	}
	var last atomic.Pointer[tls.Certificate]
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(c.TLS.Certificate, c.TLS.Key)
		if err == nil {
			last.Store(&pair)
		} else if last.Load() == nil { // else one of the two is being replaced
			return nil, fmt.Errorf("tls: %s and %s: %w; give a PEM certificate and its key", c.TLS.Certificate, c.TLS.Key, err)
		}
		return last.Load(), nil
	}
	_, err := load(nil)
	return &tls.Config{GetCertificate: load, MinVersion: tls.VersionTLS12}, err
}
