package metrics

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/control/home"
)

const anyPort = "127.0.0.1:0"

type fixture struct {
	*Endpoint
	t       *testing.T
	client  *http.Client
	scheme  string
	failure error
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, client: &http.Client{Transport: new(http.Transport)}, scheme: "http"}
	f.Endpoint = NewEndpoint(func(context.Context) (Page, error) { return zeroReading().page(), f.failure }, filepath.Join(t.TempDir(), "token"))
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) setToken(text string) { f.must(os.WriteFile(f.tokenFile, []byte(text), 0o600)) }

func (f *fixture) answers(status int, authorization string) {
	f.t.Helper()
	request, _ := http.NewRequest(http.MethodGet, f.scheme+"://"+f.Address()+"/metrics", nil)
	request.Header.Set("Authorization", authorization)
	response, err := f.client.Do(request)
	f.must(err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != status || strings.Contains(string(body), "sluice_jobs") != (status == http.StatusOK) {
		f.t.Errorf("for %q got %s, want %d: %.200s", authorization, response.Status, status, body)
	}
}

func TestTokenIsMadeAndNeeded(t *testing.T) {
	f := newFixture(t)
	f.must(f.Apply(home.MetricsConfig{}))
	if _, err := os.Stat(f.tokenFile); err == nil || f.Address() != "" {
		t.Fatal("it is on without being asked")
	}
	f.must(f.Apply(home.MetricsConfig{Listen: anyPort}))
	text, err := os.ReadFile(f.tokenFile)
	f.must(err)
	if info, _ := os.Stat(f.tokenFile); info.Mode() != 0o600 {
		t.Errorf("the token's mode is %v", info.Mode())
	}
	token := strings.TrimSpace(string(text))
	f.answers(http.StatusOK, "Bearer "+token)
	f.answers(http.StatusOK, "bearer "+token)
	for _, wrong := range []string{"", "Bearer", token, "Basic " + token, "Bearer " + token[1:], "Bearer " + token + "x"} {
		f.answers(http.StatusUnauthorized, wrong)
	}
	f.failure = errors.New("it hangs")
	f.answers(http.StatusServiceUnavailable, "Bearer "+token)
}

func TestReloadChangesAllOrNothing(t *testing.T) {
	f, config := newFixture(t), home.MetricsConfig{Listen: anyPort}
	f.setToken("first-of-the-tokens\n")
	f.must(f.Apply(config))
	address := f.Address()
	f.setToken("second-of-the-tokens\r\n")
	f.must(f.Apply(config))
	f.answers(http.StatusUnauthorized, "Bearer first-of-the-tokens")

	taken, err := net.Listen("tcp", anyPort)
	f.must(err)
	defer taken.Close()
	for _, bad := range []struct {
		token, want string
		config      home.MetricsConfig
	}{
		{" \r\n", "is empty", config},
		{"fifteen-letters", "fewer than 16", config},
		{"two\nlines\n", "one word", config},
		{"third-of-the-tokens", "address already in use", home.MetricsConfig{Listen: taken.Addr().String()}},
		{"third-of-the-tokens", "metrics.cert_file", home.MetricsConfig{Listen: anyPort, CertFile: f.tokenFile, KeyFile: f.tokenFile}},
		{"third-of-the-tokens", "token.d does not exist", home.MetricsConfig{Listen: anyPort, TokenFile: f.tokenFile + ".d/token"}},
	} {
		f.setToken(bad.token)
		if err := f.Apply(bad.config); err == nil || !strings.Contains(err.Error(), bad.want) || f.Address() != address {
			t.Errorf("got %v at %s, want %q at %s", err, f.Address(), bad.want, address)
		}
		f.answers(http.StatusOK, "Bearer second-of-the-tokens")
	}

	f.must(f.Apply(home.MetricsConfig{Listen: address})) // its own port, by another name
	f.answers(http.StatusOK, "Bearer third-of-the-tokens")
	f.must(f.Apply(home.MetricsConfig{}))
	free, err := net.Listen("tcp", address)
	f.must(err)
	free.Close()
}

func TestTLS(t *testing.T) {
	f, lender := newFixture(t), httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	f.must(err)
	both := filepath.Join(t.TempDir(), "both.pem")
	f.must(os.WriteFile(both, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	f.setToken("word-of-the-tokens")
	f.must(f.Apply(home.MetricsConfig{Listen: anyPort}))
	f.answers(http.StatusOK, "Bearer word-of-the-tokens")

	f.must(f.Apply(home.MetricsConfig{Listen: anyPort, CertFile: both, KeyFile: both}))
	f.answers(http.StatusBadRequest, "Bearer word-of-the-tokens")
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	f.scheme, f.client.Transport = "https", &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	f.answers(http.StatusOK, "Bearer word-of-the-tokens")
	f.answers(http.StatusUnauthorized, "")
}
