package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/home"
	"sluice/internal/presentation/client"
)

var errDied = status.Error(codes.Unavailable, "the engine died")

// A frailEngine dies at the worst moment of each call.
type frailEngine struct {
	pb.UnimplementedSluiceServer
	requestIDs chan string
	dryRuns    int
}

func (e *frailEngine) Submit(_ context.Context, r *pb.SubmitRequest) (*pb.Run, error) {
	if e.requestIDs <- r.RequestId; len(e.requestIDs) < cap(e.requestIDs) {
		return nil, errDied
	}
	return &pb.Run{Id: "1"}, nil
}

func (e *frailEngine) Rerun(_ context.Context, r *pb.RerunRequest) (*pb.Change, error) {
	return &pb.Change{}, e.dieEveryOtherTime(r.RequestId)
}

func (e *frailEngine) CreateGrant(_ context.Context, r *pb.CreateGrantRequest) (*pb.CreateGrantResponse, error) {
	return &pb.CreateGrantResponse{}, e.dieEveryOtherTime(r.RequestId)
}

func (e *frailEngine) RevokeGrant(_ context.Context, r *pb.RevokeGrantRequest) (*pb.RevokeGrantResponse, error) {
	return &pb.RevokeGrantResponse{}, e.dieEveryOtherTime(r.RequestId)
}

func (e *frailEngine) dieEveryOtherTime(requestID string) error {
	if e.requestIDs <- requestID; len(e.requestIDs)%2 == 1 {
		return errDied
	}
	return nil
}

// ListEvents gives three pages of one event.
func (e *frailEngine) ListEvents(_ context.Context, r *pb.ListEventsRequest) (*pb.ListEventsResponse, error) {
	next := map[string]string{"": "b", "b": "c"}[r.PageToken]
	return &pb.ListEventsResponse{Events: []*pb.Event{{Detail: r.Run + r.PageToken}}, NextPageToken: next}, nil
}

// DryRun gets one script further each time.
func (e *frailEngine) DryRun(_ *pb.SubmitRequest, out grpc.ServerStreamingServer[pb.Script]) error {
	e.dryRuns++
	for i, site := range []string{"a", "b", "c"} {
		if i == e.dryRuns {
			return errDied
		}
		_ = out.Send(&pb.Script{Site: site})
	}
	return nil
}

// Logs sends one byte.
func (e *frailEngine) Logs(r *pb.LogsRequest, out grpc.ServerStreamingServer[pb.LogChunk]) error {
	const output = "first\nlast\n"
	offset := r.GetFrom().GetOffset()
	if r.TailLines == 1 {
		offset = int64(len("first\n"))
	}
	if offset == int64(len(output)) {
		return nil
	}
	_ = out.Send(&pb.LogChunk{Data: []byte{output[offset]}, Position: &pb.LogPosition{Attempt: 1, Offset: offset + 1}})
	return errDied
}

// connect returns a client of engine, which may be nil for none.
func connect(t *testing.T, engine pb.SluiceServer) *client.Client {
	t.Helper()
	folder := t.TempDir()
	h := home.Home{Dir: folder, State: folder}
	if engine != nil {
		listener, err := h.Listen()
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		pb.RegisterSluiceServer(server, engine)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
	}
	c := client.New(h).Passive()
	t.Cleanup(c.Close)
	return c
}

func TestSubmit_RepeatsWithOneRequestID(t *testing.T) {
	engine := &frailEngine{requestIDs: make(chan string, 2)}
	if _, err := connect(t, engine).Submit(t.Context(), &pb.SubmitRequest{}); err != nil {
		t.Fatal(err)
	}
	if first, second := <-engine.requestIDs, <-engine.requestIDs; first == "" || first != second {
		t.Errorf("the request ids were %q and %q", first, second)
	}
}

func TestSteer_KeepsOneRequestIDForEachOrder(t *testing.T) {
	engine := &frailEngine{requestIDs: make(chan string, 4)}
	c, order := connect(t, engine), &pb.RerunRequest{}
	for range 2 {
		if _, err := client.Steer(t.Context(), c, pb.SluiceClient.Rerun, order); err != nil {
			t.Fatal(err)
		}
	}
	engine.expectTwoPairs(t)
}

func TestGrants_KeepOneRequestIDForEachCall(t *testing.T) {
	engine := &frailEngine{requestIDs: make(chan string, 4)}
	c := connect(t, engine)
	_, created := c.CreateGrant(t.Context(), &pb.CreateGrantRequest{})
	_, revoked := c.RevokeGrant(t.Context(), "a")
	if err := errors.Join(created, revoked); err != nil {
		t.Fatal(err)
	}
	engine.expectTwoPairs(t)
}

func (e *frailEngine) expectTwoPairs(t *testing.T) {
	t.Helper()
	ids := []string{<-e.requestIDs, <-e.requestIDs, <-e.requestIDs, <-e.requestIDs}
	if slices.Contains(ids, "") || ids[0] != ids[1] || ids[1] == ids[2] || ids[2] != ids[3] {
		t.Errorf("the request ids were %q", ids)
	}
}

func TestEvents_ReadsEveryPage(t *testing.T) {
	var details []string
	for event, err := range connect(t, &frailEngine{}).Events(t.Context(), "r") {
		if err != nil {
			t.Fatal(err)
		}
		details = append(details, event.Detail)
	}
	if !slices.Equal(details, []string{"r", "rb", "rc"}) {
		t.Errorf("got %q", details)
	}
}

func TestDryRun_YieldsEachScriptOnce(t *testing.T) {
	var sites []string
	for script, err := range connect(t, &frailEngine{}).DryRun(t.Context(), &pb.SubmitRequest{}) {
		if err != nil {
			t.Fatal(err)
		}
		sites = append(sites, script.Site)
	}
	if !slices.Equal(sites, []string{"a", "b", "c"}) {
		t.Errorf("got %q", sites)
	}
}

func TestLogs_ResumesAtTheByte(t *testing.T) {
	var output []byte
	for chunk, err := range connect(t, &frailEngine{}).Logs(t.Context(), &pb.LogsRequest{TailLines: 1}) {
		if err != nil {
			t.Fatal(err)
		}
		output = append(output, chunk.Data...)
	}
	if string(output) != "last\n" {
		t.Errorf("got %q", output)
	}
}

func TestPassive_StartsNoEngine(t *testing.T) {
	if _, err := connect(t, nil).Engine(t.Context()); !errors.Is(err, client.ErrNoEngine) {
		t.Errorf("got %v", err)
	}
}
