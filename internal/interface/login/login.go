// Package login finds the environment that this user gets by logging in to this host.
package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/internal/interface/account"
	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

const (
	// patience allows for profiles that load modules from a slow file system.
	patience = 30 * time.Second
	freshFor = time.Minute
)

// A Cache lets a burst of requests share one login.
type Cache struct {
	mu     sync.Mutex
	env    workflow.Environment
	readAt time.Time
}

// Environment runs the user's login shell, unless it did a moment ago.
func (c *Cache) Environment(ctx context.Context) (workflow.Environment, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) > freshFor {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		user, _ := account.Of(ctx, account.UID(os.Getuid())) // Read can do without
		env, err := Read(ctx, user, os.Environ())
		if err != nil {
			return nil, err
		}
		c.env, c.readAt = env, time.Now()
	}
	return slices.Clone(c.env), nil
}

// Read logs in. Of own, it keeps only who the user is and where the batch system is.
func Read(ctx context.Context, user account.Account, own workflow.Environment) (workflow.Environment, error) {
	path := withFolders(own.Get("PATH"), "/usr/bin:/bin")
	shell, seed := start(user, own, path)

	// Profiles print, so marks set the variables off. The script goes to standard
	// input too, for tcsh, which takes nothing beside -l, and for profiles that exec another shell.
	mark := rand.Text()
	script := fmt.Sprintf("/bin/echo %s; /usr/bin/env -0; /bin/echo %[1]s; exit 0", mark)
	argv := []string{"-c", `printf '%s\n' "$0" | "$@"`, script, shell, "-l"}
	if !strings.HasSuffix(shell, "csh") {
		argv = append(argv, "-c", script)
	}
	// What a profile prints may be secret, so no error quotes it.
	out, _ := command.Run(ctx, workflow.Context{Env: seed}, "/", "sh", argv...)
	parts := strings.Split(out.Stdout, mark+"\n")
	switch {
	case len(parts) == 3 && parts[1] != "":
	case ctx.Err() != nil:
		return nil, fmt.Errorf("your login shell, %s, did not finish in time", shell)
	default:
		return nil, fmt.Errorf("your login shell, %s, ended with code %d before it gave its environment", shell, out.Code)
	}

	env := workflow.Environment(strings.Split(strings.TrimSuffix(parts[1], "\x00"), "\x00"))
	// /etc/profile often starts the PATH afresh, and the batch commands may be only on the engine's.
	path = withFolders(env.Get("PATH"), path)
	return append(slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"PATH", "PWD", "OLDPWD", "SHLVL", "_"}, name)
	}), "PATH="+path), nil
}

// start gives the shell and what it starts with. Own fills in what the account lacks.
func start(user account.Account, own workflow.Environment, path string) (shell string, seed workflow.Environment) {
	name, home := cmp.Or(user.Name, own.Get("USER")), cmp.Or(own.Get("HOME"), user.Home)
	if shell = cmp.Or(user.Shell, own.Get("SHELL")); shell == "" || slices.Contains([]string{"nologin", "false"}, filepath.Base(shell)) {
		shell = "/bin/sh"
	}
	seed = append(own.Addresses(), "PATH="+path, "HOME="+home, "USER="+name, "LOGNAME="+name, "SHELL="+shell)
	if language := own.Get("LANG"); language != "" {
		seed = append(seed, "LANG="+language)
	}
	return shell, seed
}

// withFolders adds to a PATH the absolute folders of another that it lacks.
func withFolders(path, other string) string {
	folders := filepath.SplitList(path)
	for _, folder := range filepath.SplitList(other) {
		if filepath.IsAbs(folder) && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return strings.Join(folders, ":")
}
