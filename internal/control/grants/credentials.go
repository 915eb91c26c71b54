package grants

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/internal/interface/certs"
	"sluice/internal/interface/tcp"
)

// Credentials are all that a remote caller needs.
type Credentials struct {
	Grant
	// Addresses are ways to one engine, the best first.
	Addresses []string
	Bearer    string      // the token, if it is one
	tls       *tls.Config // set by ParseCredentials
	pem       []byte
}

// File gives lines of "key: value" and then PEM blocks. Readers of PEM pass over
// the lines, so the file also serves them as authority, certificate and key.
func (c Credentials) File() []byte {
	file := bytes.NewBufferString("# Credentials for a Sluice engine. Keep them secret.\n")
	fmt.Fprintf(file, "name: %s\naddress: %s\n", c.Name, c.Addresses[0])
	for _, address := range c.Addresses[1:] {
		fmt.Fprintf(file, "other-address: %s\n", address)
	}
	if !c.ExpiresAt.IsZero() {
		fmt.Fprintf(file, "expires: %s\n", c.ExpiresAt.Format(time.RFC3339))
	}
	if c.Token {
		fmt.Fprintf(file, "token: %s\n", c.Bearer)
	}
	file.Write(c.pem)
	return file.Bytes()
}

var validToken = regexp.MustCompile(`^sluice_[A-Z2-7]{26,}$`)

// ParseCredentials reads what File gave, also after an editor or a mail has changed
// its encoding, line ends or indentation. Its errors quote no secret.
func ParseCredentials(file []byte) (c Credentials, err error) {
	file, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), file) // what it cannot decode fails below
	for line := range strings.FieldsFuncSeq(string(file), func(r rune) bool { return r == '\r' || r == '\n' }) {
		key, value, isField := strings.Cut(strings.TrimSpace(line), ":")
		switch value = strings.TrimSpace(value); {
		case !isField:
			c.pem = append(c.pem, key+"\n"...)
		case key == "name":
			c.Name = value
		case key == "address", key == "other-address":
			c.Addresses = append(c.Addresses, value)
		case key == "token":
			c.Token, c.Bearer = true, value
		case key == "expires":
			c.ExpiresAt, _ = time.Parse(time.RFC3339, value) // it only words an error; the engine decides
		}
	}
	switch {
	case len(c.Addresses) == 0:
		return c, errors.New(`it has no line that starts with "address:"`)
	case slices.ContainsFunc(c.Addresses, notDialable):
		return c, errors.New("an address in it is not HOST:PORT")
	case c.Token && !validToken.MatchString(c.Bearer):
		return c, errors.New("its token is cut short or altered")
	case c.Token:
		c.tls, err = certs.Anonymous(c.pem)
	default:
		c.tls, err = certs.Client(c.pem)
	}
	if err != nil || !c.Token && len(c.tls.Certificates[0].Certificate) != 2 {
		return c, errors.New("a key, token or certificate in it is missing or altered")
	}
	c.tls.NextProtos = []string{"h2"}
	return c, nil
}

func notDialable(address string) bool {
	e, err := tcp.ParseEndpoint(address)
	return err != nil || e.Host == "" || e.Port == 0
}

// Dial connects to the engine that granted parsed credentials, and to no other.
func (c Credentials) Dial(ctx context.Context) (net.Conn, error) {
	const limit = 10 * time.Second
	dialer := tls.Dialer{Config: c.tls, NetDialer: &net.Dialer{Timeout: limit}}
	return tcp.DialAny(ctx, c.Addresses, dialer.DialContext)
}
