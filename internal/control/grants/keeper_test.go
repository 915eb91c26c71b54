package grants_test

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"testing"

	"sluice/internal/control/grants"
	"sluice/internal/control/home"
	"sluice/internal/workflow"
)

// A keeper is one life of an engine's, and counts its port's openings.
type keeper struct {
	*grants.Keeper
	open, opened int
}

func start(t *testing.T, dir string, terms workflow.Terms) *keeper {
	t.Setenv("SLUICE_LISTEN", "127.0.0.1")
	k := &keeper{Keeper: grants.NewKeeper(home.Home{Dir: dir, State: dir}, terms)}
	k.Serve = func(listener net.Listener, _ *tls.Config) func() {
		k.open++
		k.opened++
		return func() { k.open--; listener.Close() }
	}
	t.Cleanup(k.Close)
	must(t, k.Apply(home.Config{}))
	return k
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("the error is %v, want one with %q", err, cause)
	}
}

func TestTermsShutCallersOut(t *testing.T) {
	for _, ban := range []workflow.Terms{{NoRemote: "the reason"}, {Barred: "the reason"}} {
		dir := t.TempDir()
		k := start(t, dir, workflow.Terms{Drained: "which is no ban"})
		c, err := k.Create(grants.Request{Name: "a", Token: true})
		must(t, err)
		pass, err := k.Check(c.Bearer, nil)
		must(t, err)

		k.SetTerms(ban)
		refused(t, context.Cause(pass.Life), "the reason")
		_, err = k.Check(c.Bearer, nil)
		refused(t, err, "the reason")
		_, err = k.Create(grants.Request{Name: "b"})
		refused(t, err, "the reason")
		if listing, _ := k.List(); k.open != 0 || k.Wanted() || len(listing.Grants) != 1 || !strings.Contains(listing.Trouble, "the reason") {
			t.Errorf("under the ban, %d ports are open, wanted is %v, and the listing is %+v", k.open, k.Wanted(), listing)
		}
		k.Close()

		if k = start(t, dir, ban); k.opened != 0 {
			t.Error("the next engine opened the port")
		}
		k.SetTerms(workflow.Terms{})
		pass, err = k.Check(c.Bearer, nil)
		must(t, err)
		if listing, _ := k.List(); pass.Life.Err() != nil || !k.Wanted() || listing.Address != c.Addresses[0] {
			t.Errorf("after the ban, the pass has %v, wanted is %v, and the listing is %+v", pass.Life.Err(), k.Wanted(), listing)
		}
	}
}

func TestCallsRepeatedAfterARestart(t *testing.T) {
	dir := t.TempDir()
	k := start(t, dir, workflow.Terms{})
	restart := func() { k.Close(); k = start(t, dir, workflow.Terms{}) }
	request := grants.Request{Name: "a", Token: true, ID: "grant"}
	lost, err := k.Create(request)
	must(t, err)
	restart()
	received, err := k.Create(request)
	must(t, err)
	_, err = k.Check(received.Bearer, nil)
	must(t, err)
	_, err = k.Check(lost.Bearer, nil)
	refused(t, err, "revoked")
	_, err = k.Create(grants.Request{Name: "a", ID: "another"})
	refused(t, err, "already")

	_, _, err = k.Revoke("a", "revoke")
	must(t, err)
	_, _, err = k.Revoke("a", "another")
	refused(t, err, "no credentials named")
	restart()
	_, err = k.Create(grants.Request{Name: "a"})
	must(t, err)
	_, err = k.Create(grants.Request{Name: "a"})
	refused(t, err, "already")
	if revoked, remaining, err := k.Revoke("a", "revoke"); err != nil || revoked.Hash != received.Hash || remaining != 1 {
		t.Errorf("the repeat gave %+v, %d remaining, %v", revoked, remaining, err)
	}
}
