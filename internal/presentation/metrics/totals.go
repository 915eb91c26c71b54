package metrics

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc"

	pb "sluice/api/sluice/v1"
)

const (
	// enginePatience is half of what Prometheus allows a scrape by default.
	enginePatience = 5 * time.Second
	largestReply   = 64 << 10

	// An engine can lie. These bound what it adds to a total each second, far above any
	// truth, so that the total keeps the precision to show what the others add.
	fastestCount, fastestSum = 1e6, 1e9
)

// Service is the system service at one instant.
type Service struct {
	Engines map[uint32]pb.SluiceClient // by uid
	Missing int                        // engines that should be running and are not
	Drained bool
}

// Totals adds up engines that it does not trust. Its counters and histograms run from
// its own start and never go down, whatever becomes of the engines.
type Totals struct {
	service func() Service
	began   time.Time
	scrapes singleflight.Group

	// Owned by the scrape under way.
	counted reading // its gauges stay zero
	last    map[uint32]lastReply
	silent  map[uint32]bool
}

// A lastReply outlives its engine's link, as the same engine may come back.
type lastReply struct {
	reading
	since, at time.Time
}

// NewTotals returns Totals that call service at each scrape.
func NewTotals(service func() Service) *Totals {
	return &Totals{service: service, began: time.Now(), counted: zeroReading(), last: map[uint32]lastReply{}, silent: map[uint32]bool{}}
}

// Page is a Source. An engine that is slow or gives nonsense counts as silent, and is left out.
func (t *Totals) Page(ctx context.Context) (Page, error) {
	select {
	case result := <-t.scrapes.DoChan("", func() (any, error) { return t.scrape(), nil }):
		return result.Val.(Page), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *Totals) scrape() Page {
	ctx, cancel := context.WithTimeout(context.Background(), enginePatience)
	defer cancel()
	service, sum, answered := t.service(), zeroReading(), 0
	var calls sync.WaitGroup
	var mu sync.Mutex
	for uid, engine := range service.Engines {
		calls.Go(func() {
			m, err := engine.GetMetrics(ctx, &pb.GetMetricsRequest{}, grpc.MaxCallRecvMsgSize(largestReply))
			var r reading
			if err == nil {
				r, err = read(m)
			}
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				answered++
				t.count(uid, lastReply{r, m.Since.AsTime(), time.Now()})
				sum.add(r, true)
			} else if !t.silent[uid] {
				slog.Warn("an engine gave no metrics", "uid", uid, "error", err.Error()[:min(len(err.Error()), 200)])
			}
			t.silent[uid] = err != nil
		})
	}
	calls.Wait()
	sum.add(t.counted, false)
	return append(sum.page(), service.page(answered)...)
}

// add adds another reading's gauges, or all but those.
func (r reading) add(other reading, gauges bool) {
	for i, s := range allSeries() {
		for k := 0; k < len(r[i]) && (s.kind == gauge) == gauges; k++ {
			r[i][k] += other[i][k]
		}
	}
}

// count adds what an engine has done since its last reply.
func (t *Totals) count(uid uint32, now lastReply) {
	before, known := t.last[uid]
	t.last[uid] = now
	switch {
	case known && before.since.Equal(now.since):
	case now.since.Before(t.began):
		return // its past would look like a burst of work
	default:
		before.reading = zeroReading()
	}
	seconds := min(now.at.Sub(before.at), time.Hour).Seconds() + 1
	for i, s := range allSeries() {
		for k := 0; k < len(now.reading[i]) && s.kind != gauge; k++ {
			fastest := fastestCount
			if k == buckets {
				fastest = fastestSum
			}
			t.counted[i][k] += min(max(0, now.reading[i][k]-before.reading[i][k]), fastest*seconds)
		}
	}
}

func (s Service) page(answered int) (page Page) {
	engines := prometheus.NewDesc("sluice_engines", "Engines of the system service.", []string{"state"}, nil)
	for state, count := range map[string]int{"answering": answered, "silent": len(s.Engines) - answered, "missing": s.Missing} {
		page = append(page, prometheus.MustNewConstMetric(engines, prometheus.GaugeValue, float64(count), state))
	}
	drained := prometheus.NewDesc("sluice_drained", "1 while the system service is drained.", nil, nil)
	return append(page, prometheus.MustNewConstMetric(drained, prometheus.GaugeValue, oneIf(s.Drained)))
}
