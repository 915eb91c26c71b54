package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"sluice/internal/interface/account"
)

// A standing is who a user is, and what the settings let them do.
type standing struct {
	account.Account
	admin bool
	// barred says why they may not submit. It is in doubt if their groups could not be looked up.
	barred  string
	inDoubt bool
}

// trusted is how long a look-up lasts.
const trusted = 5 * time.Second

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
	const patience = 8 * time.Second
	c, config := &u.known, u.supervisor.Config()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.config != config || time.Since(c.at) > trusted {
		ctx, cancel := context.WithTimeout(u.supervisor.ctx, patience)
		defer cancel()
		who, err := account.Sole(ctx, u.uid)
		if c.err = err; err == nil {
			c.standing = standingOf(ctx, who, config)
		}
		c.config, c.at = config, time.Now()
	}
	return c.standing, c.err
}

func standingOf(ctx context.Context, who account.Account, config *Config) standing {
	s := standing{Account: who, admin: who.UID == 0}
	if who.UID == 0 {
		return s
	}
	if config.AdminGroup != "" {
		s.admin, _ = who.In(ctx, config.AdminGroup) // in doubt, they are not
	}
	if config.Group != "" {
		rule := "Sluice on this host is for members of the group " + config.Group
		if in, err := who.In(ctx, config.Group); err != nil {
			s.barred, s.inDoubt = fmt.Sprintf("%s, which cannot be looked up at present: %v", rule, err), true
		} else if !in {
			s.barred = fmt.Sprintf("%s, and %s is not one", rule, who.Name)
		}
	}
	return s
}

// name is the user's name, or their number if that has never been known.
func (u *user) name() string {
	who, _ := u.standing()
	return cmp.Or(who.Name, u.uid.String())
}
