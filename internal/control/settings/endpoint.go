package settings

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

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Endpoint) UnmarshalText(text []byte) error {
	host, digits, err := net.SplitHostPort(string(text))
	if err != nil {
		host, digits = strings.Trim(string(text), "[]"), "0"
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if _, notIP := netip.ParseAddr(host); err != nil || notIP != nil && !hostName.MatchString(host) {
		return fmt.Errorf("%q is no address; write HOST, :PORT or HOST:PORT, with a port of at most 65535", text)
	}
	*e = Endpoint{host, uint16(port)}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (e Endpoint) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Or fills the parts that are left out from another.
func (e Endpoint) Or(other Endpoint) Endpoint {
	return Endpoint{cmp.Or(e.Host, other.Host), cmp.Or(e.Port, other.Port)}
}
