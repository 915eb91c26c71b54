package shape

import pb "sluice/api/sluice/v1"

// Service is the output of admin status.
type Service struct {
	Version string       `json:"version"`
	Drained string       `json:"drained"`
	Engines []UserEngine `json:"engines"`
}

// A UserEngine is one user's engine. Its numbers mean nothing unless they were counted.
type UserEngine struct {
	User    string `json:"user"`
	UID     uint32 `json:"uid"`
	State   string `json:"state"`
	Version string `json:"version"`
	Trouble string `json:"trouble"`
	Counted bool   `json:"counted"`
	Runs    int    `json:"runs"`
	Queued  int    `json:"queued"`
	Running int    `json:"running"`
}

// OfService converts the service's description.
func OfService(s *pb.Service) Service {
	service := Service{Version: s.Version, Drained: s.Drained, Engines: []UserEngine{}}
	for _, e := range s.Engines {
		engine := UserEngine{User: e.User, UID: e.Uid, State: Word(e.Presence), Version: e.Version, Trouble: e.Trouble, Runs: len(e.Runs)}
		engine.Counted = e.Presence == pb.Presence_PRESENCE_RUNNING && (e.Trouble == "" || len(e.Runs) > 0)
		for _, run := range e.Runs {
			engine.Queued += int(run.GetCounts().GetQueued())
			engine.Running += int(run.GetCounts().GetRunning())
		}
		service.Engines = append(service.Engines, engine)
	}
	return service
}

// UsersRuns is the output of admin runs.
type UsersRuns struct {
	Runs []UsersRun `json:"runs"`
}

// A UsersRun is a run with its owner.
type UsersRun struct {
	User string `json:"user"`
	Run
}

// OfUsersRuns lists the runs of all engines.
func OfUsersRuns(s *pb.Service) UsersRuns {
	all := UsersRuns{Runs: []UsersRun{}}
	for _, e := range s.Engines {
		for _, run := range e.Runs {
			all.Runs = append(all.Runs, UsersRun{e.User, OfRun(run)})
		}
	}
	return all
}

// Changes is the output of an administrator's order.
type Changes struct {
	Changes []Change `json:"changes"`
}

// OfChanges converts what an order did to several runs.
func OfChanges(changes []*pb.Change) Changes {
	all := Changes{Changes: []Change{}}
	for _, change := range changes {
		all.Changes = append(all.Changes, OfChange(change))
	}
	return all
}
