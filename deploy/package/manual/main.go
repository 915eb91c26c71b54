// Manual writes a man page for each of sluice's commands into a folder.
package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"sluice/internal/presentation/cli"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: manual FOLDER VERSION")
	}
	if err := writeAll(os.Args[1], cli.Commands(cli.App{Version: os.Args[2]})); err != nil {
		log.Fatal(err)
	}
}

func writeAll(folder string, command *cobra.Command) error {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	writePage(packer, command)
	err := cmp.Or(packer.Close(), os.WriteFile(filepath.Join(folder, pageName(command)+".1.gz"), packed.Bytes(), 0o644))
	for _, child := range children(command) {
		err = cmp.Or(err, writeAll(folder, child))
	}
	return err
}
