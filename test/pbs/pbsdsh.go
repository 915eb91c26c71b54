package pbs

import (
	"fmt"
	"os/exec"
	"strconv"
)

// pbsdsh starts a task for each line of the node file. Tasks get the job's environment
// and output, not the caller's, and their failure is not that of pbsdsh.
func (c *call) pbsdsh() {
	o, argv, ok := c.options("n:", "n:u")
	if !ok {
		return
	}
	id, _ := c.getenv("PBS_JOBID")
	j := c.byID[id]
	if _, inside := c.getenv("PBS_ENVIRONMENT"); !inside || j == nil || j.phase != running || len(argv) == 0 {
		c.fail(1, "not executing under PBS")
		return
	}
	only, _ := strconv.Atoi(o.last('n'))
	var tasks []*exec.Cmd
	for rank := range j.chunks * j.ranks {
		if o.has('n') && rank != only%(j.chunks*j.ranks) || o.has('u') && rank%j.ranks != 0 {
			continue
		}
		task := exec.Command(argv[0], argv[1:]...)
		if err := c.spawn(j, task, rank); err != nil {
			fmt.Fprintln(&c.stderr, "error on spawn:", err)
			continue
		}
		tasks = append(tasks, task)
	}
	c.mu.Unlock()
	defer c.mu.Lock()
	for i, task := range tasks {
		if status := exitStatus(task); status != 0 {
			fmt.Fprintf(&c.stdout, "pbsdsh: task 0x%08X exit status %d\n", i, status)
		}
	}
}
