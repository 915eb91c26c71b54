package reader

import (
	"errors"
	"maps"

	"sluice/internal/workflow"
)

// Reread has read take an edited document, with the given values over those that its
// run had. Of these it drops any whose parameter is gone, and it returns what was used.
func Reread(had, given map[string]string, read func(params map[string]string) error) (map[string]string, error) {
	params := map[string]string{}
	maps.Copy(params, had)
	maps.Copy(params, given)
	all, err := len(params), read(params)
	problems, _ := errors.AsType[workflow.Problems](err)
	for _, problem := range problems {
		if _, isGiven := given[problem.UnknownParam]; !isGiven {
			delete(params, problem.UnknownParam)
		}
	}
	if len(params) < all {
		err = read(params)
	}
	return params, err
}
