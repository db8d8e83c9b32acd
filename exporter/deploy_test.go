package exporter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const (
	alertsFile    = "../deploy/prometheus/alerts.yml"
	dashboardFile = "../deploy/grafana/oomwhy.json"
)

// matches returns the pattern's first group at each match, sorted and without repeats.
func matches(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func goldenNames(t *testing.T) []string {
	return matches(`(?m)^# TYPE (\w+)`, readFile(t, goldenFile))
}

// valuesOf returns every string under key in a YAML or JSON file.
func valuesOf(t *testing.T, path, key string) []string {
	t.Helper()
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(readFile(t, path)), &root); err != nil {
		t.Fatal(err)
	}
	var values []string
	for queue := []*yaml.Node{&root}; len(queue) > 0; queue = append(queue[1:], queue[0].Content...) {
		for pair := range slices.Chunk(queue[0].Content, 2) {
			if queue[0].Kind == yaml.MappingNode && pair[0].Value == key {
				values = append(values, cmp.Or(pair[1].Alias, pair[1]).Value)
			}
		}
	}
	if len(values) == 0 {
		t.Fatalf("%s has no %s", path, key)
	}
	return values
}

// metricsIn returns the words of a query that are not PromQL's own.
func metricsIn(query string) []string {
	notMetrics := regexp.MustCompile(`\{[^}]*\}|\[[^\]]*\]|\$\w+|\b(by|without|on) \([^)]*\)|\b(and|or|unless|bool|offset|sum|max|count)\b|\w+\(`)
	return matches(`\b([a-zA-Z_]\w*)`, notMetrics.ReplaceAllString(query, " "))
}

func TestAlertsAndDashboardNameOnlyMetricsThatExist(t *testing.T) {
	exist := append(goldenNames(t), "up") // which Prometheus adds
	queries := slices.Concat(valuesOf(t, alertsFile, "expr"), valuesOf(t, dashboardFile, "expr"),
		matches(`label_values\((\w+)`, readFile(t, dashboardFile)))
	for _, query := range queries {
		names := metricsIn(query)
		if len(names) == 0 {
			t.Errorf("no metric in %s", query)
		}
		for _, name := range names {
			if !slices.Contains(exist, name) {
				t.Errorf("no metric is called %s: %s", name, query)
			}
		}
	}
}

func TestTheManualListsEveryMetricAndNoOther(t *testing.T) {
	listed := matches("`((?:oomwhy|process|go)_\\w+)`", readFile(t, "../docs/metrics.md"))
	if want := goldenNames(t); !slices.Equal(listed, want) {
		t.Errorf("docs/metrics.md lists\n%v\nand a scrape has\n%v", listed, want)
	}
}

func TestEveryAlertHasARunbookAndATest(t *testing.T) {
	headings := matches(`(?m)^### (\w+)$`, readFile(t, "../docs/alerts.md"))
	links := valuesOf(t, alertsFile, "runbook")
	tested := valuesOf(t, "../deploy/prometheus/alerts_test.yml", "alertname")
	for _, alert := range valuesOf(t, alertsFile, "alert") {
		if !slices.Contains(headings, alert) || !slices.Contains(links, "docs/alerts.md#"+strings.ToLower(alert)) {
			t.Errorf("%s has no runbook, or no link to it", alert)
		}
		if !slices.Contains(tested, alert) {
			t.Errorf("%s has no test", alert)
		}
	}
}

func TestTheRolloutCasesUseTheDashboardsQueries(t *testing.T) {
	overAnHour := strings.NewReplacer("$instance", ".*", "$namespace", ".*", "$__range_s", "3600", "$__range", "1h")
	dashboard := valuesOf(t, dashboardFile, "expr")
	for _, query := range valuesOf(t, "../deploy/prometheus/rollout_test.yml", "expr") {
		if !slices.ContainsFunc(dashboard, func(panel string) bool { return overAnHour.Replace(panel) == query }) {
			t.Errorf("no panel asks %s", query)
		}
	}
}
