package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "sluice/api/sluice/v1"
	"sluice/test/cluster"
)

// An order is timed as a call of the API or, without one, as a whole process.
type order struct {
	verb string
	call func(context.Context, pb.SluiceClient) (*pb.Change, error)
}

var orders = []order{
	{"pause", func(ctx context.Context, api pb.SluiceClient) (*pb.Change, error) {
		return api.Pause(ctx, &pb.PauseRequest{Run: "fan"})
	}},
	{"resume", func(ctx context.Context, api pb.SluiceClient) (*pb.Change, error) {
		return api.Resume(ctx, &pb.ResumeRequest{Run: "fan"})
	}},
	{"cancel", func(ctx context.Context, api pb.SluiceClient) (*pb.Change, error) {
		return api.Cancel(ctx, &pb.CancelRequest{Run: "fan"})
	}},
}

func controlBenchmarks() (all []benchmark) {
	for _, o := range orders {
		for way, o := range []order{o, {verb: o.verb}} {
			all = append(all, benchmark{
				name: o.verb + " of 10,000 queued, " + []string{"gRPC", "CLI"}[way], rounds: 5,
				sluice:    contender{name: "sluice", missing: cluster.Unavailable(), run: o.withQueued(10_000)},
				baselines: []contender{{name: "100 queued", goal: 10, run: o.withQueued(100)}},
			})
		}
	}
	return all
}

func (o order) withQueued(jobs int) func(folder) (time.Duration, error) {
	return func(f folder) (time.Duration, error) {
		c, err := cluster.Start(filepath.Join(f.path, "slurm"), "MaxJobCount=20000")
		if err != nil {
			return 0, err
		}
		defer c.Stop()
		f.env = append(f.env, c.Variable())
		if err := f.fillQueue(c, jobs); err != nil {
			return 0, err
		}
		if o.verb == "resume" {
			err = errors.Join(f.command(*program, "pause", "fan").Run(), awaitQueued(c, jobs, "JobHeldUser"))
		}
		if err != nil {
			return 0, err
		}
		time.Sleep(time.Second) // for the engine to finish saving
		if o.call == nil {
			return f.time(*program, o.verb, "fan")
		}
		return o.throughAPI(f, jobs)
	}
}

// fillQueue leaves jobs in a partition that starts none.
func (f folder) fillQueue(c *cluster.Cluster, jobs int) error {
	_, err := c.Run("scontrol", "update", "PartitionName=batch", "State=DOWN")
	err = errors.Join(err, os.Mkdir(filepath.Join(f.path, "engine"), 0o700),
		f.write("engine/config.toml", "[sites.slurm]\nmax_jobs = 10000\n"),
		f.write("fan.xml", fmt.Sprintf(`<workflow><foreach var="i" range="1..%d"><job id="j${i}"><command>true</command></job></foreach></workflow>`, jobs)))
	if err == nil {
		_, err = f.time(*program, "submit", "fan.xml", "--site", "slurm", "--pack", "never")
	}
	if err != nil {
		return err
	}
	return awaitQueued(c, jobs, "\n")
}

func awaitQueued(c *cluster.Cluster, jobs int, reason string) error {
	for range 600 {
		if out, err := c.Run("squeue", "--noheader", "--array", "--format=%r"); err != nil || strings.Count(strings.TrimSpace(out)+"\n", reason) == jobs {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("there were never %d jobs in the queue", jobs)
}

func (o order) throughAPI(f folder, jobs int) (time.Duration, error) {
	conn, err := grpc.NewClient("unix://"+filepath.Join(f.path, "engine", "sluice.sock"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	api := pb.NewSluiceClient(conn)
	if _, err := api.GetEngine(context.Background(), &pb.GetEngineRequest{}); err != nil {
		return 0, err
	}
	began := time.Now()
	change, err := o.call(context.Background(), api)
	took := time.Since(began)
	if err == nil && int(change.Jobs) != jobs {
		err = fmt.Errorf("it changed %d jobs, not %d", change.Jobs, jobs)
	}
	return took, err
}
