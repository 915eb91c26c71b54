package tcp

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"syscall"
)

// A Span is where a port may be opened: an Endpoint whose port may also be written
// FIRST-LAST. Without a host it is every interface, and without a port any free one.
type Span struct {
	Endpoint
	Last uint16 // zero unless it is a range
}

var portRange = regexp.MustCompile(`^(.*:\d+)-(\d+)$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Span) UnmarshalText(text []byte) error {
	parts := portRange.FindSubmatch(text)
	if *s = (Span{}); parts == nil {
		return s.Endpoint.UnmarshalText(text)
	}
	last, err := strconv.ParseUint(string(parts[2]), 10, 16)
	s.Last = uint16(last)
	if err != nil || s.Endpoint.UnmarshalText(parts[1]) != nil || s.Port == 0 || s.Last < s.Port {
		return fmt.Errorf("%q is no range; write :FIRST-LAST or HOST:FIRST-LAST, with rising ports from 1 to 65535", text)
	}
	return nil
}

// OnePort is the port of a span that names just one, and else zero.
func (s Span) OnePort() uint16 {
	if s.Last != 0 {
		return 0
	}
	return s.Port
}

// Listen opens a free port of the span. It takes the preferred one if it can, and a
// spared one only if it must.
func (s Span) Listen(preferred uint16, spared []uint16) (net.Listener, error) {
	if s.OnePort() != 0 {
		return s.listenOn(s.Port)
	}
	if preferred != 0 && (s.Last == 0 || s.Port <= preferred && preferred <= s.Last) {
		if listener, err := s.listenOn(preferred); err == nil {
			return listener, nil
		}
	}
	if s.Last == 0 {
		return s.listenAnywhere(spared)
	}
	for _, port := range s.shuffled(spared) {
		if listener, err := s.listenOn(port); !errors.Is(err, syscall.EADDRINUSE) {
			return listener, err
		}
	}
	return nil, fmt.Errorf("every port of %s-%d is in use", s.Endpoint, s.Last)
}

func (s Span) listenOn(port uint16) (net.Listener, error) {
	return net.Listen("tcp", Endpoint{s.Host, port}.String())
}

func (s Span) listenAnywhere(spared []uint16) (net.Listener, error) {
	listener, err := s.listenOn(0)
	if err != nil || !slices.Contains(spared, Bound(listener).Port) {
		return listener, err
	}
	defer listener.Close() // held so that the kernel picks another
	return s.listenAnywhere(spared)
}

// shuffled lists a range with the spared ports last. Users share it, and in order each
// would take the port that another's stopped engine wants back.
func (s Span) shuffled(spared []uint16) []uint16 {
	var first, last []uint16
	for _, offset := range rand.Perm(int(s.Last-s.Port) + 1) {
		if port := s.Port + uint16(offset); slices.Contains(spared, port) {
			last = append(last, port)
		} else {
			first = append(first, port)
		}
	}
	return append(first, last...)
}
