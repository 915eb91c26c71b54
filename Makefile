VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
TESTFLAGS ?=
BENCHFLAGS ?=

.PHONY: build demo test lint bench generate clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/sluice ./cmd/sluice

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
	rm -rf bin demo
