package home

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"sluice/internal/interface/tcp"
)

// A Port is one of those that an engine opens for other hosts.
type Port string

// The ports, by the names of the files that have their last numbers.
const (
	PilotsPort Port = "engine.port"
	NodesPort  Port = "nodes.port"
	RemotePort Port = "remote.port"
)

const listenVariable = "SLUICE_LISTEN"

// OwnInterface is the host in this process's SLUICE_LISTEN, if there is one.
func OwnInterface() (string, error) {
	span, err := ownSpan()
	return span.Host, err
}

func ownSpan() (span tcp.Span, err error) {
	if err := span.UnmarshalText([]byte(os.Getenv(listenVariable))); err != nil {
		return span, fmt.Errorf("%s: %w", listenVariable, err)
	}
	return span, nil
}

// span fails if a mistake leaves the setting in doubt, since the default is every interface.
func (h Home) span() (span tcp.Span, source string, err error) {
	if os.Getenv(listenVariable) != "" {
		span, err = ownSpan()
		return span, listenVariable, err
	}
	config, r := h.readConfigFor("listen")
	if r.VitalProblems != nil {
		err = r.VitalProblems
	}
	return config.Listen, "listen in config.toml", err
}

// OpenPort listens where asked, and takes what that leaves out from SLUICE_LISTEN or
// else the settings. A port gets its last number if it can, for the sake of firewalls
// and of those who know it.
func (h Home) OpenPort(port Port, asked tcp.Endpoint) (net.Listener, error) {
	span, source, err := h.span()
	if err != nil {
		return nil, err
	}
	last := h.lastNumber(port)
	spared := []uint16{h.lastNumber(PilotsPort), h.lastNumber(NodesPort), h.lastNumber(RemotePort)}
	if pilots := span.OnePort(); pilots != 0 && port != PilotsPort {
		if asked.Port == pilots {
			return nil, fmt.Errorf("%s keeps port %d for pilots", source, pilots)
		} else if last == pilots {
			last = 0
		}
		span.Port, spared = 0, append(spared, pilots)
	}
	if span.Host = cmp.Or(asked.Host, span.Host); asked.Port != 0 {
		span.Port, span.Last = asked.Port, 0
	}
	listener, err := span.Listen(last, spared)
	if err != nil {
		return nil, err
	}
	if number := tcp.Bound(listener).Port; number != last {
		_ = os.WriteFile(h.numberFile(port), fmt.Append(nil, number), 0o600) // another number would also do
	}
	return listener, nil
}

func (h Home) numberFile(port Port) string { return filepath.Join(h.Dir, string(port)) }

func (h Home) lastNumber(port Port) uint16 {
	saved, _ := os.ReadFile(h.numberFile(port))
	number, _ := strconv.ParseUint(string(saved), 10, 16)
	return uint16(number)
}
