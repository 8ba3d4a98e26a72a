package store

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// PasswordVariable names the environment variable that may hold ClickHouse's.
const PasswordVariable = "QOESCOPE_STORE_PASSWORD"

const plainPort, securePort = "9000", "9440"

// An Address says where a ClickHouse database is, and how to reach it.
type Address struct {
	hosts                             []string
	database, cluster, user, password string
	tls                               *tls.Config
	// isSecure is nil unless the options say.
	isSecure *bool
}

func (a *Address) String() string {
	return "clickhouse://" + strings.Join(a.hosts, ",") + "/" + a.database
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`)

// ParseAddress also reads the files that it names. Its errors never repeat the text, which may hold a password.
func ParseAddress(text string) (*Address, error) {
	shape := errors.New("write it like clickhouse://user@host:9000,other:9000/database?cluster=NAME")
	rest, isOurs := strings.CutPrefix(text, "clickhouse://")
	rest, query, _ := strings.Cut(rest, "?")
	hosts, database, _ := strings.Cut(rest, "/")
	a := &Address{database: database, password: os.Getenv(PasswordVariable)}
	if at := strings.LastIndex(hosts, "@"); at >= 0 {
		a.user, hosts = strings.TrimSuffix(hosts[:at], ":"), hosts[at+1:]
	}
	options, err := url.ParseQuery(query)
	switch a.cluster = options.Get("cluster"); {
	case strings.Contains(a.user, ":") || options.Has("password"):
		return nil, fmt.Errorf("a password there would show in the list of processes; put it in %s, or name its file with ?password_file=", PasswordVariable)
	case !isOurs || err != nil || hosts == "":
		return nil, shape
	case !identifier.MatchString(database):
		return nil, errors.New("end it with a database's name, of letters, digits and _, like /qoescope")
	case strings.ContainsAny(a.cluster, "{}"):
		return nil, errors.New("give the cluster's own name, as system.clusters has it, and no macro")
	}
	for key := range options {
		if !slices.Contains([]string{"cluster", "secure", "ca_file", "password_file"}, key) {
			return nil, fmt.Errorf("it has no option %q; use cluster, secure, ca_file or password_file", key)
		}
	}
	if path := options.Get("password_file"); path != "" {
		secret, err := os.ReadFile(path)
		if a.password = strings.TrimRight(string(secret), "\r\n"); err != nil {
			return nil, fmt.Errorf("password_file: %w", err)
		}
	}
	if a.hosts = strings.Split(hosts, ","); slices.Contains(a.hosts, "") {
		return nil, shape
	} else if err := a.secure(options); err != nil {
		return nil, err
	}
	for i, host := range a.hosts {
		if _, _, err := net.SplitHostPort(host); err != nil {
			port := plainPort
			if a.tlsFor(a.hosts) != nil {
				port = securePort
			}
			a.hosts[i] = net.JoinHostPort(strings.Trim(host, "[]"), port)
		}
	}
	return a, nil
}

func isLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.Trim(host, "[]")
	address, _ := netip.ParseAddr(host) // a name is not known to be loopback
	return address.IsLoopback() || host == "localhost"
}

// tlsFor is nil for plain TCP, which by default is only for this machine.
func (a *Address) tlsFor(hosts []string) *tls.Config {
	if *cmp.Or(a.isSecure, new(slices.ContainsFunc(hosts, func(host string) bool { return !isLoopback(host) }))) {
		return a.tls
	}
	return nil
}

// nodeAt takes a server's address as the cluster knows it. Servers may talk in plain TCP, at the usual port, where we don't.
func (a *Address) nodeAt(host, port string) string {
	if port == plainPort && a.tlsFor([]string{host}) != nil {
		port = securePort
	}
	return net.JoinHostPort(host, port)
}

func (a *Address) secure(options url.Values) error {
	if options.Has("secure") || options.Has("ca_file") {
		isSecure, err := strconv.ParseBool(cmp.Or(options.Get("secure"), "true"))
		if a.isSecure = &isSecure; err != nil {
			return errors.New("secure: give true or false")
		}
	}
	a.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	if path := options.Get("ca_file"); path != "" {
		pem, err := os.ReadFile(path)
		if a.tls.RootCAs = x509.NewCertPool(); !a.tls.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ca_file: %w", cmp.Or(err, errors.New(path+" holds no PEM certificate")))
		}
	}
	return nil
}
