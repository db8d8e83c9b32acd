//go:build guest

package receivers

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestAWrongSetupLosesNoEvent(t *testing.T) {
	webhook, otlp, chat := newReceiver(t), newReceiver(t), newReceiver(t)
	urlFile := t.TempDir() + "/url"
	scene.Write(t, urlFile, webhook.url+"/old")
	d := scene.NewDaemon(t, "--source=ebpf", "--webhook.url-file", urlFile, "--otlp.endpoint", otlp.url)
	d.Wrapper = []string{"env", "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20old-" + secret}
	d.Start()
	// Some chats answer 400 to a webhook that they do not know.
	chat.status.Store(http.StatusBadRequest)
	chatter := scene.StartDaemon(t, "--source=ebpf", "--webhook.url", chat.url, "--webhook.format=slack")
	ids := []string{scene.KillOne(t), scene.KillOne(t), scene.KillOne(t)}
	awaitBacklog(t, d, 3)
	awaitBlock(t, d, "webhook", "404 Not Found; check the URL")
	awaitBlock(t, d, "otlp", "401 Unauthorized; check the token")
	awaitBlock(t, chatter, "webhook", "400 Bad Request, even to the plainest message")

	// The chat is mended at its own end, and the webhook by a new file. The second kill is bad in itself.
	chat.status.Store(0)
	webhook.bad.Store(&ids[1])
	otlp.bad.Store(&ids[1])
	scene.Write(t, urlFile, webhook.url)
	awaitMended(t, d, "webhook", 1)
	awaitMended(t, chatter, "webhook", 0)

	// The token is mended by a restart. This store takes only JSON, which the other tests do not send.
	otlp.takesJSON.Store(true)
	d.Flags = append(d.Flags, "--otlp.protocol=http/json")
	said := d.Stderr()
	d.Stop(syscall.SIGTERM)
	d.Wrapper = []string{"env", "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20" + secret}
	d.Start()
	awaitMended(t, d, "otlp", 1)

	events, records, messages := scene.ParseLines(t, strings.Join(webhook.taken(), "")), decodeOTLP(t, otlp), chat.taken()
	if len(events) != 2 || len(records) != 3 || len(messages) < 3 {
		t.Fatalf("the webhook got %v\nOTLP %v\nand the chat %q", events, records, messages)
	}
	events[0].Expect(t, want{"workload.container_id": ids[0]})
	events[1].Expect(t, want{"workload.container_id": ids[2]})
	records[0].Expect(t, want{"resource.container_id": ids[0]})
	records[1].Expect(t, want{"event_name": "oomwhy.refused", "attributes.oomwhy_seq": 2})
	records[2].Expect(t, want{"resource.container_id": ids[2]})
	// A stand-in comes first if the chat was mended between the two requests.
	for i, message := range messages[len(messages)-3:] {
		if !strings.Contains(message, ids[i][:12]) {
			t.Errorf("message %d is %s, want the kill in %s", i, message, ids[i])
		}
	}
	if warnings := d.Status().List("warnings"); len(warnings) > 0 {
		t.Errorf("after the mending, the status warns: %v", warnings)
	}
	if said += d.Stderr() + chatter.Stderr(); strings.Contains(said, secret) {
		t.Errorf("the secret is in:\n%s", said)
	}
}

func awaitBlock(t *testing.T, d *scene.Daemon, output, cause string) {
	t.Helper()
	scene.Eventually(t, output+" to be blocked", func() bool {
		return scene.Sum(t, d.Metrics(), "oomwhy_output_blocked", `output="`+output+`"`) == 1
	})
	status := d.Status().String()
	if !strings.Contains(status, "blocked at event 1, and events wait in the journal: the receiver answered "+cause) || strings.Contains(status, secret) {
		t.Errorf("want %q and no secret in %s", cause, status)
	}
}

func awaitMended(t *testing.T, d *scene.Daemon, output string, drops float64) {
	t.Helper()
	scene.Eventually(t, output+" to catch up", func() bool {
		metrics, label := d.Metrics(), `output="`+output+`"`
		return scene.Sum(t, metrics, "oomwhy_output_backlog_events", label)+scene.Sum(t, metrics, "oomwhy_output_blocked", label) == 0 &&
			scene.Sum(t, metrics, "oomwhy_dropped_total", `place="`+output+`"`) == drops
	})
}
