package home

import (
	"fmt"
	"path/filepath"

	"sluice/internal/control/settings"
	"sluice/internal/interface/tcp"
)

// MetricsConfig is the [metrics] section, of a user's settings or of the service's.
type MetricsConfig struct {
	Listen    string `toml:"listen"` // off if empty
	TokenFile string `toml:"token_file"`
	CertFile  string `toml:"cert_file"`
	KeyFile   string `toml:"key_file"`

	source *settings.Reader
}

// Mistake blames one of the section's keys for a failure that came of following it.
func (m *MetricsConfig) Mistake(key string, failure error) error {
	return m.source.Mistake("metrics."+key, failure)
}

// Read implements settings.Composite. A section with a mistake is off.
func (m *MetricsConfig) Read(r *settings.Reader, key string, value any) {
	known := len(r.Problems)
	m.source = r
	r.Section(key, value, m)
	if at, err := tcp.ParseEndpoint(m.Listen); m.Listen != "" && (err != nil || at.String() != m.Listen) { // the port must be written
		r.Refuse(key+".listen", `write an address and a port, like "127.0.0.1:9464"`)
	}
	for name, path := range map[string]string{"token_file": m.TokenFile, "cert_file": m.CertFile, "key_file": m.KeyFile} {
		if path != "" && !filepath.IsAbs(path) {
			r.Refuse(key+"."+name, fmt.Sprintf("%q is not an absolute path; start it with /", path))
		}
	}
	if m.CertFile != "" && m.KeyFile == "" {
		r.Refuse(key+".cert_file", "it needs a key_file")
	} else if m.CertFile == "" && m.KeyFile != "" {
		r.Refuse(key+".key_file", "it needs a cert_file")
	}
	if len(r.Problems) > known {
		*m = MetricsConfig{} // or a mistake in cert_file would serve without TLS
	}
}

// MetricsToken is the file for the token unless the settings name another.
func (h Home) MetricsToken() string { return filepath.Join(h.Dir, "metrics.token") }
