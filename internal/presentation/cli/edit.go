package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/reader"
	"sluice/internal/workflow"
)

// loadEdit reads a run's workflow anew, from file or else from the run's own. It
// stands in the run's directory to do so, because the paths that come out reach jobs.
func (p *program) loadEdit(run *pb.Run, file string, values params) (*pb.SubmitRequest, error) {
	path := run.File
	if file != "" {
		var err error
		if path, err = pathFromRun(run, file); err != nil {
			return nil, err
		}
	}
	if here, err := os.Getwd(); err == nil {
		defer func() { _ = os.Chdir(here) }()
	}
	if err := os.Chdir(run.Directory); err != nil {
		return nil, badInput(fmt.Sprintf("the run's directory cannot be entered: %v", err), "")
	}
	var bundle *reader.Bundle
	all, err := reader.Reread(run.Params, values, func(params map[string]string) (err error) {
		_, bundle, err = reader.Load(path, params)
		return err
	})
	p.showPrinted(bundle)
	if err != nil {
		return nil, err
	}
	return newRequest(bundle, all, run.Site)
}

// pathFromRun spells the user's file as seen from the run's directory. A file beside
// the run's own gets the same folder, letter for letter, so that globs match as before.
func pathFromRun(run *pb.Run, file string) (string, error) {
	folder, base := filepath.Split(file)
	ownFolder, _ := filepath.Split(run.File)
	if sameFile(folder+".", inRun(run, ownFolder+".")) {
		return ownFolder + base, nil
	}
	if _, err := os.Stat(file); err != nil {
		return "", badInput(fmt.Sprintf("cannot read %s: %v", file, errors.Unwrap(err)), "")
	}
	if filepath.IsAbs(file) {
		return file, nil
	}
	here, err := os.Getwd()
	if err == nil && sameFile(here, run.Directory) {
		return file, nil
	}
	if err == nil {
		folder, err = filepath.EvalSymlinks(here + "/" + folder)
	}
	return filepath.Join(folder, base), err
}

// inRun makes a path from the run's directory absolute. It is not cleaned, which
// would misread ".." after a link.
func inRun(run *pb.Run, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return run.Directory + "/" + path
}

// pathFromHere spells a path from the run's directory so that the user can open it.
func pathFromHere(run *pb.Run, path string) string {
	if sameFile(".", run.Directory) {
		return path
	}
	return inRun(run, path)
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// locateProblems lets an editor jump to a workflow's problems from where the user is.
func locateProblems(run *pb.Run, err error) error {
	problems, _ := errors.AsType[workflow.Problems](err)
	for i, problem := range problems {
		if problem.At.File != "" {
			problems[i].At.File = pathFromHere(run, problem.At.File)
		}
	}
	return err
}

func editedSinceRead(run *pb.Run) bool {
	info, err := os.Stat(inRun(run, run.File))
	return err == nil && info.ModTime().After(run.ReadAt.AsTime())
}
