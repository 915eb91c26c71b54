package grants

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
)

// A Pass is a grant that has been shown.
type Pass struct {
	Grant
	// Life ends when the grant is revoked or expires, with that as its cause.
	Life context.Context
	end  context.CancelCauseFunc
}

// passes has a lock of its own, so that no call waits for a disk to be admitted.
type passes struct {
	mu     sync.Mutex
	byHash map[string]Pass
	ban    error
}

// update ends the passes of the grants that are gone, or all of them under a ban.
func (p *passes) update(grants []Grant, ban error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ban = ban; ban != nil {
		grants = nil
	}
	next := map[string]Pass{}
	for _, g := range grants {
		pass, known := p.byHash[g.Hash]
		if !known {
			pass.Grant = g
			pass.Life, pass.end = context.WithCancelCause(context.Background())
		}
		if err := g.Lapse(); err != nil {
			pass.end(err)
		}
		next[g.Hash] = pass
	}
	for hash, pass := range p.byHash {
		if _, kept := next[hash]; !kept {
			pass.end(cmp.Or(ban, fmt.Errorf("the credentials %s were revoked", pass.Name)))
		}
	}
	p.byHash = next
}

// Check takes a token or else, if there is none, a certificate whose key the caller has proved to hold.
func (k *Keeper) Check(token string, certificate []byte) (Pass, error) {
	secret := certificate
	if token != "" {
		secret = []byte(token)
	}
	k.passes.mu.Lock()
	pass, known := k.passes.byHash[hash(secret)]
	ban := k.passes.ban
	k.passes.mu.Unlock()
	switch {
	case ban != nil:
		return Pass{}, ban
	case len(secret) == 0:
		return Pass{}, errors.New("the call has neither a client certificate nor a bearer token; `sluice remote grant` makes them")
	case !known || pass.Token != (token != ""): // a certificate is no secret, so it cannot serve as a token
		return Pass{}, errors.New("these credentials were revoked, or were never granted by this engine")
	}
	return pass, pass.Lapse()
}
