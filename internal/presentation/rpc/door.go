package rpc

import (
	"context"
	"net"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "sluice/api/sluice/v1"
)

// A Door is one way in to the engine.
type Door struct {
	Listener net.Listener
	Options  []grpc.ServerOption
	// Identify says who makes a call, or refuses it with a gRPC status.
	Identify func(context.Context) (Caller, error)
}

// A Caller is who makes a call.
type Caller struct {
	Name string // for the history
	Role Role
}

// Always identifies the only caller whom a door's listener lets in.
func (c Caller) Always(context.Context) (Caller, error) { return c, nil }

// A Role says which calls are allowed.
type Role uint8

// The roles. Each is one bit, so that a call can name several.
const (
	// Owner is the engine's own user, on its host or on one that shares its home.
	Owner Role = 1 << iota
	// FullAccess and ReadOnly are those whom the owner has given credentials.
	FullAccess
	ReadOnly
	// Administrator is the system service.
	Administrator

	writers  = Owner | FullAccess
	readers  = writers | ReadOnly
	everyone = readers | Administrator
)

// allowed has the roles for each call. One that is missing is the owner's alone.
var allowed = map[string]Role{
	pb.Sluice_GetEngine_FullMethodName: everyone,
	pb.Sluice_ListRuns_FullMethodName:  everyone,
	pb.Sluice_GetRun_FullMethodName:    everyone,

	pb.Sluice_GetJob_FullMethodName:     readers,
	pb.Sluice_ListJobs_FullMethodName:   readers,
	pb.Sluice_Watch_FullMethodName:      readers,
	pb.Sluice_Logs_FullMethodName:       readers,
	pb.Sluice_Why_FullMethodName:        readers,
	pb.Sluice_ListEvents_FullMethodName: readers,

	pb.Sluice_Pause_FullMethodName:  writers | Administrator,
	pb.Sluice_Resume_FullMethodName: writers | Administrator,
	pb.Sluice_Cancel_FullMethodName: writers | Administrator,

	pb.Sluice_Submit_FullMethodName:     writers,
	pb.Sluice_DryRun_FullMethodName:     writers,
	pb.Sluice_Skip_FullMethodName:       writers,
	pb.Sluice_Rerun_FullMethodName:      writers,
	pb.Sluice_Prioritize_FullMethodName: writers,
	pb.Sluice_Limit_FullMethodName:      writers,
	pb.Sluice_Move_FullMethodName:       writers,
	pb.Sluice_Doctor_FullMethodName:     writers,
}

func (r Role) mayCall(method string) bool {
	healthOrReflection := strings.HasPrefix(method, "/grpc.")
	return r&(Owner|allowed[method]) != 0 || healthOrReflection
}

type callerKey struct{}

// admit returns the context for a call that is allowed.
func admit(ctx context.Context, identify func(context.Context) (Caller, error), method string) (context.Context, error) {
	caller, err := identify(ctx)
	if err != nil {
		return nil, err
	}
	if !caller.Role.mayCall(method) {
		return nil, status.Errorf(codes.PermissionDenied, "%s may not call %s", caller.Name, path.Base(method))
	}
	return context.WithValue(ctx, callerKey{}, caller), nil
}

func callerOf(ctx context.Context) Caller { return ctx.Value(callerKey{}).(Caller) }
