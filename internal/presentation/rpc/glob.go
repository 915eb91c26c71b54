package rpc

import (
	"context"
	"fmt"
	"path/filepath"
	"unicode/utf8"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/reader"
)

func (s *service) MatchGlob(_ context.Context, in *pb.MatchGlobRequest) (*pb.Glob, error) {
	if !filepath.IsAbs(in.Directory) {
		return nil, invalid(fmt.Sprintf("the directory %q is not an absolute path", in.Directory))
	}
	matches, err := reader.GlobIn(in.Directory, in.Pattern)
	if err != nil {
		return nil, invalid("on the engine's host: " + err.Error())
	}
	for _, path := range matches {
		if !utf8.ValidString(path) {
			return nil, invalid(fmt.Sprintf("the path %+q is not valid UTF-8", path))
		}
	}
	return &pb.Glob{Pattern: in.Pattern, Matches: matches}, nil
}
