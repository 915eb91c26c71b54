package shape

import (
	pb "sluice/api/sluice/v1"
	"sluice/internal/control/userservice"
)

// UserService is the output of service install and service status.
type UserService struct {
	Engine    *Engine             `json:"engine"`
	RunBy     *userservice.Keeper `json:"run_by"`
	Unit      *Unit               `json:"unit"`
	Lingering bool                `json:"lingering"`
}

// Unit describes an installed user service.
type Unit struct {
	Name  string `json:"name"`
	File  string `json:"file"`
	Host  string `json:"host"`
	State string `json:"state"`
}

// OfUserService describes the service and the engine, which is nil if none runs.
func OfUserService(s userservice.Status, e *pb.Engine, keeper userservice.Keeper) UserService {
	facts := UserService{Engine: OfVersion("", e).Engine, Lingering: s.Lingering}
	if e != nil {
		facts.RunBy = &keeper
	}
	if s.Host != "" {
		facts.Unit = &Unit{Name: s.Unit, File: s.File, Host: s.Host, State: s.State}
	}
	return facts
}

// Uninstall is the output of service uninstall.
type Uninstall struct {
	Removed bool `json:"removed"`
}
