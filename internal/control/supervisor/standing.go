package supervisor

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"sluice/internal/interface/account"
)

// A standing is who a user is, and what the settings let them do.
type standing struct {
	account.Account
	member, admin bool
}

// A standingCache keeps a flood of callers from becoming a flood of look-ups.
type standingCache struct {
	mu       sync.Mutex
	standing standing
	err      error
	config   *Config
	at       time.Time
}

// standing gives what it last knew along with an error.
func (u *user) standing() (standing, error) {
	const trusted, patience = 5 * time.Second, 8 * time.Second
	c, config := &u.known, u.supervisor.Config()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.config != config || time.Since(c.at) > trusted {
		ctx, cancel := context.WithTimeout(u.supervisor.ctx, patience)
		defer cancel()
		who, err := account.Of(ctx, u.uid)
		if c.err = err; err == nil {
			c.standing = standing{who, config.Group == "" || belongs(ctx, who, config.Group), belongs(ctx, who, config.AdminGroup)}
		}
		c.config, c.at = config, time.Now()
	}
	return c.standing, c.err
}

func belongs(ctx context.Context, who account.Account, group string) bool {
	if who.UID == 0 || group == "" {
		return who.UID == 0
	}
	in, err := who.In(ctx, group)
	if err != nil {
		slog.Warn("a user's groups are not known", "user", who.Name, "error", err)
	}
	return in
}

// name is the user's name, or their number if that has never been known.
func (u *user) name() string {
	who, _ := u.standing()
	return cmp.Or(who.Name, u.uid.String())
}
