package report

import (
	"cmp"
	"fmt"

	"sluice/internal/control/userservice"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
)

var keeperWords = map[userservice.Keeper]string{
	userservice.UserService:   ", run by your user service",
	userservice.SystemService: ", run by the system service",
	userservice.Nobody:        ", started outside systemd",
}

// UserService prints how the user's engine is run, and what lingering means for it.
func UserService(out *text.Printer, s shape.UserService) {
	facts := text.NewTable(out)
	if s.Engine == nil {
		facts.Fact("engine", text.Plain.Of("not running"))
	} else {
		facts.Fact("engine", text.Plain.Of(fmt.Sprintf("process %d on %s%s", s.Engine.PID, s.Engine.Host, keeperWords[*s.RunBy])))
	}
	if s.Unit == nil {
		facts.Fact("user service", text.Plain.Of("not installed"))
		facts.Flush()
		return
	}
	facts.Fact("user service", text.Plain.Of(fmt.Sprintf("%s, for %s, is %s", s.Unit.Name, s.Unit.Host, cmp.Or(s.Unit.State, "not running here"))))
	facts.Fact("unit file", text.Plain.Of(s.Unit.File))
	if s.Lingering {
		facts.Fact("lingering", text.Green.Of("on").Add(text.Plain, ": your services start at boot, and stay when you log out"))
		facts.Flush()
		return
	}
	facts.Fact("lingering", text.Yellow.Of("off"))
	facts.Flush()
	out.Print(nil,
		text.Plain.Of("Without lingering, systemd stops the engine and kills its local jobs when your"),
		text.Plain.Of("last session on this host ends. Batch jobs go on, but no more are submitted"),
		text.Plain.Of("until you log in again. To keep it running, and to start it at boot, run this"),
		text.Plain.Of("or ask an administrator to:"),
		nil,
		text.Bold.Of("  "+userservice.EnableLingering()))
}
