VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
# CI passes -race. The cluster tests mostly wait, so many can run at once.
TESTFLAGS ?=
BENCHFLAGS ?=

.PHONY: build demo test lint bench generate clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/sluice ./cmd/sluice

demo: build
	mkdir -p demo
	cd demo && export SLUICE_HOME=$$PWD/engine && trap '../bin/sluice stop >/dev/null 2>&1' EXIT && \
		../bin/sluice run ../examples/words/words.xml --site local && ../bin/sluice logs words report

test:
	@go run ./test/harness/skips
	go test -parallel 32 -timeout 12m $(TESTFLAGS) ./...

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
