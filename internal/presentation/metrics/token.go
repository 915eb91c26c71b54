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
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

const shortestToken = 16

// A token is kept as its hash, so that comparing takes the same time whatever the length of a guess.
type token [sha256.Size]byte

// loadToken makes the file if there is none.
func loadToken(path string) (token, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(rand.Text() + "\n")
		err = makeTokenFile(path, text)
	}
	info, _ := os.Stat(path)
	switch text = bytes.TrimSpace(text); {
	case err != nil:
		return token{}, err
	case len(text) == 0:
		return token{}, fmt.Errorf("%s is empty; put a token in it, or delete it to have one made", path)
	case bytes.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return token{}, fmt.Errorf("%s must hold one word of printable ASCII", path)
	case len(text) < shortestToken:
		return token{}, fmt.Errorf("the token in %s has fewer than %d characters; lengthen it, or delete the file to have one made", path, shortestToken)
	case info != nil && info.Mode()&0o004 != 0:
		return token{}, fmt.Errorf("everybody can read %s; put a new token in it after chmod o-r, or delete it to have one made", path)
	}
	return sha256.Sum256(text), nil
}

// makeTokenFile keeps the name of its temporary file out of errors.
func makeTokenFile(path string, text []byte) error {
	err := renameio.WriteFile(path, text, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the folder %s does not exist", filepath.Dir(path))
	} else if cause, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("cannot make %s: %w", path, cause)
	}
	return err
}

func (t token) admits(request *http.Request) bool {
	scheme, word, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(word)))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], t[:]) == 1
}
