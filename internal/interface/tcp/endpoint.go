package tcp

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// An Endpoint is written HOST, :PORT or HOST:PORT. A part that is left out is zero.
type Endpoint struct {
	Host string
	Port uint16
}

var hostName = regexp.MustCompile(`^([\w.-]*[A-Za-z][\w.-]*)?$`)

// ParseEndpoint takes an IPv6 address with or without brackets, unless a port follows.
func ParseEndpoint(text string) (Endpoint, error) {
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		host, digits = strings.Trim(text, "[]"), "0"
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if _, notIP := netip.ParseAddr(host); err != nil || notIP != nil && !hostName.MatchString(host) {
		return Endpoint{}, fmt.Errorf("%q is no address; write HOST, :PORT or HOST:PORT, with a port of at most 65535", text)
	}
	return Endpoint{host, uint16(port)}, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Endpoint) UnmarshalText(text []byte) (err error) {
	*e, err = ParseEndpoint(string(text))
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (e Endpoint) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Or fills the parts that are left out from another.
func (e Endpoint) Or(other Endpoint) Endpoint {
	return Endpoint{cmp.Or(e.Host, other.Host), cmp.Or(e.Port, other.Port)}
}

// Bound is where a listener is.
func Bound(listener net.Listener) Endpoint {
	address := listener.Addr().(*net.TCPAddr)
	return Endpoint{address.IP.String(), uint16(address.Port)}
}
