package shape

import pb "sluice/api/sluice/v1"

// Version is the output of version.
type Version struct {
	Version string  `json:"version"`
	Engine  *Engine `json:"engine"`
	// Host is the engine's, or else another that keeps the state.
	Host string `json:"host"`
}

// Engine describes a running engine.
type Engine struct {
	Version        string `json:"version"`
	Host           string `json:"host"`
	PID            int32  `json:"pid"`
	StateDirectory string `json:"state_directory"`
}

// OfVersion describes this program and the engine, which is nil if none runs.
func OfVersion(version string, e *pb.Engine) Version {
	if e == nil {
		return Version{Version: version}
	}
	return Version{Version: version, Host: e.Host, Engine: &Engine{Version: e.Version, Host: e.Host, PID: e.Pid, StateDirectory: e.StateDirectory}}
}

// Reload is the output of reload.
type Reload struct {
	Notes []string `json:"notes"`
}

// Stop is the output of stop.
type Stop struct {
	Stopped  bool  `json:"stopped"`
	LiveRuns int32 `json:"live_runs"`
}
