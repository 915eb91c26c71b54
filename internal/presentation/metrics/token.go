package metrics

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/google/renameio/v2"
)

// A token is kept as its hash, so that comparing takes the same time whatever the length of a guess.
type token [sha256.Size]byte

// loadToken makes the file if there is none.
func loadToken(path string) (token, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(rand.Text() + "\n")
		if err = renameio.WriteFile(path, text, 0o600); err != nil {
			err = fmt.Errorf("making %s: %w", path, err)
		}
	}
	switch text = bytes.TrimSpace(text); {
	case err != nil:
		return token{}, err
	case len(text) == 0:
		return token{}, fmt.Errorf("%s is empty; put a token in it, or delete it to have one made", path)
	case bytes.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return token{}, fmt.Errorf("%s must hold one word of printable ASCII", path)
	}
	return sha256.Sum256(text), nil
}

func (t token) admits(request *http.Request) bool {
	scheme, word, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(word)))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], t[:]) == 1
}
