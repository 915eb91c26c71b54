package service

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"sluice/test/harness"
	"sluice/test/machine"
)

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s shows %q:\n%s", what, part, text)
		}
	}
}

func TestUsersAreKeptApart(t *testing.T) {
	onEachHost(t, func(t *testing.T, h *host) {
		harness.SlurmIn(t, h.Machine)
		h.configure("[metrics]\nlisten = \"127.0.0.1:9464\"")
		owner, other := h.person(h.AddNetworkAccount("owner", "lab")), h.person(h.AddAccount("other", "lab"))
		// Written apart, so that only the values themselves match.
		secret, output := "secret"+"-of-owner", "output"+"-of-owner"
		owner.Env = append(owner.Env, "KEY="+secret)
		owner.Prefix = []string{"sh", "-c", `umask 0; exec "$@"`, "sh"} // which must not open Sluice's own files
		ways := map[string][]string{"direct": {"--site", "slurm"}, "packed": {"--site", "slurm", "--pack", "always"}, "local": nil}
		runs := map[string]string{}
		for way, flags := range ways {
			runs[way] = owner.Submit(`<job id="a"><command>printf 'output%s\n' -of-owner; echo "$(id -un) ${#KEY}" >`+way+
				`; until [ -e go ]; do sleep 0.2; done</command></job>`, flags...)
		}
		other.Exits(0, "wait", other.Submit(`<job id="a"><command>id -un >own</command></job>`, "--site", "slurm"))
		equal(t, "the other's file", other.Shell("stat -c %U own; cat own"), "other\nother")
		for way := range ways {
			equal(t, way+" job", owner.AwaitFile(way), fmt.Sprint("owner ", len(secret)))
		}
		equal(t, "files that are not the owner's", h.Run(`find "$1" ! -user owner`, owner.account.Home), "")
		equal(t, "Slurm's users", h.Run("squeue --noheader --states running --format %u | sort -u"), "owner")

		seen := other.Exits(0, "status") + other.Exits(0, "events") + other.Exits(1, "admin", "runs")
		for _, run := range runs {
			lacks(t, "the other's lists", seen, run)
			for _, args := range [][]string{{"status", run}, {"logs", run, "a"}, {"why", run}, {"pause", run}, {"cancel", run}, {"rerun", run}} {
				contains(t, other.Exits(2, args...), "no run has")
			}
			contains(t, other.account.Try(`grpcurl -plaintext -d "{\"run\": \"$1\"}" unix:///run/sluice/sluice.sock sluice.v1.Sluice/Cancel`, run).Output, "NotFound")
		}
		contains(t, other.account.Try(`SLUICE_HOME=$1 sluice status`, owner.Home).Output, "permission denied")
		contains(t, other.account.Try(`grpcurl -connect-timeout 1 -plaintext "unix://$1/sluice.sock" list`, owner.Home).Output, "permission denied")
		contains(t, other.account.Try(`grpcurl -plaintext unix:///run/sluice/admin.sock list`).Output, "only root may")

		// All that the other can read on the host, and all that the interfaces say.
		const search = `grep -rsl --devices=skip -e secret-of-"owner" -e output-of-"owner" "$@" /tmp /var/tmp /run /var/lib/sluice /var/log/{journal,sluice} || true`
		equal(t, "files open to the other", other.account.Run(search, owner.account.Home), "")
		contains(t, owner.account.Run(search, owner.account.Home), "state.db", "/logs/")
		lacks(t, "the other's view", other.account.Run(`cat /proc/[0-9]*/{cmdline,environ} 2>/dev/null || true; scontrol show job`), secret, output)
		shown := h.Run(`sluice admin runs --json; curl -sf -H "Authorization: Bearer $(cat /var/lib/sluice/metrics.token)" 127.0.0.1:9464/metrics`) + h.log()
		lacks(t, "the administrator's view", shown, secret, output, owner.account.Home)
		shown = owner.Shell("sluice metrics; sluice events --json; sluice submit flow.xml --site slurm --dry-run; cat ~/.local/state/sluice/engine.log")
		for _, run := range runs {
			shown += owner.Shell(`sluice status "$1" --json; sluice jobs "$1" --json; sluice why "$1" a --json`, run)
			equal(t, "the log", owner.Exits(0, "logs", run, "a"), output+"\n")
		}
		lacks(t, "the owner's view", shown, secret)

		owner.Write("go", "")
		for _, run := range runs {
			owner.Exits(0, "wait", run)
		}
	})
}

