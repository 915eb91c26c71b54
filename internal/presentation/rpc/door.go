package rpc

import (
	"context"
	"net"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	pb "sluice/api/sluice/v1"
)

// A Door is one way in to the engine.
type Door struct {
	Listener net.Listener
	Options  []grpc.ServerOption
	// Identify says who makes a call, or refuses it with a gRPC status. It holds up
	// the caller's connection, so it must not wait.
	Identify func(context.Context) (Caller, error)
}

// A Caller is who makes a call.
type Caller struct {
	Name string // for the history
	Role Role
	// Life, if set, ends when the caller may no longer call. Its cause says why.
	Life context.Context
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
	pb.Sluice_GetEngine_FullMethodName:  everyone,
	pb.Sluice_GetMetrics_FullMethodName: everyone,
	pb.Sluice_ListRuns_FullMethodName:   everyone,

	pb.Sluice_GetRun_FullMethodName:     readers,
	pb.Sluice_GetJob_FullMethodName:     readers,
	pb.Sluice_ListJobs_FullMethodName:   readers,
	pb.Sluice_Watch_FullMethodName:      readers,
	pb.Sluice_Logs_FullMethodName:       readers,
	pb.Sluice_Why_FullMethodName:        readers,
	pb.Sluice_ListEvents_FullMethodName: readers,

	pb.Sluice_Pause_FullMethodName:  writers | Administrator,
	pb.Sluice_Resume_FullMethodName: writers | Administrator,
	pb.Sluice_Cancel_FullMethodName: writers | Administrator,

	pb.Sluice_Reload_FullMethodName: Administrator,

	pb.Sluice_Submit_FullMethodName:     writers,
	pb.Sluice_DryRun_FullMethodName:     writers,
	pb.Sluice_MatchGlob_FullMethodName:  writers,
	pb.Sluice_Skip_FullMethodName:       writers,
	pb.Sluice_Rerun_FullMethodName:      writers,
	pb.Sluice_Prioritize_FullMethodName: writers,
	pb.Sluice_Limit_FullMethodName:      writers,
	pb.Sluice_Move_FullMethodName:       writers,
	pb.Sluice_Remove_FullMethodName:     writers,
	pb.Sluice_Doctor_FullMethodName:     writers,
}

func (r Role) mayCall(method string) bool {
	healthOrReflection := strings.HasPrefix(method, "/grpc.")
	return r&(Owner|allowed[method]) != 0 || healthOrReflection
}

type callerKey struct{}

// admit returns the context for a call that is allowed. It sees only the headers,
// so that a stranger cannot make the engine take in a message.
func (d Door) admit(ctx context.Context, call *tap.Info) (context.Context, error) {
	caller, err := d.Identify(ctx)
	switch {
	case err != nil:
		return ctx, err
	case !caller.Role.mayCall(call.FullMethodName):
		return ctx, caller.refusal(call.FullMethodName)
	case caller.Life != nil:
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		stop := context.AfterFunc(caller.Life, cancel)
		context.AfterFunc(ctx, func() { stop() })
	}
	return context.WithValue(ctx, callerKey{}, caller), nil
}

func (c Caller) refusal(method string) error {
	reason := "only the engine's owner may, on a host with their home folder"
	if c.Role == ReadOnly && FullAccess.mayCall(method) {
		reason = "these credentials are read-only"
	}
	return status.Errorf(codes.PermissionDenied, "%s may not call %s: %s", c.Name, path.Base(method), reason)
}

// lapsed is the status for a caller who was admitted, and would not be now.
func (c Caller) lapsed() error {
	if c.Life == nil || c.Life.Err() == nil {
		return nil
	}
	return status.Error(codes.Unauthenticated, context.Cause(c.Life).Error())
}

func callerOf(ctx context.Context) Caller { return ctx.Value(callerKey{}).(Caller) }
