package worker

import (
	"strings"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/workflow"
)

// longestWait bounds how stale the engine's choice of a task can be when it starts.
const longestWait = 250 * time.Millisecond

// A waitingTask has been claimed, and waits in line for room.
type waitingTask struct {
	*pb.Task
	since time.Time
}

// claim puts tasks on disk, with one sync for all, and then in line. The engine
// never sends one that is held, since it has been told of each.
func (w *worker) claim(tasks []*pb.Task) error {
	if len(tasks) == 0 {
		return nil
	}
	now := time.Now()
	for _, task := range tasks {
		job := workflow.Environment(each(task.Variables, toString)).Get("SLUICE_JOB")
		_ = w.journal.put(&pb.JournalEntry{Report: &pb.Report{Key: task.Key}, Job: strings.ToValidUTF8(job, "?")}) // sync tells
		w.line = append(w.line, waitingTask{task, now})
	}
	err := w.journal.sync()
	if err != nil || w.leaving {
		w.giveBack()
	}
	return err
}

// next admits the first in line if it fits. The caller holds mu.
func (w *worker) next() (p *process) {
	for ; p == nil && len(w.line) > 0 && w.fits(w.line[0].Task); w.line = w.line[1:] {
		p = w.admit(w.line[0].Task)
	}
	return p
}

// advance starts what fits, and sends the news once half the line has gone. The
// caller holds mu.
func (w *worker) advance() {
	for p := w.next(); p != nil; p = w.next() {
		go w.supervise(p)
	}
	if len(w.line) > 0 {
		w.expiry.Reset(time.Until(w.line[0].since.Add(longestWait)))
	}
	if news := len(w.news.Reports) + len(w.news.Returned); news > 0 && news >= len(w.line) || w.news.Leaving {
		if w.stream != nil {
			_ = w.stream.Send(w.news) // else the next engine hears it from the journal
		}
		w.news = new(pb.Reports)
	}
	if w.leaving && len(w.running) == 0 && w.stream != nil {
		_ = w.stream.CloseSend()
	}
}

func (w *worker) fits(task *pb.Task) bool {
	needs, capacity := task.Needs, task.Capacity
	cores, gpus, memory := needs.Cores, needs.Gpus, needs.MemoryBytes
	for _, p := range w.running {
		cores, gpus, memory = cores+p.task.Needs.Cores, gpus+p.task.Needs.Gpus, memory+p.task.Needs.MemoryBytes
	}
	return cores <= capacity.Cores && (needs.Gpus == 0 || gpus <= capacity.Gpus) && (needs.MemoryBytes == 0 || memory <= capacity.MemoryBytes)
}

// giveBack empties the whole line, so that the engine can put it in order again.
func (w *worker) giveBack() {
	for _, task := range w.line {
		delete(w.journal.held, keyFromWire(task.Key))
		w.news.Returned = append(w.news.Returned, task.Key)
	}
	w.line = nil
}

func (w *worker) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.line) > 0 && time.Since(w.line[0].since) >= longestWait {
		w.giveBack()
	}
	w.advance()
}
