package exporter

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"go.uber.org/goleak"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fakeDaemon struct {
	snapshot           func(context.Context) (*event.Snapshot, error)
	unhealthy, unready error
}

func (d *fakeDaemon) Snapshot(ctx context.Context) (*event.Snapshot, error) { return d.snapshot(ctx) }
func (d *fakeDaemon) Healthy() error                                        { return d.unhealthy }
func (d *fakeDaemon) Ready() error                                          { return d.unready }

func daemonWith(snapshot *event.Snapshot) *fakeDaemon {
	return &fakeDaemon{snapshot: func(context.Context) (*event.Snapshot, error) { return snapshot, nil }}
}

func known(bytes uint64) event.Reading { return event.Reading{Bytes: bytes, Known: true} }

func get(handler http.Handler, target, acceptEncoding string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, target, nil)
	request.Header.Set("Accept-Encoding", acceptEncoding)
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, request)
	return reply
}

func scrape(snapshot *event.Snapshot) string {
	return get(routes(Options{Version: "1.2.3", Revision: "abc"}, daemonWith(snapshot)), "/metrics", "").Body.String()
}

type failer interface{ Fatalf(string, ...any) }

// samples reads a scrape with Prometheus's parser, and refuses a repeated series.
func samples(t failer, text io.Reader) map[string]float64 {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		t.Fatalf("parse the scrape: %v", err)
	}
	values := map[string]float64{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			key := name + labelSet(metric).String()
			if _, repeated := values[key]; repeated {
				t.Fatalf("%s is repeated", key)
			}
			values[key] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
	}
	return values
}

func labelSet(metric *dto.Metric) model.LabelSet {
	set := model.LabelSet{}
	for _, pair := range metric.GetLabel() {
		if pair.GetValue() != "" {
			set[model.LabelName(pair.GetName())] = model.LabelValue(pair.GetValue())
		}
	}
	return set
}

// only keeps the samples whose name starts with one of the prefixes.
func only(values map[string]float64, prefixes ...string) map[string]float64 {
	kept := map[string]float64{}
	for key, value := range values {
		for _, prefix := range prefixes {
			if strings.HasPrefix(key, prefix) {
				kept[key] = value
			}
		}
	}
	return kept
}
