package launch_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sluice/internal/processing/launch"
	"sluice/internal/workflow"
)

func TestShellsAndImages(t *testing.T) {
	dir := t.TempDir()
	// It says how it was called, then runs what follows the image.
	standIn := "#!/bin/bash\nwhile [[ $1 == exec || $1 == --* ]]; do printf '%s ' \"$1\"; shift; done; echo \"${1#$PWD}\"; shift; exec \"$@\"\n"
	if err := os.WriteFile(filepath.Join(dir, "apptainer"), []byte(standIn), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		template     workflow.Template
		command, out string
		code         int
	}{
		"bash by name is strict": {workflow.Template{Shell: []string{"bash"}}, "false | true; echo went on", "", 1},
		"sh stops at an error":   {workflow.Template{Shell: []string{"sh"}}, "echo $#; false; echo went on", "0\n", 1},
		"flags undo that":        {workflow.Template{Shell: []string{"bash", "--noprofile", "+e"}}, "false; echo went on", "went on\n", 0},
		"others get a file":      {workflow.Template{Shell: []string{"awk", "-f"}}, `BEGIN { print "it's $1"; exit 3 }`, "it's $1\n", 3},
		"an image's path":        {workflow.Template{Image: "a $(b).sif"}, "echo in; false | true", "exec /a $(b).sif\nin\n", 1},
		"a URI, with GPUs":       {workflow.Template{Image: "docker://x", Resources: workflow.Resources{GPUs: 1}}, "true", "exec --nv docker://x\n", 0},
	} {
		spec := &workflow.Spec{Workflow: &workflow.Workflow{
			Jobs: []workflow.Job{{}}, Scopes: []workflow.Scope{{}}, Commands: []string{c.command}, Templates: []workflow.Template{c.template},
		}}
		task := launch.Task(&workflow.Run{Dir: dir}, spec, workflow.AttemptKey{}, c.template.Resources)
		cmd := exec.Command(task.Argv[0], task.Argv[1:]...)
		cmd.Dir = task.Dir
		cmd.Env = append(cmd.Environ(), "PATH="+dir+":"+os.Getenv("PATH"))
		if out, _ := cmd.CombinedOutput(); string(out) != c.out || cmd.ProcessState.ExitCode() != c.code {
			t.Errorf("%s: got %q and exit code %d", name, out, cmd.ProcessState.ExitCode())
		}
	}
}
