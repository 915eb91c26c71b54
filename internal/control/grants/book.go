// Package grants keeps the credentials that an engine's owner has given out, and
// the TLS port at which they are shown. The port is open while any is in force.
package grants

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"sluice/internal/interface/durable"
	"sluice/internal/interface/tcp"
)

const bookVersion = 1

// A Grant is what the engine knows of one set of credentials.
type Grant struct {
	Name      string    `json:"name"`
	ReadOnly  bool      `json:"read_only"`
	Token     bool      `json:"token"`
	GrantedAt time.Time `json:"granted_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Address is the one that its file has first.
	Address string `json:"address"`
	// Hash is that of the token, or of the client's certificate.
	Hash string `json:"sha256"`
	// RequestID is that of the call that made it or, once it is revoked, of that call.
	RequestID string `json:"request_id,omitzero"`
}

// Expired tells whether the grant's time is up.
func (g Grant) Expired() bool { return !g.ExpiresAt.IsZero() && !time.Now().Before(g.ExpiresAt) }

// Lapse is an error once the grant has expired.
func (g Grant) Lapse() error {
	if !g.Expired() {
		return nil
	}
	return fmt.Errorf("the credentials %s expired at %s", g.Name, g.ExpiresAt.Format(time.RFC3339))
}

func hash(secret []byte) string {
	sum := sha256.Sum256(secret)
	return hex.EncodeToString(sum[:])
}

// A book is the stored form of the grants.
type book struct {
	Version int `json:"version"`
	// Listen is where the engine listened last. It has a host only if one was chosen for this port.
	Listen tcp.Endpoint `json:"listen"`
	Grants []Grant      `json:"grants"`
	// Revoked has the last few, so that their calls can be repeated.
	Revoked []Grant `json:"revoked,omitzero"`
}

func readBook(path string) (b book, err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return book{Version: bookVersion}, nil
	} else if err != nil {
		return b, err
	}
	if err := json.Unmarshal(content, &b); err != nil {
		return b, fmt.Errorf("%s is damaged (%w); deleting it revokes all remote credentials", path, err)
	}
	if b.Version != bookVersion {
		return b, fmt.Errorf("%s is of format %d, and this Sluice reads format %d", path, b.Version, bookVersion)
	}
	return b, nil
}

func (b book) write(path string) error {
	content, err := json.MarshalIndent(b, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(path, content, 0o600) // so that no crash undoes a revocation
}

func (b book) find(name string) (Grant, bool) {
	for _, g := range b.Grants {
		if g.Name == name {
			return g, true
		}
	}
	return Grant{}, false
}

func (b book) without(name string) book {
	b.Grants = slices.DeleteFunc(slices.Clone(b.Grants), func(g Grant) bool { return g.Name == name })
	return b
}

func (b book) revoking(g Grant, requestID string) book {
	const remembered = 32
	g.RequestID = requestID
	b.Revoked = append([]Grant{g}, b.Revoked[:min(len(b.Revoked), remembered-1)]...)
	return b.without(g.Name)
}

func (g Grant) answers(name, requestID string) bool {
	return requestID != "" && g.RequestID == requestID && g.Name == name
}

func (b book) inForce() []Grant { return slices.DeleteFunc(slices.Clone(b.Grants), Grant.Expired) }
