package client

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "sluice/api/sluice/v1"
	"sluice/internal/workflow"
)

var (
	// ErrUnreachable means that no engine could be reached or started.
	ErrUnreachable = errors.New("cannot reach the engine")
	// ErrNoEngine is what a passive client gives while no engine is running.
	ErrNoEngine = errors.New("no engine is running")
)

// An awayError is the ErrUnreachable of an engine that cannot be started from here, and may come back.
type awayError struct {
	cause    error
	answered bool // over this route, a moment ago
}

func (e awayError) Error() string   { return fmt.Sprintf("%v: %v", ErrUnreachable, e.cause) }
func (e awayError) Unwrap() []error { return []error{ErrUnreachable, e.cause} }

// A refusedError is the ErrUnreachable of an engine or service that has given its own reason.
type refusedError string

func (e refusedError) Error() string { return string(e) }
func (refusedError) Unwrap() error   { return ErrUnreachable }

// fromStatus words the engine's refusal for the user. One that is the user's to
// put right, such as a bad workflow or an unknown run, becomes workflow.Problems.
func fromStatus(err error) error {
	refusal, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	for _, detail := range refusal.Details() {
		if _, ok := detail.(*pb.NoEngine); ok && refusal.Code() == codes.PermissionDenied {
			return refusedError(refusal.Message())
		} else if ok {
			return fmt.Errorf("%w: %s", ErrUnreachable, refusal.Message())
		}
	}
	switch refusal.Code() {
	case codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition, codes.OutOfRange, codes.PermissionDenied:
		return problemsOf(refusal)
	case codes.Unauthenticated:
		return refusedError(refusal.Message())
	case codes.Unimplemented:
		return errors.New("the running engine is too old for this command; `sluice stop` on its host makes way for a new one, and leaves jobs running")
	default:
		return errors.New(refusal.Message())
	}
}

func problemsOf(refusal *status.Status) workflow.Problems {
	var problems workflow.Problems
	for _, detail := range refusal.Details() {
		listed, _ := detail.(*pb.Problems)
		for _, p := range listed.GetProblems() {
			at := workflow.Position{File: p.File, Line: int(p.Line)}
			problems = append(problems, workflow.Problem{At: at, Cause: p.Cause, Fix: p.Fix})
		}
	}
	if problems == nil {
		return workflow.Problems{{Cause: refusal.Message()}}
	}
	return problems
}
