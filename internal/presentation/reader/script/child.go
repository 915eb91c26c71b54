package script

import (
	"encoding/gob"
	"errors"
	"os"
	"syscall"
)

const (
	progressDescriptor = 3
	maxPrinted         = 1 << 20
)

// Serve is the child's main function.
func Serve() error {
	if err := syscall.Ftruncate(progressDescriptor, int64(len(progress{}))); err != nil {
		return err
	}
	shared, err := syscall.Mmap(progressDescriptor, 0, len(progress{}), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return err
	}
	p := &parent{encoder: gob.NewEncoder(os.Stdout), decoder: gob.NewDecoder(os.Stdin)}
	var first start
	if err := p.decoder.Decode(&first); err != nil {
		return err
	}
	s := newSession(first, p, p.print, (*progress)(shared))
	s.progress.paceCollector()
	end := message{Kind: ends}
	end.Root, end.Problems = s.run()
	return p.encoder.Encode(end)
}

// A parent is the child's only way to the outside.
type parent struct {
	encoder *gob.Encoder
	decoder *gob.Decoder
	printed int
}

func (p *parent) ask(kind messageKind, text string) (r reply, err error) {
	if err = p.encoder.Encode(message{Kind: kind, Text: text}); err == nil {
		err = p.decoder.Decode(&r)
	}
	if r.Failure != "" {
		err = errors.New(r.Failure)
	}
	return r, err
}

func (p *parent) Read(path string) ([]byte, error) {
	r, err := p.ask(wantsFile, path)
	return r.Data, err
}

func (p *parent) Glob(pattern string) ([]string, error) {
	r, err := p.ask(wantsMatches, pattern)
	return r.Matches, err
}

func (p *parent) print(text string) {
	room := maxPrinted - p.printed
	if room < 0 {
		return
	}
	if p.printed += len(text) + 1; p.printed > maxPrinted {
		text = text[:room] + "\n(the rest of what the script prints is left out)"
	}
	_ = p.encoder.Encode(message{Kind: prints, Text: text + "\n"}) // without a parent, this process is killed
}