func TestRootFollowsNoPathOfAUser(t *testing.T) {
	onEachHost(t, func(t *testing.T, h *host) {
		u := h.person(h.AddAccount("user1"))
		h.Run(`mkdir -m 700 /etc/precious; echo treasure >/etc/precious/file; touch -d 2001-01-01 /etc/precious{/file,}`)
		const look = "find /etc/precious -printf '%p %U %m %s %T@\n'"
		before := h.Run(look)
		if h.systemd { // without it, engines are the supervisor's children, and would be traced too
			h.Run(`setsid strace -f -e trace=%file -o /run/trace -p "$1" >/run/tracing 2>&1 &
				until grep -qs attached /run/tracing; do sleep 0.01; done`, strconv.Itoa(h.supervisor()))
		}
		u.Write("flow.xml", `<workflow><job id="a"><command>echo text</command></job></workflow>`)
		var said string
		for _, path := range []string{
			".config/sluice/config.toml", ".local/state/sluice", ".local/state/sluice/engine.log", ".local/state/sluice/state.db",
			".local/state/sluice/sluice.sock", ".local/state/sluice/engine.lock", ".local/state/sluice/owner", ".sluice",
		} {
			said += u.account.Try(`sluice stop; rm -rf .config .local .sluice; mkdir -p "$(dirname "$1")"
				[[ $1 == *sluice/* ]] && target=file || target=
				ln -s "/etc/precious/$target" "$1"
				grpcurl -plaintext unix:///run/sluice/sluice.sock sluice.v1.Sluice/ListRuns || true
				sluice run "$2/flow.xml" --site local || true; rm -f "$1"`, path, u.Dir).Output
			said += h.Run("sluice admin status")
		}
		contains(t, said, "permission denied")
		harness.Eventually(t, "an engine started again", func() bool { return u.Try("status").Code == 0 })
		run := u.Submit(`<job id="a"><command>echo text</command></job>`)
		u.Exits(0, "wait", run)
		said += u.Shell(`find ".sluice/$1/logs" -type f -exec ln -sf /etc/precious/file {} ';'; ! sluice logs "$1" a`, run)

		lacks(t, "what the user was told", said+h.log(), "treasure")
		equal(t, "root's files", h.Run(look), before)
		if trace := h.Read("/run/trace"); h.systemd {
			contains(t, trace, "/var/lib/sluice/users/")
			lacks(t, "the supervisor's calls", trace, u.account.Home, "precious")
		}
	})
}

func TestOneUserCannotStopAnother(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	greedy, u := h.person(h.AddAccount("greedy")), h.person(h.AddAccount("user1"))
	h.configure("[users.greedy]\nmemory = \"128M\"")
	run := u.Submit(gated)
	engine, supervisor := u.Engine().PID, h.supervisor()

	greedy.Write("huge.xml", `<workflow><foreach var="n" range="1..700000"><job id="j${n}"><command>true</command></job></foreach></workflow>`)
	contains(t, greedy.Exits(3, "submit", "huge.xml", "--site", "local"), "more memory than")

	// With their engine frozen, they hold connections to each of the service's sockets, and keep making more.
	harness.Eventually(t, "the engine came back", func() bool { return greedy.Try("status").Code == 0 })
	greedy.Shell(`kill -STOP "$1"`, strconv.Itoa(greedy.Engine().PID))
	greedy.Write("flood", `#!/usr/bin/perl
		use IO::Socket::UNIX;
		for $n (1 .. 60000) {
			$held[$n % 900] = IO::Socket::UNIX->new(Peer => "/run/sluice/" . qw(sluice admin engines)[$n % 3] . ".sock");
			if ($n == 3000) { open(my $file, ">", "flooding"); print $file "\n" }
			select(undef, undef, undef, 0.001) if $n > 3000;
			last if -e "enough";
		}`)
	greedy.Shell("./flood >/dev/null 2>&1 &")
	greedy.AwaitFile("flooding")

	newcomer := h.person(h.AddAccount("user2"))
	newcomer.finish(newcomer.Submit(gated))
	u.finish(run)
	contains(t, h.Run("sluice admin status"), "greedy", "user1", "user2")
	held, _ := strconv.Atoi(h.Run(`ls "/proc/$1/fd" | wc -l`, strconv.Itoa(supervisor)))
	greedy.Write("enough", "")
	if held == 0 || held > 300 {
		t.Errorf("the supervisor holds %d descriptors", held)
	}
	equal(t, "the other's engine", u.Engine().PID, engine)
	equal(t, "the supervisor", h.supervisor(), supervisor)
}
