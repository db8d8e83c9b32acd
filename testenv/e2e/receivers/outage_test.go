//go:build guest

package receivers

import (
	"encoding/base64"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestKillsOutlastAnOutageAndCrashes(t *testing.T) {
	const pinDir = "/sys/fs/bpf/outage"
	t.Cleanup(func() { scene.Shell(t, "oomwhy unpin --pin-dir "+pinDir) })
	d := scene.StartDaemon(t, "--source=ebpf", "--pin-dir", pinDir, "--node-name=n1")
	// The outputs are new after this kill, so it is not sent.
	d.WaitEvent(want{"workload.container_id": scene.KillOne(t)})
	d.Stop(syscall.SIGTERM)

	webhook, otlp := newReceiver(t), newReceiver(t)
	webhook.down()
	otlp.down()
	sendTo(t, d, "json", webhook, otlp)
	d.Start()
	ids := []string{scene.KillOne(t), scene.KillOne(t)}
	awaitBacklog(t, d, 2)
	scene.Eventually(t, "the status to warn of both", func() bool { return strings.Count(d.Status().String(), "connection refused") == 2 })
	said := d.Client("status") + d.Metrics() + d.Stdout() + d.Stderr()
	d.Stop(syscall.SIGKILL)

	// Only the pinned ring sees these. The next crash comes with a request in flight.
	ids = append(ids, scene.KillOne(t), scene.KillOne(t))
	d.Start()
	awaitBacklog(t, d, 4)
	for _, r := range []*receiver{webhook, otlp} {
		r.quota.Store(1)
		r.up()
	}
	scene.Eventually(t, "the second requests", func() bool { return webhook.held.Load() > 0 && otlp.held.Load() > 0 })
	ids = append(ids, scene.KillOne(t))
	awaitBacklog(t, d, 4)
	said += d.Stderr()
	d.Stop(syscall.SIGKILL)

	webhook.quota.Store(noQuota)
	otlp.quota.Store(noQuota)
	d.Start()
	ids = append(ids, scene.KillOne(t))
	scene.Eventually(t, "the last kill", func() bool { return webhook.has(ids[5]) && otlp.has(ids[5]) })
	awaitBacklog(t, d, 0)
	if warnings := d.Status().List("warnings"); len(warnings) > 0 {
		t.Errorf("after the outage, the status warns: %v", warnings)
	}
	scene.LintMetrics(t, d.Metrics())
	if said += d.Stderr(); strings.Contains(said, secret) {
		t.Errorf("the secret is in:\n%s", said)
	}

	journal := scene.ParseLines(t, d.Client("tail", "--json", "--after=1"))
	if len(journal) != len(ids) {
		t.Fatalf("the journal has %v, want %d kills", journal, len(ids))
	}
	posted := strings.Join(webhook.taken(), "")
	scene.ValidateEvents(t, posted)
	events, records := withoutRepeats(scene.ParseLines(t, posted), "seq"), withoutRepeats(decodeOTLP(t, otlp), "attributes.oomwhy_seq")
	if len(events) != len(ids) || len(records) != len(ids) {
		t.Fatalf("want %d kills; the webhook got %v\nand OTLP %v", len(ids), events, records)
	}
	for i, e := range journal {
		e.Expect(t, want{"kind": "oom_kill", "workload.container_id": ids[i]})
		if events[i].String() != e.String() {
			t.Errorf("the webhook got %s, want %s", events[i], e)
		}
		expectRecord(t, records[i], e)
	}
}

// withoutRepeats allows what a crash can cause: an event that comes again before any later one.
func withoutRepeats(values []scene.JSON, seq string) []scene.JSON {
	return slices.CompactFunc(values, func(a, b scene.JSON) bool { return a.Int(seq) == b.Int(seq) })
}

// decodeOTLP has the OpenTelemetry Collector's library read what r took.
func decodeOTLP(t *testing.T, r *receiver) []scene.JSON {
	t.Helper()
	bodies := r.taken()
	if !r.takesJSON.Load() {
		for i, body := range bodies {
			bodies[i] = `"` + base64.StdEncoding.EncodeToString([]byte(body)) + `"`
		}
	}
	command := exec.Command("otlpdecode")
	command.Stdin = strings.NewReader(strings.Join(bodies, "\n"))
	decoder := scene.Start(t, command)
	if decoder.Wait() != 0 {
		t.Fatal(decoder.Stderr())
	}
	return scene.ParseLines(t, decoder.Stdout())
}

func expectRecord(t *testing.T, record, e scene.JSON) {
	t.Helper()
	record.Expect(t, want{
		"time": e.Text("time"), "severity": "Error", "event_name": "oomwhy.oom_kill", "scope": "oomwhy",
		"resource.host_name": "n1", "resource.container_id": e.Text("workload.container_id"),
		"attributes.oomwhy_stream_id": e.Text("stream_id"), "attributes.oomwhy_seq": e.Int("seq"),
		"attributes.oomwhy_reason": "limit_exceeded", "attributes.oomwhy_limit_bytes": 4 * scene.MiB,
		"attributes.process_pid": e.Int("victims.0.pid"),
	})
	if original := scene.ParseJSON(t, record.Text("attributes.log_record_original")); original.String() != e.String() {
		t.Errorf("the record holds %s, want %s", original, e)
	}
	if !strings.Contains(record.Text("body"), e.Text("limitation.message")) {
		t.Errorf("the body lacks the verdict: %s", record)
	}
}
