VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
TESTFLAGS ?=
BENCHFLAGS ?=

export PREFIX ?= /usr/local
export MAINTAINER ?= Sluice
ARCHES ?= amd64 arm64
FORMATS ?= deb rpm

GO_BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: build install uninstall dist demo test lint bench generate clean

build:
	$(GO_BUILD) -o bin/sluice ./cmd/sluice
	rm -rf bin/man bin/completions
	mkdir bin/man bin/completions
	CGO_ENABLED=0 go run -trimpath ./deploy/package/manual bin/man '$(VERSION)'
	for shell in bash zsh fish; do bin/sluice completion $$shell >bin/completions/$$shell || exit; done

# This builds only what is out of date, so that "sudo make install" needs no Go.
bin/completions/fish: go.mod $(shell find api cmd internal deploy/package/manual -type f)
	$(MAKE) build

install uninstall: bin/completions/fish
	@deploy/package/install.sh $@

dist: export PACKAGE_VERSION = $(shell deploy/package/version.sh '$(VERSION)' "$$(git rev-list --count HEAD 2>/dev/null || echo 0)")
dist: build
	rm -rf dist
	for arch in $(ARCHES); do \
		binary=dist/sluice_$${PACKAGE_VERSION}_linux_$$arch; \
		GOOS=linux GOARCH=$$arch $(GO_BUILD) -o $$binary ./cmd/sluice && deploy/package/dist.sh $$binary $$arch $(FORMATS) || exit; \
	done
	cd dist && sha256sum sluice* >SHA256SUMS

demo: build
	mkdir -p demo
	cd demo && export SLUICE_HOME=$$PWD/engine && trap '../bin/sluice stop >/dev/null 2>&1' EXIT && \
		../bin/sluice run ../examples/primes.xml --site local && ../bin/sluice logs primes total

# The system tests mostly wait, so many run at once. Go's cache does not see the
# binary that they build, so it is off.
test:
	go test -count=1 -parallel 32 -timeout 12m $(TESTFLAGS) ./...
	@PATH=$$PATH:/usr/sbin command -v slurmctld >/dev/null || \
		echo "The cluster tests were skipped: Slurm is not installed. See docs/development.md."

lint:
	go vet ./...
	golangci-lint run

bench: build
	go run ./bench -sluice bin/sluice $(BENCHFLAGS)

# Needs protoc, protoc-gen-go and protoc-gen-go-grpc.
generate:
	protoc -I api --go_out=api --go_opt=paths=source_relative \
		--go-grpc_out=api --go-grpc_opt=paths=source_relative api/sluice/v1/*.proto

clean:
	rm -rf bin demo dist
