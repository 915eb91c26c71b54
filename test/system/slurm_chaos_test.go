package system_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"sluice/test/harness"
)

var (
	chaosSeed = flag.Uint64("chaos.seed", 1, "the seed of TestSlurmChaos")
	chaosPoll = flag.String("chaos.poll", "1s", "the poll interval of TestSlurmChaos")
)

// unreliable takes each call's fate from the next line of the file fates.
const unreliable = `echo >> "$here/draws"
	fate=$(sed -n "$(wc -l < "$here/draws")p" "$here/fates")
	echo "$fate ${0##*/}" >> "$here/befell"
	case $fate in
	refused) echo "${0##*/}: error: Unable to contact slurm controller (connect failure)" >&2 ;;
	unheard) echo "${0##*/}: error: Socket timed out on send/recv operation" >&2 ;;
	unanswered) $real "$@" &>/dev/null; echo "${0##*/}: error: Socket timed out on send/recv operation" >&2 ;;
	killed) $real "$@" | head -c 1; kill -KILL $$ ;;
	*) ` + passOn + ` ;;
	esac
	exit 1`

// A third of all commands fail, before or after taking effect, while the run is
// steered and its engine killed.
func TestSlurmChaos(t *testing.T) {
	t.Parallel()
	for _, pack := range []string{"never", "always"} {
		t.Run("pack "+pack, func(t *testing.T) {
			t.Parallel()
			c := harness.AccountedSlurm(t, "MinJobAge=2")
			u := accountedUser(t, c)
			u.Pack = pack
			u.Configure(fmt.Sprintf("[sites.slurm]\npoll_interval = %q\npilot_cores = 4\n", *chaosPoll))
			random := rand.New(rand.NewPCG(*chaosSeed, 0))
			var fates strings.Builder
			for range 2000 {
				twelve := append([]string{"refused", "unheard", "unanswered", "killed"}, make([]string, 8)...)
				random.Shuffle(len(twelve), func(i, j int) { twelve[i], twelve[j] = twelve[j], twelve[i] })
				fmt.Fprintln(&fates, strings.Join(twelve, "\n"))
			}
			u.Write("fates", fates.String())
			for _, command := range []string{"sbatch", "squeue", "scancel", "scontrol", "sinfo", "sacct"} {
				intercept(t, u, command, unreliable)
			}

			const depth, width = 5, 100
			elements, ids := layers(depth, width)
			for layer := range depth {
				u.Write(fmt.Sprint("go-", layer), "")
			}
			run := u.Submit(elements + job(`id="last" after="j*"`, gate("end"))) // so that every kill comes during the run
			unwanted := u.Submit(heldJob(`id="unwanted"`, noted), "--pack", "never")
			follower := u.Command(t.Context(), "wait", run) // which starts each new engine
			must(t, follower.Start())
			kill := func() {
				time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
				harness.Eventually(t, "an engine was killed", u.KillEngine)
			}
			for layer := range depth {
				kill()
				u.Exits(0, "pause", run)
				kill()
				u.Exits(0, "resume", run)
				u.Exits(0, "priority", run, fmt.Sprintf("j%d-%d*", depth-1, layer+1), "--to", "1")
				kill()
				harness.Eventually(t, "half of the layer ran", func() bool { return strings.Count(u.Read("ledger"), "\n") > layer*width+width/2 })
			}
			u.Exits(0, "cancel", unwanted)
			u.Write("end", "")
			must(t, follower.Wait())
			u.Exits(1, "wait", unwanted)
			ranOnce(t, u, run, ids)
			befell := u.Read("befell")
			t.Logf("of %d commands, %d went well", strings.Count(befell, "\n"), strings.Count("\n"+befell, "\n "))
		})
	}
}
