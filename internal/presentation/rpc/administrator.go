package rpc

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"
)

const administratorKey = "sluice-administrator-bin"

// OnBehalfOf has the supervisor's calls name the administrator who asked for them.
func OnBehalfOf(ctx context.Context, name string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, administratorKey, name)
}

// AdministratorOn identifies the callers of a door that only the supervisor can reach.
func AdministratorOn(host string) func(context.Context) (Caller, error) {
	return func(ctx context.Context) (Caller, error) {
		name := strings.Join(metadata.ValueFromIncomingContext(ctx, administratorKey), "")
		return Caller{Name: "administrator " + name + "@" + host, Role: Administrator}, nil
	}
}
