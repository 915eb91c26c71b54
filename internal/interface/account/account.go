// Package account asks the system about users and groups. It goes through getent
// and id, since a static program sees only /etc/passwd and not LDAP or SSSD.
package account

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/interface/command"
)

// A UID is a user's number.
type UID uint32

func (uid UID) String() string { return strconv.FormatUint(uint64(uid), 10) }

// An Account is a user.
type Account struct {
	UID               UID
	Name, Home, Shell string
}

// Of finds the account that has a number.
func Of(ctx context.Context, uid UID) (Account, error) { return Named(ctx, uid.String()) }

// Sole is Of for an account that is to be acted as by its name, which must then lead back to it.
func Sole(ctx context.Context, uid UID) (Account, error) {
	who, err := Of(ctx, uid)
	if err != nil {
		return Account{}, err
	}
	namesake, err := Named(ctx, who.Name)
	if err == nil && namesake.UID != uid {
		err = fmt.Errorf("the users %d and %d are both named %s, which an administrator must put right", uid, namesake.UID, who.Name)
	}
	return who, err
}

// Named finds an account by its name or its number.
func Named(ctx context.Context, name string) (Account, error) {
	fields, err := entry(ctx, "passwd", "user", name, 7)
	if err != nil {
		return Account{}, err
	}
	uid, err := strconv.ParseUint(fields[2], 10, 32)
	return Account{UID: UID(uid), Name: fields[0], Home: fields[5], Shell: fields[6]}, err
}

// CheckGroup fails if there is no such group.
func CheckGroup(ctx context.Context, name string) error {
	_, err := entry(ctx, "group", "group", name, 4)
	return err
}

// In reports whether the account belongs to a group, as its own or another.
func (a Account) In(ctx context.Context, group string) (bool, error) {
	fields, err := entry(ctx, "group", "group", group, 4)
	if err != nil {
		return false, err
	}
	out, err := command.System(ctx, "id", "-G", "--", a.Name)
	return slices.Contains(strings.Fields(out.Stdout), fields[2]), err
}

func entry(ctx context.Context, database, noun, key string, length int) ([]string, error) {
	const notFound = 2
	out, err := command.System(ctx, "getent", database, "--", key)
	fields := strings.Split(strings.TrimSpace(out.Stdout), ":")
	if out.Code == notFound || err == nil && len(fields) != length {
		return nil, fmt.Errorf("there is no %s %q", noun, key)
	}
	return fields, err
}
