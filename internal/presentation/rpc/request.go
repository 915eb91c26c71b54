package rpc

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"unicode"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/presentation/contained"
	"sluice/internal/presentation/reader"
	"sluice/internal/workflow"
)

const (
	maxPriority = 1_000_000
	maxName     = 255
	maxReplay   = 1_000_000
)

var packings = map[pb.Pack]workflow.Packing{
	pb.Pack_PACK_UNSPECIFIED: workflow.PackAuto, pb.Pack_PACK_AUTO: workflow.PackAuto,
	pb.Pack_PACK_ALWAYS: workflow.PackAlways, pb.Pack_PACK_NEVER: workflow.PackNever,
}

// readRequest checks a submission and reads its workflow.
func readRequest(ctx context.Context, in *pb.SubmitRequest) (engine.Request, error) {
	if cause := mistakeIn(in); cause != "" {
		return engine.Request{}, invalid(cause)
	}
	env, err := readEnvironment(in.Environment)
	if err != nil {
		return engine.Request{}, err
	}
	bundle := bundleOf(in.Document, in.Files, in.Globs)
	w, err := contained.Read(ctx, bundle, in.Params)
	if err != nil {
		return engine.Request{}, err
	}
	w.Name = cmp.Or(in.Name, w.Name)
	request := engine.Request{
		ID: in.RequestId, Workflow: w, File: bundle.Path, Params: in.Params, Who: callerOf(ctx).Name,
		Dir: in.Directory, Site: in.Site, Cores: int(in.Cores), Replay: in.Replay, Pack: packings[in.Pack],
		Context: workflow.Context{Env: env, Umask: 0o077, StackLimit: in.StackLimit},
	}
	if request.Overrides.Priority = in.Priority; in.MaxJobs > 0 {
		request.Overrides.MaxJobs = optional(&in.MaxJobs)
	}
	if in.Umask != nil {
		request.Context.Umask = *in.Umask & 0o777
	}
	return request, nil
}

func bundleOf(document *pb.File, files []*pb.File, globs []*pb.Glob) *reader.Bundle {
	bundle := &reader.Bundle{Path: cmp.Or(document.Path, "workflow.xml"), Files: map[string][]byte{}, Globs: map[string][]string{}}
	for _, file := range files {
		bundle.Files[file.Path] = file.Content
	}
	bundle.Files[bundle.Path] = document.Content
	for _, glob := range globs {
		bundle.Globs[glob.Pattern] = glob.Matches
	}
	return bundle
}

func mistakeInPriority(priority int32) string {
	if priority < -maxPriority || priority > maxPriority {
		return fmt.Sprintf("the priority must be within ±%d", maxPriority)
	}
	return ""
}

func readEnvironment(entries [][]byte) (env workflow.Environment, err error) {
	for _, entry := range entries {
		if bytes.IndexByte(entry, 0) >= 0 {
			return nil, invalid("the environment cannot hold a NUL byte")
		}
		env = append(env, string(entry))
	}
	return env, nil
}

func mistakeIn(in *pb.SubmitRequest) string {
	switch replay := in.GetReplay(); {
	case in.Document == nil:
		return "the request has no document"
	case in.MaxJobs < 0 || in.Cores < 0:
		return "max_jobs and cores cannot be negative"
	case math.IsNaN(replay) || replay < 0 || replay > maxReplay:
		return fmt.Sprintf("the replay scale must be between 0 and %d", maxReplay)
	case len(in.Name) > maxName || strings.ContainsFunc(in.Name, unicode.IsControl):
		return fmt.Sprintf("a run's name has at most %d bytes, and no control characters", maxName)
	}
	return mistakeInPriority(in.GetPriority())
}
