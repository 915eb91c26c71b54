// Package wire is what the stand-in's commands and its server say to each other, in gob.
package wire

// Socket is the name of the server's socket, which lies beside the commands.
const Socket = "socket"

// A Request is a command line, which the server carries out.
type Request struct {
	Name, Dir string
	Args, Env []string
	PID       int
}

// A Reply ends the command, unless it asks for the standard input.
type Reply struct {
	Stdout, Stderr []byte
	Code           int
	// Pending asks for a []byte, which is the standard input if that is wanted.
	Pending, WantsInput bool
}
