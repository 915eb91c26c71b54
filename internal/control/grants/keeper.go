package grants

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"sluice/internal/control/home"
	"sluice/internal/interface/certs"
	"sluice/internal/interface/tcp"
	"sluice/internal/workflow"
)

// ErrClosed means that the engine is stopping, and the next one will take the call.
var ErrClosed = errors.New("the engine is stopping")

// A Keeper makes, checks and revokes one engine's grants.
type Keeper struct {
	// Serve takes calls on a listener until shut is called. Set it before Apply.
	Serve func(net.Listener, *tls.Config) (shut func())

	home   home.Home
	passes passes

	mu     sync.Mutex
	book   book // has no version until it has been read
	config portConfig
	ban    error // the administrator's
	port   *port // nil while nothing listens
	// trouble is why nothing listens though something should.
	trouble error
	next    *time.Timer
	closed  bool
}

// NewKeeper returns a keeper that does nothing until Apply.
func NewKeeper(h home.Home, terms workflow.Terms) *Keeper { return &Keeper{home: h, ban: banIn(terms)} }

func banIn(terms workflow.Terms) error {
	if reason := cmp.Or(terms.Barred, terms.NoRemote); reason != "" {
		return errors.New("remote calls are not allowed: " + reason)
	}
	return nil
}

// SetTerms shuts all callers out, or lets them back in. The grants stay. Call it after Apply.
func (k *Keeper) SetTerms(terms workflow.Terms) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ban = banIn(terms); k.load() == nil {
		_ = k.settle() // it logs its failure
	}
}

func (k *Keeper) bookPath() string { return filepath.Join(k.home.Dir, "remote.json") }

// authority is not the pilots', whose certificates lie in shared folders.
func (k *Keeper) authority() (*certs.Authority, error) {
	if err := k.checkAuthority(); err != nil {
		return nil, err
	}
	return certs.Load(k.authorityPath())
}

func (k *Keeper) authorityPath() string { return filepath.Join(k.home.Dir, "remote.pem") }

// checkAuthority keeps a new one from being made while credentials rest on the old.
func (k *Keeper) checkAuthority() error {
	if len(k.book.inForce()) == 0 || home.Exists(k.authorityPath()) {
		return nil
	}
	return refuse(k.authorityPath()+" is missing, and no credentials work without it", "put it back, or revoke them all and grant new ones")
}

// load reads the book if need be, and fails once the keeper is closed. The caller holds mu.
func (k *Keeper) load() error {
	if k.closed {
		return ErrClosed
	}
	if k.book.Version == 0 {
		b, err := readBook(k.bookPath())
		if err != nil {
			return err
		}
		k.book = b
	}
	return nil
}

func (k *Keeper) save(b book) error {
	err := b.write(k.bookPath())
	if err == nil {
		k.book = b
	}
	return err
}

// Apply opens, moves or closes the port. If it cannot move, it stays.
func (k *Keeper) Apply(config home.Config) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.load(); err != nil {
		return err
	}
	return k.apply(config)
}

// Trouble is why remote calls cannot come in, unless they are not meant to.
func (k *Keeper) Trouble() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.load(); err != nil {
		return err
	}
	return k.settle()
}

// Notes name the credentials that were granted for an address which the engine has left.
func (k *Keeper) Notes() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.notes()
}

func (k *Keeper) notes() (notes []string) {
	for _, g := range k.served() {
		if k.port != nil && !slices.Contains(k.port.addresses, g.Address) {
			notes = append(notes, fmt.Sprintf("The credentials %s were granted for %s, and the engine is now at %s: change the address in their file, or grant them again.",
				g.Name, g.Address, k.port.addresses[0]))
		}
	}
	return notes
}

func (k *Keeper) apply(config home.Config) error {
	before, wasOpen := k.config, k.port != nil
	k.config = portConfig{config.Remote, config.Listen.Host}
	err := k.settle()
	if err != nil && wasOpen {
		k.config = before
		_ = k.settle()
	}
	if _, unbound := errors.AsType[*net.OpError](err); unbound && config.Remote.Listen != (tcp.Endpoint{}) {
		return config.Mistake("remote.listen", err)
	}
	return err
}

// Wanted tells whether any grant is in force and allowed.
func (k *Keeper) Wanted() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.served()) > 0
}

// Close closes the port for good.
func (k *Keeper) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	k.closePort()
}

