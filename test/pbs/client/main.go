// Client is every command of the PBS stand-in. It hands its command line to the server.
package main

import (
	"encoding/gob"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"

	"sluice/test/pbs/wire"
)

func check[T any](value T, err error) T {
	if err != nil {
		log.Fatal("the PBS stand-in: ", err)
	}
	return value
}

func main() {
	dir, name := filepath.Split(check(os.Executable()))
	conn := check(net.Dial("unix", dir+wire.Socket))
	to, from := gob.NewEncoder(conn), gob.NewDecoder(conn)
	workdir, _ := os.Getwd()
	check(0, to.Encode(wire.Request{Name: name, Dir: workdir, Args: os.Args[1:], Env: os.Environ(), PID: os.Getpid()}))
	for {
		var reply wire.Reply
		check(0, from.Decode(&reply))
		if !reply.Pending {
			check(os.Stdout.Write(reply.Stdout))
			check(os.Stderr.Write(reply.Stderr))
			os.Exit(reply.Code)
		}
		var input []byte
		if reply.WantsInput {
			input = check(io.ReadAll(os.Stdin))
		}
		check(0, to.Encode(input))
	}
}
