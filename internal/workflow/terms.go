package workflow

// Terms are what a host's administrator allows one user's engine. A zero allows everything.
type Terms struct {
	// Drained says why no run is taken and no job starts.
	Drained string `json:"drained"`
	// Barred says why no run is taken from this user.
	Barred string `json:"barred"`
	// NoRemote says why the engine takes no remote calls.
	NoRemote string `json:"no_remote"`

	MaxRuns         int  `json:"max_runs"`          // that are unfinished
	MaxWorkflowJobs int  `json:"max_workflow_jobs"` // in one run
	Memory          Size `json:"memory"`            // of the engine with its local jobs
	MaxJobs         int  `json:"max_jobs"`          // queued or running on one site
}
