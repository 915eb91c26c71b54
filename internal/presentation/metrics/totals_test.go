package metrics

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "sluice/api/sluice/v1"
)

type stubEngine struct {
	pb.SluiceClient
	reply func(context.Context) (*pb.Metrics, error)
}

func (e stubEngine) GetMetrics(ctx context.Context, _ *pb.GetMetricsRequest, _ ...grpc.CallOption) (*pb.Metrics, error) {
	return e.reply(ctx)
}

func saying(m *pb.Metrics) pb.SluiceClient {
	return stubEngine{reply: func(context.Context) (*pb.Metrics, error) { return m, nil }}
}

// working has two running jobs, and has had n successes and n commits of 20 ms.
func working(since time.Time, n float64) *pb.Metrics {
	counts := make([]float64, buckets)
	counts[3] = n
	return &pb.Metrics{
		Since: timestamppb.New(since), Jobs: &pb.Metrics_Jobs{Running: 2},
		Attempts: &pb.Metrics_Outcomes{Success: n}, Commits: &pb.Histogram{Counts: counts, SumSeconds: n / 50},
	}
}

const (
	successes = `sluice_attempts_total{outcome="success"}`
	running   = `sluice_jobs{state="running"}`
	answering = `sluice_engines{state="answering"}`
	silent    = `sluice_engines{state="silent"}`
)

type values map[string]float64

func expect(t *testing.T, source Source, want values) values {
	t.Helper()
	var text strings.Builder
	page, err := source(t.Context())
	if err = errors.Join(err, page.Write(&text)); err != nil {
		t.Fatal(err)
	}
	got := values{}
	for line := range strings.Lines(text.String()) {
		if words := strings.Fields(line); words[0] != "#" {
			got[words[0]], _ = strconv.ParseFloat(words[1], 64)
		}
	}
	for name, value := range want {
		if is, ok := got[name]; !ok || is != value {
			t.Errorf("%s is %v (present: %v), want %v", name, is, ok, value)
		}
	}
	return got
}

func TestEveryFieldIsShown(t *testing.T) {
	fields := new(pb.Metrics).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		if name := fields.Get(i).Name(); name != "since" && !slices.ContainsFunc(families, func(f family) bool { return f.field == name }) {
			t.Errorf("%s has no family", name)
		}
	}
}

func TestPageOfOneEngine(t *testing.T) {
	m := working(time.Now(), 50)
	m.CannotSave, m.Commits.Counts[buckets-1] = true, 1
	expect(t, func(context.Context) (Page, error) { return PageOf(m) }, values{
		running: 2, successes: 50, `sluice_jobs{state="paused"}`: 0, "sluice_engines_unable_to_save": 1,
		`sluice_commit_seconds_bucket{le="0.01"}`: 0, `sluice_commit_seconds_bucket{le="0.025"}`: 50, `sluice_commit_seconds_bucket{le="86400"}`: 50,
		`sluice_commit_seconds_bucket{le="+Inf"}`: 51, "sluice_commit_seconds_count": 51, "sluice_commit_seconds_sum": 1,
	})
}

func TestTotalsOutliveEngines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var engines map[uint32]pb.SluiceClient
		totals := NewTotals(func() Service { return Service{Engines: engines, Missing: 3, Drained: true} })
		old, young, restarted := time.Now().Add(-time.Hour), time.Now().Add(time.Second), time.Now().Add(time.Minute)
		for _, step := range []struct {
			what    string
			replies map[uint32]*pb.Metrics
			total   float64
		}{
			{"what an older engine did before is left out", map[uint32]*pb.Metrics{1: working(old, 1000), 2: working(young, 5)}, 5},
			{"both go on", map[uint32]*pb.Metrics{1: working(old, 1010), 2: working(young, 7)}, 17},
			{"one is away", map[uint32]*pb.Metrics{1: working(old, 1010)}, 17},
			{"it is back", map[uint32]*pb.Metrics{1: working(old, 1010), 2: working(young, 8)}, 18},
			{"it has restarted and overtaken itself", map[uint32]*pb.Metrics{2: working(restarted, 9)}, 27},
			{"it counts backwards", map[uint32]*pb.Metrics{2: working(restarted, 4)}, 27},
			{"all have left", nil, 27},
		} {
			time.Sleep(time.Minute)
			engines = map[uint32]pb.SluiceClient{}
			for uid, m := range step.replies {
				engines[uid] = saying(m)
			}
			t.Log(step.what)
			expect(t, totals.Page, values{
				successes: step.total, "sluice_commit_seconds_count": step.total, running: float64(2 * len(engines)),
				answering: float64(len(engines)), silent: 0, `sluice_engines{state="missing"}`: 3, "sluice_drained": 1,
			})
		}
	})
}

func TestTotalsLeaveOutNonsense(t *testing.T) {
	spoilt := func(spoil func(*pb.Metrics)) pb.SluiceClient {
		m := working(time.Now().Add(time.Hour), 100)
		spoil(m)
		return saying(m)
	}
	for name, bad := range map[string]pb.SluiceClient{
		"NaN":          spoilt(func(m *pb.Metrics) { m.Commits.SumSeconds = math.NaN() }),
		"infinite":     spoilt(func(m *pb.Metrics) { m.Commits.Counts[0] = math.Inf(1) }),
		"negative":     spoilt(func(m *pb.Metrics) { m.Attempts.Lost = -1 }),
		"huge counter": spoilt(func(m *pb.Metrics) { m.CommitErrors = 1e300 }),
		"huge gauge":   spoilt(func(m *pb.Metrics) { m.Jobs.Ready = 1e12 }),
		"few buckets":  spoilt(func(m *pb.Metrics) { m.Commits.Counts = nil }),
		"many buckets": spoilt(func(m *pb.Metrics) { m.Commits.Counts = make([]float64, 100) }),
		"failing":      stubEngine{reply: func(context.Context) (*pb.Metrics, error) { return nil, errors.New("no") }},
		"hanging":      stubEngine{reply: func(ctx context.Context) (*pb.Metrics, error) { <-ctx.Done(); return nil, ctx.Err() }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				engines := map[uint32]pb.SluiceClient{1: bad, 2: saying(working(time.Now(), 5))}
				totals := NewTotals(func() Service { return Service{Engines: engines} })
				expect(t, totals.Page, values{successes: 5, running: 2, answering: 1, silent: 1})
				engines[1] = saying(working(time.Now(), 1))
				expect(t, totals.Page, values{successes: 6, running: 4, answering: 2, silent: 0})
			})
		})
	}
}

func TestTotalsKeepTheirPrecisionAfterALiar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engines := map[uint32]pb.SluiceClient{}
		totals := NewTotals(func() Service { return Service{Engines: engines} })
		var before values
		for range 100 {
			time.Sleep(15 * time.Second)
			engines[1] = saying(working(time.Now(), largestTotal))
			before = expect(t, totals.Page, nil)
		}
		engines[1] = saying(working(time.Now().Add(time.Second), 1))
		if after := expect(t, totals.Page, nil); after[successes]-before[successes] != 1 {
			t.Errorf("one success took the total from %v to %v", before[successes], after[successes])
		}
	})
}
