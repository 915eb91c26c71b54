package login_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/interface/account"
	"sluice/internal/interface/login"
	"sluice/internal/workflow"
)

// engineOf gives an account with this shell and profile, and its engine's environment.
func engineOf(t *testing.T, shell, file, profile string) (account.Account, workflow.Environment) {
	path, err := exec.LookPath(shell)
	if err != nil && os.Getenv("SLUICE_TEST_REQUIRE") == "" {
		t.Skip(err)
	}
	home := t.TempDir()
	if err := errors.Join(err, os.WriteFile(filepath.Join(home, file), []byte(profile+"\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	return account.Account{Name: "someone", Shell: path}, []string{"HOME=" + home, "PATH=" + home, "SLURM_CONF=/site/slurm.conf", "STRAY=1"}
}

func TestRead(t *testing.T) {
	const bourne = "export VALUE='a\nb=c' PATH=/mine; printf 'VALUE=noise'; echo noise >&2"
	for name, c := range map[string]struct{ shell, file, profile string }{
		"bash":            {"bash", ".bash_profile", bourne + "; trap 'echo goodbye' EXIT"},
		"dash":            {"dash", ".profile", bourne},
		"tcsh":            {"tcsh", ".login", "setenv VALUE 'a\\\nb=c'; setenv PATH /mine; echo -n noise"},
		"reads its input": {"bash", ".bash_profile", "cat >/dev/null; " + bourne},
		"changes shell":   {"bash", ".bash_profile", bourne + "; exec /bin/sh"},
		"no shell":        {"false", ".profile", bourne},
	} {
		t.Run(name, func(t *testing.T) {
			user, own := engineOf(t, c.shell, c.file, c.profile)
			env, err := login.Read(t.Context(), user, own)
			if err != nil {
				t.Fatal(err)
			}
			for name, want := range map[string]string{
				"VALUE": "a\nb=c", "PATH": "/mine:" + own.Get("PATH") + ":/usr/bin:/bin", "SLURM_CONF": "/site/slurm.conf", "USER": "someone", "STRAY": "",
			} {
				if got := env.Get(name); got != want {
					t.Errorf("%s is %q, want %q", name, got, want)
				}
			}
		})
	}
}

func TestProfileThatHangs(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	user, own := engineOf(t, "bash", ".bash_profile", "echo secret >&2; sleep 1000")
	_, err := login.Read(ctx, user, own)
	if err == nil || !strings.Contains(err.Error(), "in time") || strings.Contains(err.Error(), "secret") {
		t.Errorf("the error is %v", err)
	}
}
