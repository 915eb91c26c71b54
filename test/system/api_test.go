package system_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	pb "sluice/api/sluice/v1"
	"sluice/test/harness"
)

func request(u *harness.User, elements string) *pb.SubmitRequest {
	return &pb.SubmitRequest{Document: &pb.File{Path: "sub/api.xml", Content: []byte("<workflow>\n" + elements + "</workflow>")}, Directory: u.Dir, Site: "local"}
}

func all[T any](t *testing.T, stream grpc.ServerStreamingClient[T], err error) (messages []*T) {
	t.Helper()
	must(t, err)
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return messages
		}
		must(t, err)
		messages = append(messages, message)
	}
}

func TestHealthAndReflection(t *testing.T) {
	u := localUser(t)
	u.Exits(0, "status")
	conn := harness.Dial(t, u.Home)
	health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: "sluice.v1.Sluice"})
	must(t, err)
	equal(t, "the health", health.Status, grpc_health_v1.HealthCheckResponse_SERVING)
	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	must(t, err)
	must(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	services, err := stream.Recv()
	must(t, err)
	contains(t, services.String(), "sluice.v1.Sluice")
}

func TestSubmitThroughTheAPI(t *testing.T) {
	u := localUser(t)
	api := u.API()
	in := request(u, `<foreach csv="t.csv">`+job(`id="${name}"`, `echo "$name" >> ledger`)+`</foreach>`)
	u.Write("sub/t.csv", "name\nfrom-disk\n")
	_, err := api.Submit(t.Context(), in)
	equal(t, "the code without the table", status.Code(err), codes.InvalidArgument)
	problem := status.Convert(err).Details()[0].(*pb.Problems).Problems[0]
	equal(t, "the problem's place", fmt.Sprint(problem.File, ":", problem.Line), "sub/api.xml:2")

	in.Files, in.RequestId = []*pb.File{{Path: "sub/t.csv", Content: []byte("name\nsent\n")}}, "once"
	first, err := api.Submit(t.Context(), in)
	must(t, err)
	u.KillEngine()
	again, err := u.API().Submit(t.Context(), in)
	must(t, err)
	equal(t, "the repeated request's run", again.Id, first.Id)
	u.Exits(0, "wait", first.Id)
	equal(t, "the ledger", u.Read("ledger"), "sent\n")
}

func TestLargeDocument(t *testing.T) {
	u := localUser(t)
	api := u.API()
	var jobs strings.Builder
	for i := range 30 {
		jobs.WriteString(job(fmt.Sprintf(`id="j%d"`, i), fmt.Sprintf("echo %d # %s", i, strings.Repeat("x", 100_000))))
	}
	_, err := api.Submit(t.Context(), request(u, jobs.String()+job(`id="j0"`, "true")))
	contains(t, status.Convert(err).Message(), "sub/api.xml:32", "j0")
	run, err := api.Submit(t.Context(), request(u, jobs.String()))
	must(t, err)
	u.KillEngine()
	u.Exits(0, "wait", run.Id)
	equal(t, "a log", u.Exits(0, "logs", run.Id, "j29"), "29\n")
}

func TestPaging(t *testing.T) {
	u := localUser(t)
	api := u.API()
	var runs, listed []string
	for range 5 {
		runs = append(runs, u.Submit(`<foreach var="i" range="1..25">`+job(`id="j${i}"`, "((i % 2))")+`</foreach>`))
	}
	for token := ""; len(listed) == 0 || token != ""; {
		page, err := api.ListRuns(t.Context(), &pb.ListRunsRequest{PageSize: 2, PageToken: token})
		must(t, err)
		for _, run := range page.Runs {
			listed = slices.Insert(listed, 0, run.Id)
		}
		token = page.NextPageToken
	}
	equal(t, "the runs", fmt.Sprint(listed), fmt.Sprint(runs))

	u.Exits(1, "wait", runs[0])
	in := &pb.ListJobsRequest{Run: runs[0], PageSize: 2, Patterns: []string{"j1*", "j2"}, States: []pb.JobState{pb.JobState_JOB_STATE_FAILED}}
	for listed = nil; len(listed) == 0 || in.PageToken != ""; {
		page, err := api.ListJobs(t.Context(), in)
		must(t, err)
		for _, job := range page.Jobs {
			listed = append(listed, job.Id)
		}
		in.PageToken = page.NextPageToken
	}
	equal(t, "the jobs", fmt.Sprint(listed), "[j2 j10 j12 j14 j16 j18]")
	in.PageToken = "-1"
	_, err := api.ListJobs(t.Context(), in)
	equal(t, "the code for a bad token", status.Code(err), codes.InvalidArgument)
}

func TestWatchResumes(t *testing.T) {
	u := localUser(t)
	run := u.Submit(job(`id="before"`, "true") + job(`id="a" after="before"`, "echo > here; "+gate("go")) + job(`id="b" after="a"`, gate("end")))
	u.AwaitFile("here")
	firstUpdate := func(cursor string) *pb.Update {
		stream, err := u.API().Watch(t.Context(), &pb.WatchRequest{Run: run, Jobs: true, Cursor: cursor})
		must(t, err)
		update, err := stream.Recv()
		must(t, err)
		return update
	}
	old := firstUpdate("")
	equal(t, "resync on a new stream", old.Resync, true)
	u.KillEngine()
	fresh := firstUpdate(old.Cursor)
	equal(t, "resync after a restart", fresh.Resync, true)

	u.Write("go", "")
	harness.Eventually(t, "a ended", func() bool { return u.Jobs(run)["a"].State == "succeeded" })
	stream, err := u.API().Watch(t.Context(), &pb.WatchRequest{Run: run, Jobs: true, Cursor: fresh.Cursor})
	u.Write("end", "")
	states := map[string]pb.JobState{}
	updates := all(t, stream, err)
	for _, update := range updates {
		equal(t, "resync on a resumed stream", update.Resync, false)
		for _, job := range update.Jobs {
			states[job.Id] = job.State
		}
	}
	equal(t, "the changes", fmt.Sprint(states), "map[a:JOB_STATE_SUCCEEDED b:JOB_STATE_SUCCEEDED]")
	equal(t, "the last state", updates[len(updates)-1].Run.State, pb.RunState_RUN_STATE_SUCCEEDED)
}
