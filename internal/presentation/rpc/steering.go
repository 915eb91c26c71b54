package rpc

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/presentation/contained"
	"sluice/internal/presentation/reader"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

type steeringRequest interface {
	GetRun() string
	GetRequestId() string
}

// steer checks what all orders have in common, and gives one.
func steer(ctx context.Context, in steeringRequest, patterns []string, mistake string, give func(engine.Target) (engine.Change, error)) (*pb.Change, error) {
	if len(in.GetRequestId()) > maxName {
		mistake = fmt.Sprintf("a request_id has at most %d bytes", maxName)
	}
	if mistake != "" {
		return nil, invalid(mistake)
	}
	change, err := give(engine.Target{Run: in.GetRun(), Patterns: patterns, Who: callerOf(ctx).Name, RequestID: in.GetRequestId()})
	return &pb.Change{Run: runMessage(change.Run), Jobs: int32(change.Jobs), JobIds: change.First, Changed: change.Changed, Notes: change.Notes}, err
}

func (s *service) order(ctx context.Context, order core.Order) func(engine.Target) (engine.Change, error) {
	return func(target engine.Target) (engine.Change, error) { return s.engine.Steer(ctx, target, order) }
}

func (s *service) Pause(ctx context.Context, in *pb.PauseRequest) (*pb.Change, error) {
	return steer(ctx, in, in.Patterns, "", s.order(ctx, core.Pause{Now: in.Now}))
}

func (s *service) Resume(ctx context.Context, in *pb.ResumeRequest) (*pb.Change, error) {
	return steer(ctx, in, in.Patterns, "", s.order(ctx, core.Resume{}))
}

func (s *service) Cancel(ctx context.Context, in *pb.CancelRequest) (*pb.Change, error) {
	return steer(ctx, in, in.Patterns, "", s.order(ctx, core.Cancel{}))
}

func (s *service) Skip(ctx context.Context, in *pb.SkipRequest) (*pb.Change, error) {
	return steer(ctx, in, in.Patterns, "", s.order(ctx, core.Skip{}))
}

func (s *service) Prioritize(ctx context.Context, in *pb.PrioritizeRequest) (*pb.Change, error) {
	return steer(ctx, in, in.Patterns, mistakeInPriority(in.Priority), s.order(ctx, core.Prioritise{To: in.Priority}))
}

func (s *service) Limit(ctx context.Context, in *pb.LimitRequest) (*pb.Change, error) {
	mistake := ""
	switch {
	case in.GetMaxJobs() < 0 || in.GetSiteMaxJobs() < 0 || in.Cores != nil && *in.Cores < 1:
		mistake = "a limit on jobs cannot be negative, and the local site needs at least one core"
	case in.MaxJobs == nil && (in.Group != "" || in.SiteMaxJobs == nil && in.Cores == nil):
		mistake = "the request gives no limit"
	}
	limit := core.Limit{MaxJobs: optional(in.MaxJobs), Group: in.Group, SiteMaxJobs: optional(in.SiteMaxJobs), Cores: int(in.GetCores())}
	return steer(ctx, in, nil, mistake, s.order(ctx, limit))
}

func optional(n *int32) *int {
	if n == nil {
		return nil
	}
	return new(int(*n))
}

func (s *service) Move(ctx context.Context, in *pb.MoveRequest) (*pb.Change, error) {
	mistake := mistakeInNames(in.Queue)
	if in.Queue == "" {
		mistake = "the request names no queue"
	}
	return steer(ctx, in, in.Patterns, mistake, func(target engine.Target) (engine.Change, error) { return s.engine.Move(ctx, target, in.Queue) })
}

func mistakeInNames(names ...string) string {
	for _, name := range names {
		if len(name) > maxName || strings.HasPrefix(name, "-") || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
			return fmt.Sprintf("%q cannot be the name of a queue or an account", name)
		}
	}
	return ""
}

func (s *service) Rerun(ctx context.Context, in *pb.RerunRequest) (*pb.Change, error) {
	r, mistake := in.Resources, mistakeInNames(in.Queue, in.Account)
	edit := engine.Edit{Set: slices.Sorted(maps.Keys(in.Params)), Queue: in.Queue, Account: in.Account, Resources: workflow.Resources{
		Nodes: int(r.GetNodes()), Cores: int(r.GetCores()), GPUs: int(r.GetGpus()),
		Memory: workflow.Size(r.GetMemoryBytes()), Walltime: r.GetWalltime().AsDuration(),
	}}
	switch want := edit.Resources; {
	case min(want.Nodes, want.Cores, want.GPUs) < 0 || want.Memory < 0 || want.Walltime < 0:
		mistake = "resources cannot be negative"
	case want.Memory > workflow.MaxSize || want.Walltime > workflow.MaxDuration:
		mistake = "the memory or the walltime is beyond any machine"
	case in.Document != nil:
		bundle := bundleOf(in.Document, in.Files, in.Globs)
		edit.File, edit.Read = bundle.Path, reread(ctx, bundle, in.Params)
	case len(in.Params) > 0:
		mistake = "params need a document to be read with"
	}
	return steer(ctx, in, in.Patterns, mistake, func(target engine.Target) (engine.Change, error) { return s.engine.Rerun(ctx, target, edit) })
}

func reread(ctx context.Context, bundle *reader.Bundle, given map[string]string) func(map[string]string) (*workflow.Workflow, map[string]string, error) {
	return func(had map[string]string) (w *workflow.Workflow, params map[string]string, err error) {
		params, err = reader.Reread(had, given, func(params map[string]string) (err error) {
			w, err = contained.Read(ctx, bundle, params)
			return err
		})
		return w, params, err
	}
}

func (s *service) ListEvents(ctx context.Context, in *pb.ListEventsRequest) (*pb.ListEventsResponse, error) {
	start, size, err := paging(in.PageToken, in.PageSize)
	if err != nil {
		return nil, err
	}
	page, err := s.engine.Events(ctx, in.Run, start, size)
	return &pb.ListEventsResponse{Events: messages(page.Items, eventMessage), NextPageToken: pageToken(page.Next)}, err
}

func eventMessage(e workflow.Event) *pb.Event {
	return &pb.Event{
		Number: e.Number, At: timestamp(e.At), Run: string(e.Run), Kind: pb.EventKind(e.Kind),
		Who: valid(e.Who), Patterns: e.Patterns, Detail: valid(e.Detail), Jobs: int32(e.Jobs),
	}
}
