// Package operator reads what the chart renders with the Prometheus Operator's own types.
package operator

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/oomwhy/oomwhy/testenv/chart"
)

const deploy = "../../../deploy/"

// decode is as strict as an API server: an unknown or repeated field fails, and so does one in the wrong case.
func decode[T any](t *testing.T, document string) (object T) {
	t.Helper()
	data, err := yaml.YAMLToJSONStrict([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	if faults, err := strictjson.UnmarshalStrict(data, &object); err != nil || len(faults) > 0 {
		t.Fatalf("%T: %v %v", object, err, faults)
	}
	return object
}

func rendered[T any](t *testing.T, template string) T {
	t.Helper()
	const values = "monitoring: {podMonitor: true, rules: true, dashboard: true, interval: 15s}"
	return decode[T](t, chart.Documents(t, deploy+"helm/oomwhy", values, "--show-only=templates/"+template)[0])
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(deploy + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func expectKind(t *testing.T, got meta.TypeMeta, kind string) {
	t.Helper()
	if want := monitoring.SchemeGroupVersion.WithKind(kind); got.GroupVersionKind() != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestThePodMonitorFindsTheDaemonsAndNamesThemByNode(t *testing.T) {
	pod := rendered[apps.DaemonSet](t, "daemonset.yaml").Spec.Template
	for _, monitor := range []monitoring.PodMonitor{
		rendered[monitoring.PodMonitor](t, "podmonitor.yaml"),
		decode[monitoring.PodMonitor](t, read(t, "kubernetes/monitoring/podmonitor.yaml")),
	} {
		expectKind(t, monitor.TypeMeta, monitoring.PodMonitorsKind)
		selector, err := meta.LabelSelectorAsSelector(&monitor.Spec.Selector)
		if err != nil || !selector.Matches(labels.Set(pod.Labels)) || selector.Matches(labels.Set{"app.kubernetes.io/name": "oomwhy-unpin"}) {
			t.Errorf("the selector is %v (%v)", selector, err)
		}
		if job := pod.Labels[monitor.Spec.JobLabel]; !strings.Contains(read(t, "prometheus/alerts.yml"), `up{job="`+job+`"}`) {
			t.Errorf("OomwhyDown does not know the job %q", job)
		}
		endpoint := monitor.Spec.PodMetricsEndpoints[0]
		if *endpoint.Port != pod.Spec.Containers[0].Ports[0].Name || !endpoint.HonorLabels {
			t.Errorf("the endpoint is %+v", endpoint)
		}
		// No label may be left that changes with the pod. deploy/prometheus/rollout_test.yml starts from that.
		node := []monitoring.LabelName{"__meta_kubernetes_pod_node_name"}
		if diff := cmp.Diff([]monitoring.RelabelConfig{
			{SourceLabels: node, TargetLabel: "instance"}, {SourceLabels: node, TargetLabel: "node"},
			{Action: "labeldrop", Regex: new("namespace|pod|container")},
		}, endpoint.RelabelConfigs); diff != "" {
			t.Error(diff)
		}
	}
}

func TestThePrometheusRuleHoldsTheTestedRules(t *testing.T) {
	want := decode[monitoring.PrometheusRuleSpec](t, read(t, "prometheus/alerts.yml"))
	for _, rule := range []monitoring.PrometheusRule{
		rendered[monitoring.PrometheusRule](t, "rules.yaml"),
		decode[monitoring.PrometheusRule](t, read(t, "kubernetes/monitoring/rules.yaml")),
	} {
		expectKind(t, rule.TypeMeta, monitoring.PrometheusRuleKind)
		if diff := cmp.Diff(want, rule.Spec); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheConfigMapHoldsTheDashboard(t *testing.T) {
	var got any
	if err := json.Unmarshal([]byte(rendered[core.ConfigMap](t, "dashboard.yaml").Data["oomwhy.json"]), &got); err != nil {
		t.Fatal(err)
	}
	var want any
	if err := json.Unmarshal([]byte(read(t, "grafana/oomwhy.json")), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
