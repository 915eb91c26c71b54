package report

import (
	"cmp"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
)

// Granted says where new credentials are, and how to use them.
func Granted(out *text.Printer, reply *pb.CreateGrantResponse, path string) {
	g := reply.Grant
	out.Print(text.Plain.Of("Wrote "+path+": a "+secretKind(g)+" for "+access(g)+" access to the engine at "+reply.Address+"."),
		text.Plain.Of("Copy it to the other machine, and keep it secret."))
	printHints(out, []Hint{suggest("Use it there", "status").with("--remote", path), suggest("Take it back", "remote revoke", g.Name)})
}

// Grants prints a table of credentials, and the state of the port.
func Grants(out *text.Printer, list *pb.ListGrantsResponse) {
	table := text.NewTable(out, "NAME", "ACCESS", "KIND", "GRANTED", "EXPIRES")
	for _, g := range list.Grants {
		expires := text.Plain.Of(cmp.Or(moment(g.ExpiresAt), "never"))
		if g.Expired {
			expires = expires.Add(text.Yellow, " (expired)")
		}
		table.Row(text.Plain.Of(g.Name), text.Plain.Of(access(g)), text.Plain.Of(secretKind(g)), text.Plain.Of(moment(g.GrantedAt)), expires)
	}
	if table.Flush(); !table.Empty() {
		out.Print(nil)
	}
	switch {
	case list.Trouble != "":
		out.Print(text.Red.Of("Nothing listens: " + list.Trouble))
	case list.Address != "":
		out.Print(text.Plain.Of("The engine takes remote calls at " + list.Address + "."))
	default:
		out.Print(text.Plain.Of("Remote access is off. Turn it on with: sluice remote grant NAME"))
	}
	for _, note := range list.Notes {
		out.Print(text.Yellow.Of(note))
	}
}

// Revoked confirms a revocation.
func Revoked(out *text.Printer, reply *pb.RevokeGrantResponse) {
	line := text.Plain.Of("Revoked " + reply.Grant.Name + ".")
	if reply.Remaining == 0 {
		line = line.Add(text.Plain, " Remote access is off.")
	}
	out.Print(line)
}

func access(g *pb.Grant) string {
	if g.ReadOnly {
		return "read-only"
	}
	return "full"
}

func secretKind(g *pb.Grant) string {
	if g.Token {
		return "token"
	}
	return "certificate"
}
