package metrics

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"sluice/internal/control/home"
)

const (
	requestPatience = 5 * time.Second
	sourcePatience  = 9 * time.Second
	retryPause      = 2 * time.Second
	// mostConnections keeps strangers from using up the process's files.
	mostConnections = 64
)

// An Endpoint serves /metrics to those who have the token. It is safe for concurrent use.
type Endpoint struct {
	source    Source
	tokenFile string
	access    atomic.Pointer[access]

	mu           sync.Mutex
	server       *http.Server // nil while off
	listener     net.Listener
	asked, bound string // addresses
	applied      bool
	trouble      error // with the first settings, until some work
	retry        *time.Timer
}

// access is what a reload changes with no new listener.
type access struct {
	token token
	tls   *tls.Config
}

// NewEndpoint returns one that is off. It uses tokenFile unless the settings name another.
func NewEndpoint(source Source, tokenFile string) *Endpoint {
	return &Endpoint{source: source, tokenFile: tokenFile}
}

// Apply follows the settings, and reads their files again. After an error, it is as it was.
// The first settings have none to fall back on, so their port is tried until it opens.
func (e *Endpoint) Apply(config home.MetricsConfig) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.apply(config)
	if err == nil || !e.applied {
		e.settle(config, err)
	}
	e.applied = true
	return err
}

// settle notes how the standing settings have fared.
func (e *Endpoint) settle(config home.MetricsConfig, err error) {
	if e.trouble, e.retry = err, nil; err == nil {
		return
	}
	if _, err := e.loadAccess(config); err != nil { // files wait for a reload
		return
	}
	var retry *time.Timer
	retry = time.AfterFunc(retryPause, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.retry == retry {
			e.settle(config, e.apply(config))
		}
	})
	e.retry = retry
}

// Trouble is why it is off though the settings have it on.
func (e *Endpoint) Trouble() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.trouble
}

// Wanted tells whether it listens, or waits for its port.
func (e *Endpoint) Wanted() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.server != nil || e.retry != nil
}

func (e *Endpoint) apply(config home.MetricsConfig) error {
	if config.Listen == "" {
		e.stop()
		return nil
	}
	next, err := e.loadAccess(config)
	if err != nil {
		return err
	}
	if e.server != nil && config.Listen == e.asked {
		e.access.Store(next)
		return nil
	}
	was := e.bound
	e.stop() // the new address may overlap the old
	if err = e.start(config.Listen, next); err == nil {
		e.asked = config.Listen
		return nil
	} else if was != "" {
		_ = e.start(was, e.access.Load()) // Address shows whether that worked
	}
	return config.Mistake("listen", err)
}

func (e *Endpoint) loadAccess(config home.MetricsConfig) (*access, error) {
	token, err := loadToken(cmp.Or(config.TokenFile, e.tokenFile))
	if err != nil {
		return nil, config.Mistake("token_file", err)
	}
	if config.CertFile == "" {
		return &access{token: token}, nil
	}
	chain, err := os.ReadFile(config.CertFile)
	if err != nil {
		return nil, config.Mistake("cert_file", err)
	}
	key, err := os.ReadFile(config.KeyFile)
	if err != nil {
		return nil, config.Mistake("key_file", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, config.Mistake("cert_file", err)
	}
	return &access{token, &tls.Config{Certificates: []tls.Certificate{certificate}}}, nil
}

func (e *Endpoint) start(address string, access *access) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	e.access.Store(access)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", e.scrape)
	server := &http.Server{
		Handler: routes, ReadTimeout: requestPatience, WriteTimeout: sourcePatience + requestPatience, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug), // or strangers could fill the log
	}
	server.SetKeepAlivesEnabled(false) // so no connection outlasts the settings that it came under
	e.server, e.listener, e.bound = server, listener, listener.Addr().String()
	go func() { _ = server.Serve(securedListener{netutil.LimitListener(listener, mostConnections), e}) }()
	slog.Info("serving metrics", "address", e.bound)
	if access.tls == nil && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		slog.Warn("without metrics.cert_file, the token crosses the network unencrypted")
	}
	return nil
}

func (e *Endpoint) stop() {
	if e.server != nil {
		_ = e.server.Close()
		_ = e.listener.Close() // the server may not have it yet
	}
	e.server, e.bound = nil, ""
}

// Address is where it listens, or "" while it is off.
func (e *Endpoint) Address() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.bound
}

// Close turns it off.
func (e *Endpoint) Close() { _ = e.Apply(home.MetricsConfig{}) }

func (e *Endpoint) scrape(w http.ResponseWriter, request *http.Request) {
	if !e.access.Load().token.admits(request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="sluice"`)
		http.Error(w, "send the token from token_file as Authorization: Bearer TOKEN", http.StatusUnauthorized)
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), sourcePatience)
	defer cancel()
	page, err := e.source(ctx)
	if err != nil {
		http.Error(w, "the engine gave no metrics: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	promhttp.HandlerFor(page, promhttp.HandlerOpts{}).ServeHTTP(w, request)
}

// A securedListener gives each connection the TLS that is in force when it comes.
type securedListener struct {
	net.Listener
	endpoint *Endpoint
}

func (l securedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if config := l.endpoint.access.Load().tls; err == nil && config != nil {
		conn = tls.Server(conn, config)
	}
	return conn, err
}
