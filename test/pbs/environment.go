package pbs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (j *job) nodeFile() (lines string) {
	for _, n := range j.hosts {
		lines += strings.Repeat(n.name+"\n", j.ranks)
	}
	return lines
}

// environment has nothing of the submitter's but what qsub sent.
func (s *Server) environment(j *job, rank int) []string {
	env := slices.Concat([]string{
		"HOME=" + s.Home(), "USER=" + s.user, "LOGNAME=" + s.user, "SHELL=/bin/bash", "PATH=/usr/local/bin:/usr/bin:/bin:" + s.Bin(),
	}, j.variables, []string{
		"PBS_ENVIRONMENT=PBS_BATCH", "PBS_JOBID=" + j.id, "PBS_JOBNAME=" + j.name, "PBS_QUEUE=" + j.queue, "PBS_NODEFILE=" + s.spool(j.id),
		fmt.Sprint("PBS_NODENUM=", rank/j.ranks), fmt.Sprint("PBS_TASKNUM=", len(j.sessions)+1),
	}, dialect(s,
		[]string{fmt.Sprint("NCPUS=", j.cores), fmt.Sprint("OMP_NUM_THREADS=", j.cores), "PBS_JOBDIR=" + s.Home(), "TMPDIR=" + s.spool("")},
		[]string{fmt.Sprint("PBS_NUM_NODES=", j.chunks), fmt.Sprint("PBS_NUM_PPN=", j.ranks), fmt.Sprint("PBS_NP=", j.chunks*j.ranks), fmt.Sprint("PBS_VNODENUM=", rank)},
	))
	if j.array == nil {
		return env
	}
	return append(env, dialect(s, []string{"PBS_ARRAY_ID=" + j.array.id, fmt.Sprint("PBS_ARRAY_INDEX=", j.index)}, []string{fmt.Sprint("PBS_ARRAYID=", j.index)})...)
}

// outputPath is where a stream, o or e, goes in the end.
func (s *Server) outputPath(j *job, stream string) string {
	path := map[string]string{"o": j.stdout, "e": j.stderr}[stream]
	if strings.Contains(j.keep, stream) && !strings.Contains(j.keep, "d") {
		path = s.Home() + "/*"
	}
	if dir, unnamed := strings.CutSuffix(path, "/*"); unnamed {
		path = filepath.Join(dir, fmt.Sprint(cmp.Or(j.array, j).name, ".", stream, j.number))
		if j.indices != "" && !s.Torque {
			path += ".^array_index^"
		}
	} else if strings.HasSuffix(path, "/") {
		path += j.id + map[string]string{"o": ".OU", "e": ".ER"}[stream]
	}
	if j.array == nil {
		return path
	}
	return dialect(s, strings.ReplaceAll(path, "^array_index^", fmt.Sprint(j.index)), fmt.Sprint(path, "-", j.index))
}

// livePath is where a stream goes while the job runs.
func (s *Server) livePath(j *job, stream string) string {
	if len(j.join) == 2 {
		stream = j.join[:1]
	}
	if strings.Contains(j.keep, stream) {
		return s.outputPath(j, stream)
	}
	return s.spool(j.id + "." + stream)
}

func (s *Server) openOutput(j *job) (stdout, stderr *os.File, err error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if stdout, err = os.OpenFile(s.livePath(j, "o"), flags, 0o600); err != nil {
		return nil, nil, err
	}
	if stderr, err = os.OpenFile(s.livePath(j, "e"), flags, 0o600); err != nil {
		stdout.Close()
	}
	return stdout, stderr, err
}

// deliverOutput drops what it cannot deliver, and what a user could not write to /dev.
func (s *Server) deliverOutput(j *job) {
	for _, stream := range []string{"o", "e"} {
		spooled, path := s.spool(j.id+"."+stream), s.outputPath(j, stream)
		if content, err := os.ReadFile(spooled); err == nil && !strings.HasPrefix(path, "/dev/") {
			_ = os.WriteFile(path, content, 0o600)
		}
		_ = os.Remove(spooled)
	}
}
