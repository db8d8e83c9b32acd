//go:build guest

package node

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const prometheusAddress = "127.0.0.1:9090"

// The interval is long, so that a container can come and go between two scrapes even under emulation.
const prometheusConfig = `
global: {scrape_interval: 30s, evaluation_interval: 2s}
rule_files: [` + deployDir + `/prometheus/alerts.yml]
scrape_configs:
  - job_name: oomwhy
    honor_labels: true
    static_configs: [{targets: ["` + daemonAddress + `"]}]
`

// askPrometheus fails the test unless the request succeeds.
func askPrometheus(t *testing.T, path string, query url.Values) scene.JSON {
	t.Helper()
	return scene.ParseJSON(t, fetch(t, "tcp", prometheusAddress, "/api/v1/"+path+"?"+query.Encode()))
}

func promQL(t *testing.T, query string) []scene.JSON {
	t.Helper()
	return askPrometheus(t, "query", url.Values{"query": {query}}).List("data.result")
}

func firingAlerts(t *testing.T) []scene.JSON {
	t.Helper()
	return scene.Select(askPrometheus(t, "alerts", nil).List("data.alerts"), scene.Want{"state": "firing"})
}

// awaitEvaluation waits until every group of rules has been evaluated from its start.
// Prometheus shows each alert as soon as its rule has run, before the later rules have.
func awaitEvaluation(t *testing.T) {
	t.Helper()
	since := time.Now()
	scene.Eventually(t, "an evaluation of every rule", func() bool {
		return !slices.ContainsFunc(askPrometheus(t, "rules", nil).List("data.groups"), func(group scene.JSON) bool {
			began, err := time.Parse(time.RFC3339, group.Text("lastEvaluation"))
			if err != nil {
				t.Fatal(err)
			}
			return began.Before(since)
		})
	})
}

func TestPrometheus(t *testing.T) {
	installDeb(t)
	startDocker(t)
	// A metric exists only while it has a series, so some workloads have a request and are under pressure.
	runAsUnit(t, "writer", "-p MemoryLow=8M -p MemoryMax=16M sh -c 'dd if=/dev/zero of=/data/written bs=64k count=1024; sleep 1d'")
	runAsUnit(t, "throttled", "-p MemoryHigh=24M -p KillSignal=KILL "+scene.Balloon(256))
	scene.Eventually(t, "pressure", func() bool {
		metrics := fetch(t, "tcp", daemonAddress, "/metrics")
		return len(scene.Samples(t, metrics, "oomwhy_pressure_state")) > 0 && len(scene.Samples(t, metrics, "oomwhy_pressure_events_total")) > 0
	})
	dir := t.TempDir()
	scene.Write(t, dir+"/config.yml", prometheusConfig)
	runAsUnit(t, "scraper", "prometheus --web.listen-address "+prometheusAddress+" --config.file "+dir+"/config.yml --storage.tsdb.path "+dir+"/data")
	awaitHTTP(t, prometheusAddress, "/-/ready")
	scene.Eventually(t, "the first scrape", func() bool { return len(promQL(t, "up == 1")) == 1 })

	t.Run("alert", func(t *testing.T) {
		if alerts := promQL(t, `ALERTS{alertstate="firing"}`); len(alerts) > 0 {
			t.Errorf("alerts before any kill: %v", alerts)
		}
		overflowContainer(t, "docker", "mayfly")
		scene.Eventually(t, "an alert", func() bool { return len(firingAlerts(t)) > 0 })
		awaitEvaluation(t)
		alerts := firingAlerts(t)
		kill := scene.Want{"labels.alertname": "OomwhyOOMKill", "labels.workload": "mayfly", "labels.reason": "limit_exceeded"}
		cause := scene.Want{"labels.alertname": "OomwhyOOMCause", "labels.cause": "heap"}
		if len(alerts) != 2 || len(scene.Select(alerts, kill)) != 1 || len(scene.Select(alerts, cause)) != 1 {
			t.Errorf("one kill raised %v, want %v and %v", alerts, kill, cause)
		}
		if seen := promQL(t, `oomwhy_memory_usage_bytes{workload="mayfly"}[1h]`); len(seen) > 0 {
			t.Errorf("a scrape saw the container alive: %v", seen)
		}
		for _, group := range askPrometheus(t, "rules", nil).List("data.groups") {
			for _, rule := range group.List("rules") {
				rule.Expect(t, scene.Want{"health": "ok"})
			}
		}
	})

	t.Run("dashboard", func(t *testing.T) {
		exported := askPrometheus(t, "metadata", nil)
		queries := dashboardQueries(t)
		for _, query := range queries {
			promQL(t, query)
			names := regexp.MustCompile(`\w+\{|\b(oomwhy|process)_\w+`).FindAllString(query, -1)
			if len(names) == 0 {
				t.Errorf("no metric in %s", query)
			}
			for _, name := range names {
				name = strings.TrimSuffix(name, "{")
				// These exist only under a kubelet, during a leak and with swap. TestCluster and the end-to-end tests see the first two.
				conditional := []string{"oomwhy_evictions_total", "oomwhy_memory_seconds_to_limit", "oomwhy_memory_swap_bytes"}
				if exported.Get("data."+name) == nil && !slices.Contains(conditional, name) {
					t.Errorf("the daemon exports no %s: %s", name, query)
				}
			}
		}
		t.Logf("%d queries", len(queries))
	})
}

// dashboardQueries returns the queries of panels and of variables, as Grafana would send them.
func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	variables := strings.NewReplacer("$instance", ".*", "$namespace", ".*", "$__range_s", "3600", "$__range", "1h", "$__rate_interval", "2m")
	text := variables.Replace(scene.Read(t, deployDir+"/grafana/oomwhy.json"))
	for _, match := range regexp.MustCompile(`"expr":\s*("(?:[^"\\]|\\.)*")`).FindAllStringSubmatch(text, -1) {
		query, err := strconv.Unquote(match[1])
		if err != nil {
			t.Fatalf("%s: %v", match[1], err)
		}
		queries = append(queries, query)
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no query")
	}
	for _, variable := range scene.Select(scene.ParseJSON(t, text).List("templating.list"), scene.Want{"type": "query"}) {
		arguments := strings.TrimPrefix(variable.Text("query"), "label_values(")
		queries = append(queries, arguments[:strings.LastIndexByte(arguments, ',')])
	}
	return queries
}
