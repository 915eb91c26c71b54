package workflow

import "time"

// An Instant is a time in nanoseconds since 1970, or zero for never. A million
// jobs keep several each, so it is a third the size of a time.Time.
type Instant int64

// At converts t.
func At(t time.Time) Instant { return Instant(t.UnixNano()) }

// Time converts i.
func (i Instant) Time() time.Time { return time.Unix(0, int64(i)) }

// Add returns i + d.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns i - earlier.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// A RunID names a run. It is random, so that two engines can share a directory.
type RunID string

// A RunState is how far a run has come.
type RunState uint8

// The states of a run.
const (
	RunRunning RunState = iota
	RunSucceeded
	RunFailed
	RunCancelled
	// These two are how a running run may be shown. They are never stored.
	RunPaused
	RunStalled
)

func (s RunState) String() string {
	return [...]string{"running", "succeeded", "failed", "cancelled", "paused", "stalled"}[s]
}

// Ended reports whether the run is over, unless it is rerun.
func (s RunState) Ended() bool { return s == RunSucceeded || s == RunFailed || s == RunCancelled }

// A Source is where a run's workflow was last read from.
type Source struct {
	File   string            `cbor:"1,keyasint,omitempty"`
	Params map[string]string `cbor:"2,keyasint,omitempty"`
	ReadAt Instant           `cbor:"3,keyasint,omitempty"`
}

// A Run is the summary of one submission of a workflow.
type Run struct {
	ID          RunID    `cbor:"1,keyasint,omitempty"`
	Name        string   `cbor:"2,keyasint,omitempty"`
	Source      Source   `cbor:"3,keyasint,omitzero"`
	Dir         string   `cbor:"4,keyasint,omitempty"`
	Site        string   `cbor:"5,keyasint,omitempty"`
	Priority    int32    `cbor:"6,keyasint,omitempty"`
	RequestID   string   `cbor:"7,keyasint,omitempty"`
	SubmittedAt Instant  `cbor:"8,keyasint,omitempty"`
	EndedAt     Instant  `cbor:"9,keyasint,omitempty"`
	State       RunState `cbor:"10,keyasint,omitempty"`
	Counts      Counts   `cbor:"11,keyasint,omitempty"`
	Cancelled   bool     `cbor:"12,keyasint,omitempty"` // asked for; jobs may still be stopping
	Settled     bool     `cbor:"13,keyasint,omitempty"` // ended, with no verdict still to come
	// Folder holds the run's logs, claims and exit records, where compute nodes see it.
	Folder string `cbor:"14,keyasint,omitempty"`
	// Unpacked, if set, is why pilots cannot be used and every job runs direct.
	Unpacked string `cbor:"15,keyasint,omitempty"`
	// In core-seconds: the time of its ended attempts, and of pilots' cores that
	// stood idle on its account.
	Used float64 `cbor:"16,keyasint,omitempty"`
	Idle float64 `cbor:"17,keyasint,omitempty"`
	// Pilots marks a run of Sluice's own, whose jobs are pilots. Users do not see it.
	Pilots bool `cbor:"18,keyasint,omitempty"`

	Revision  int32     `cbor:"19,keyasint,omitempty"` // of its spec
	Overrides Overrides `cbor:"20,keyasint,omitzero"`
	MaxJobs   int       `cbor:"21,keyasint,omitempty"` // like Priority, with the overrides
	Paused    bool      `cbor:"22,keyasint,omitempty"` // as a whole
	// Held says that it has been paused at some time, so its jobs' holds are Sluice's to lift.
	Held     bool `cbor:"23,keyasint,omitempty"`
	Reranked bool `cbor:"24,keyasint,omitempty"` // on request, at some time
	// Stall, if set, is why it cannot go on.
	Stall   string `cbor:"25,keyasint,omitempty"`
	Failing bool   `cbor:"26,keyasint,omitempty"` // its history has the Failure

	RestoredAt Instant `cbor:"27,keyasint,omitempty"` // from a backup
	// InDoubt says that it may have gone on after its backup, and has not been resumed since.
	InDoubt bool `cbor:"28,keyasint,omitempty"`
	// Host, if set, has Dir on a disk of its own.
	Host string `cbor:"29,keyasint,omitempty"`
	// Lender is the run whose environment a run of pilots has.
	Lender RunID `cbor:"30,keyasint,omitempty"`
}

