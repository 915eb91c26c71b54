package metrics

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "sluice/api/sluice/v1"
	"sluice/internal/workflow"
)

// A Page is the answer to one scrape.
type Page []prometheus.Metric

// A Source makes a Page when asked.
type Source func(context.Context) (Page, error)

// PageOf shows one engine's metrics.
func PageOf(m *pb.Metrics) (Page, error) {
	r, err := read(m)
	if err != nil {
		return nil, err
	}
	return r.page(), nil
}

// Gather implements prometheus.Gatherer.
func (p Page) Gather() ([]*dto.MetricFamily, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, metric := range p {
			out <- metric
		}
	}))
	return registry.Gather()
}

// Write prints the page in Prometheus's text format.
func (p Page) Write(out io.Writer) error {
	gathered, err := p.Gather()
	for i := 0; i < len(gathered) && err == nil; i++ {
		_, err = expfmt.MetricFamilyToText(out, gathered[i])
	}
	return err
}

// A reading has the numbers of allSeries: one each or, for a histogram, its counts and then its sum.
type reading [][]float64

const (
	buckets = len(workflow.HistogramBounds) + 1
	// No engine has more of anything at once, or has counted further.
	largestGauge, largestTotal = 1e9, 1e15
)

func zeroReading() reading {
	r, _ := read(nil)
	return r
}

// read refuses what cannot be true. What is absent is zero.
func read(m *pb.Metrics) (r reading, err error) {
	for _, s := range allSeries() {
		numbers, largest := s.numbers(m), largestTotal
		if s.kind == gauge {
			largest = largestGauge
		}
		if s.kind == histogram && len(numbers) != buckets+1 {
			return nil, fmt.Errorf("the engine gave %s with %d buckets, not %d; it may be of another version", s.name, len(numbers)-1, buckets)
		}
		for _, n := range numbers {
			if possible := n >= 0 && n <= largest; !possible { // NaN too
				return nil, fmt.Errorf("the engine gave %g for %s", n, s.name)
			}
		}
		r = append(r, numbers)
	}
	return r, nil
}

func (s series) numbers(m *pb.Metrics) []float64 {
	value := protoreflect.ValueOfMessage(m.ProtoReflect())
	for _, field := range s.path {
		value = value.Message().Get(field)
	}
	switch fact, isFact := value.Interface().(bool); {
	case isFact:
		return []float64{oneIf(fact)}
	case s.kind != histogram:
		return []float64{value.Float()}
	case !value.Message().IsValid():
		return make([]float64, buckets+1)
	}
	h := value.Message().Interface().(*pb.Histogram)
	return append(slices.Clone(h.Counts), h.SumSeconds)
}

func oneIf(fact bool) float64 {
	if fact {
		return 1
	}
	return 0
}

func (r reading) page() (page Page) {
	for i, s := range allSeries() {
		page = append(page, s.metric(r[i]))
	}
	return page
}

func (s series) metric(numbers []float64) prometheus.Metric {
	switch s.kind {
	case gauge:
		return prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, numbers[0])
	case counter:
		return prometheus.MustNewConstMetric(s.desc, prometheus.CounterValue, numbers[0])
	case histogram:
	}
	var count uint64
	upTo := map[float64]uint64{}
	for i, bound := range workflow.HistogramBounds {
		count += uint64(numbers[i])
		upTo[bound.Seconds()] = count
	}
	return prometheus.MustNewConstHistogram(s.desc, count+uint64(numbers[buckets-1]), numbers[buckets], upTo)
}