// A Request asks for a grant.
type Request struct {
	Name            string
	ReadOnly, Token bool
	Lifetime        time.Duration // 0: until it is revoked
	Listen          tcp.Endpoint
	// DefaultHost is the interface to listen on unless Listen or the [remote] section names one.
	DefaultHost string
	// ID makes the request safe to repeat. A repeat replaces the secret, which was lost with the first reply.
	ID string
}

var validName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// Create makes a grant, opens the port if it is the first, and returns the only copy of its secret.
func (k *Keeper) Create(request Request) (Credentials, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.load(); err != nil {
		return Credentials{}, err
	}
	if k.ban != nil {
		return Credentials{}, refuse(k.ban.Error(), "ask the administrator")
	}
	if !validName.MatchString(request.Name) {
		return Credentials{}, refuse(fmt.Sprintf("%q cannot name credentials", request.Name),
			"use up to 64 letters, digits, dots, dashes and underscores, and start with no dot or dash")
	}
	if earlier, taken := k.book.find(request.Name); taken && !earlier.Expired() && !earlier.answers(request.Name, request.ID) {
		return Credentials{}, refuse("there are already credentials named "+request.Name, "choose another name, or revoke them first")
	}
	// However this ends, the port is open only if a grant is in force.
	defer func() { _ = k.settle() }()
	if err := k.openFor(request); err != nil {
		return Credentials{}, err
	}
	c, err := k.mint(request)
	if err != nil {
		return Credentials{}, err
	}
	b := k.book.without(c.Name)
	b.Grants = append(b.Grants, c.Grant)
	if err := k.save(b); err != nil {
		return Credentials{}, err
	}
	slog.Info("granted remote access", "name", c.Name, "read_only", c.ReadOnly)
	return c, nil
}

func (k *Keeper) mint(request Request) (Credentials, error) {
	authority, err := k.authority()
	if err != nil {
		return Credentials{}, err
	}
	now := time.Now().UTC()
	c := Credentials{Addresses: k.port.addresses, Grant: Grant{Name: request.Name, ReadOnly: request.ReadOnly, Token: request.Token, GrantedAt: now}}
	c.RequestID, c.Address = request.ID, c.Addresses[0]
	if request.Lifetime > 0 {
		c.ExpiresAt = now.Add(request.Lifetime)
	}
	if c.Token {
		c.Bearer, c.pem = "sluice_"+rand.Text(), authority.Public()
		c.Hash = hash([]byte(c.Bearer))
		return c, nil
	}
	if c.pem, err = authority.Issue(c.Name); err != nil {
		return Credentials{}, err
	}
	own, err := tls.X509KeyPair(c.pem, c.pem)
	if err != nil {
		return Credentials{}, err
	}
	c.Hash = hash(own.Certificate[0])
	return c, nil
}

// Revoke ends a grant and its open calls, and says how many are still in force.
// A repeat with the same requestID changes nothing.
func (k *Keeper) Revoke(name, requestID string) (revoked Grant, remaining int, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.load(); err != nil {
		return Grant{}, 0, err
	}
	if i := slices.IndexFunc(k.book.Revoked, func(g Grant) bool { return g.answers(name, requestID) }); i >= 0 {
		return k.book.Revoked[i], len(k.book.inForce()), nil
	}
	revoked, found := k.book.find(name)
	if !found {
		return Grant{}, 0, refuse(fmt.Sprintf("there are no credentials named %q", name), "`sluice remote list` lists them")
	}
	if err := k.save(k.book.revoking(revoked, requestID)); err != nil {
		return Grant{}, 0, err
	}
	slog.Info("revoked remote access", "name", name)
	_ = k.settle()
	return revoked, len(k.book.inForce()), nil
}

// A Listing is the state of remote access.
type Listing struct {
	Grants  []Grant
	Address string // empty while nothing listens
	Trouble string
	Notes   []string
}

// List includes the grants that have expired.
func (k *Keeper) List() (Listing, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.load(); err != nil {
		return Listing{}, err
	}
	listing := Listing{Grants: k.book.Grants}
	if err := cmp.Or(k.ban, k.settle()); err != nil {
		listing.Trouble = err.Error()
	} else if k.port != nil {
		listing.Address, listing.Notes = k.port.addresses[0], k.notes()
	}
	return listing, nil
}

func refuse(cause, fix string) error { return workflow.Problems{{Cause: cause, Fix: fix}} }
