package rpc

import (
	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
)

func (s *service) Doctor(in *pb.DoctorRequest, stream pb.Sluice_DoctorServer) error {
	env, err := readEnvironment(in.Environment)
	if err != nil {
		return err
	}
	request := engine.DoctorRequest{Site: in.Site, Dir: in.Directory, Env: env, Quick: in.Quick, Timeout: in.Timeout.AsDuration()}
	if request.Troubles = s.process.Troubles(); request.Timeout < 0 {
		return invalid("the timeout is negative")
	}
	return s.engine.Doctor(stream.Context(), request, func(f engine.Finding) {
		// A stream that breaks also ends its context.
		_ = stream.Send(&pb.Finding{Check: string(f.Check), Verdict: pb.Verdict(f.Verdict), Detail: valid(f.Detail), Fix: valid(f.Fix)})
	})
}