// A Spec is the part of a run that only a revision replaces.
type Spec struct {
	Workflow *Workflow `cbor:"1,keyasint,omitempty"`
	Site     Site      `cbor:"2,keyasint,omitempty"`
	Context  Context   `cbor:"3,keyasint,omitempty"`
	// Replay, if set, makes each job sleep for its estimate times this.
	Replay *float64 `cbor:"4,keyasint,omitempty"`
	Pack   Packing  `cbor:"5,keyasint,omitempty"`
	// History is from the last run of the same workflow.
	History map[CommandIndex]Runtime `cbor:"6,keyasint,omitempty"`
	// Pool is what a run of pilots serves.
	Pool *PoolKey `cbor:"7,keyasint,omitempty"`
}

// A JobState is how far a job has come.
type JobState uint8

// The states of a job. Their numbers are stored, so a new one goes last.
const (
	Waiting JobState = iota
	Ready
	Queued
	Running
	Succeeded
	Failed
	Cancelled
	Skipped
	// Paused is how a live job may be shown. It is never stored.
	Paused
)

func (s JobState) String() string {
	return [...]string{"waiting", "ready", "queued", "running", "succeeded", "failed", "cancelled", "skipped", "paused"}[s]
}

// Pending reports whether the job has yet to go to a site, or to go again.
func (s JobState) Pending() bool { return s == Waiting || s == Ready }

// Active reports whether a site has the job.
func (s JobState) Active() bool { return s == Queued || s == Running }

// Ended reports whether the job is over.
func (s JobState) Ended() bool {
	return s == Succeeded || s == Failed || s == Cancelled || s == Skipped
}

// Counts holds the number of jobs in each JobState.
type Counts [Paused + 1]int32

// Total counts all jobs.
func (c Counts) Total() int32 { return c[Waiting] + c[Ready] + c[Paused] + c.Active() + c.Ended() }

// Active counts the jobs that a site has.
func (c Counts) Active() int32 { return c[Queued] + c[Running] }

// Ended counts the jobs that are over.
func (c Counts) Ended() int32 { return c[Succeeded] + c[Failed] + c[Cancelled] + c[Skipped] }

// A JobStatus is all that has happened to a job.
type JobStatus struct {
	Attempts []Attempt `cbor:"1,keyasint,omitempty"`
	State    JobState  `cbor:"2,keyasint,omitempty"`
	// StopAs is the end that an active job gets once its attempt has been stopped.
	StopAs JobState `cbor:"3,keyasint,omitempty"`
	// Blame is the job on whose account this one is skipped.
	Blame JobIndex `cbor:"4,keyasint,omitempty"`
	// MayBeQueued marks a job of which a batch system may have a copy that was never
	// found. It stays direct, since only another wrapper would see that copy's claim.
	MayBeQueued bool `cbor:"5,keyasint,omitempty"`
	// Waived marks a job that is skipped on request, and counts as done.
	Waived bool `cbor:"6,keyasint,omitempty"`
	// Again makes a job wait once more, in place of StopAs.
	Again bool `cbor:"7,keyasint,omitempty"`
	// Before counts the attempts from before its last rerun, which use up no retries.
	Before int32 `cbor:"8,keyasint,omitempty"`
	// Presumed says that a restore has waived it, as a job that depends on it had started.
	Presumed bool `cbor:"9,keyasint,omitempty"`
	// Released says that its condition has held. Untaken says that it is skipped because that no longer can.
	Released bool `cbor:"10,keyasint,omitempty"`
	Untaken  bool `cbor:"11,keyasint,omitempty"`
	// Late says that it fails for its deadline. Excused is one that had passed when it was run again, and no longer counts.
	Late    bool    `cbor:"12,keyasint,omitempty"`
	Excused Instant `cbor:"13,keyasint,omitempty"`
	// FailedAt is by the engine's clock, and is kept only in a workflow with conditions.
	FailedAt Instant `cbor:"14,keyasint,omitempty"`
}

// Stopping reports whether the job's site has been told to stop it.
func (s *JobStatus) Stopping() bool { return s.State.Active() && s.StopAs.Ended() }

// Fate is the state in which the job has ended, or will end once it is stopped. It is
// not an ended one if the job may yet run.
func (s *JobStatus) Fate() JobState {
	if s.Stopping() && !s.Again {
		return s.StopAs
	}
	return s.State
}

// Last returns the latest attempt, or nil.
func (s *JobStatus) Last() *Attempt {
	if len(s.Attempts) == 0 {
		return nil
	}
	return &s.Attempts[len(s.Attempts)-1]
}

// Changes is what must be saved, together, about one run.
type Changes struct {
	Run    Run
	Jobs   []JobChange // by ascending index
	Marks  []Mark      // all of them; nil if none has changed
	Events []Event
}

// A JobChange is a job's new status.
type JobChange struct {
	Cycle  Cycle
	Job    JobIndex
	Status JobStatus
}
