package shape

import (
	"google.golang.org/protobuf/encoding/protojson"

	pb "sluice/api/sluice/v1"
)

// Metrics is the output of metrics: the API's message, with its own names.
type Metrics struct{ *pb.Metrics }

// MarshalJSON implements json.Marshaler.
func (m Metrics) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal(m.Metrics)
}
