//go:build guest

package receivers

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestSlackGetsShortMessagesAndThenASummary(t *testing.T) {
	chat, store := newReceiver(t), newReceiver(t)
	store.url += "/wrong"
	d := scene.NewDaemon(t, "--source=ebpf", "--node-name=n1")
	sendTo(t, d, "slack", chat, store)
	d.Start()
	c := scene.NewCgroup(t, "/<!channel> @here example.com", scene.Limits{Limit: 8})
	for range 8 {
		c.Start("exec " + scene.Hog(16)).WaitKilled()
	}
	scene.Eventually(t, "the summary", func() bool { return chat.has("more events") })
	scene.Eventually(t, "the chat's backlog", func() bool {
		return scene.Sum(t, d.Metrics(), "oomwhy_output_backlog_events", `output="webhook"`) == 0
	})

	var texts []string
	for _, body := range chat.taken() {
		texts = append(texts, scene.ParseJSON(t, body).Text("text"))
	}
	all := strings.Join(texts, "\n\n")
	t.Logf("the channel:\n%s", all)
	if len(texts) != 6 || !strings.HasPrefix(texts[5], "3 more events on n1: 3 × OOM kill (limit_exceeded)") {
		t.Fatal("want five messages and a summary of three")
	}
	for _, part := range []string{"OOM kill on n1: /‹!channel› [@]here example[.]com (limit_exceeded)", "\nCause: heap", "\nFix: ", "oomwhy explain 1"} {
		if !strings.Contains(texts[0], part) {
			t.Errorf("the first message lacks %q", part)
		}
	}
	for _, active := range []string{"<", "@here", "example.com"} {
		if strings.Contains(all, active) {
			t.Errorf("a message has %q", active)
		}
	}

	// The other output was blocked all along, and held nothing up.
	metrics := d.Metrics()
	if waiting := scene.Sum(t, metrics, "oomwhy_output_backlog_events", `output="otlp"`); waiting < 8 || scene.Sum(t, metrics, "oomwhy_dropped_total", `place="otlp"`) != 0 {
		t.Errorf("%g events wait, want the 8 kills and no drop", waiting)
	}
	if status := d.Status().String(); !strings.Contains(status, "404 Not Found; check the URL") || strings.Contains(status+d.Stderr(), secret) {
		t.Errorf("want the refusal and no secret in:\n%s\n%s", status, d.Stderr())
	}
}

func TestAProfileReachesJSONAndOTLPButNotSlack(t *testing.T) {
	hook, chat, store := newReceiver(t), newReceiver(t), newReceiver(t)
	json, slack := scene.NewDaemon(t), scene.NewDaemon(t)
	sendTo(t, json, "json", hook, newReceiver(t))
	sendTo(t, slack, "slack", chat, store)
	json.Start()
	slack.Start()
	scene.NewCgroup(t, "/leak.service", scene.Limits{Limit: 96}).Start("exec oomwhy balloon 200M --step 1M --interval 100ms").WaitKilled()

	posted, profile := json.WaitEvent(want{"kind": "profile"}), slack.WaitEvent(want{"kind": "profile"})
	awaitBacklog(t, json, 0)
	awaitBacklog(t, slack, 0)
	if got := scene.Select(scene.ParseLines(t, strings.Join(hook.taken(), "")), want{"kind": "profile"}); len(got) != 1 || got[0].String() != posted.String() {
		t.Errorf("the webhook got %v, want %s", got, posted)
	}
	records := scene.Select(decodeOTLP(t, store), want{"event_name": "oomwhy.profile", "attributes.oomwhy_profile_kill_seq": profile.Int("profile.kill_seq")})
	if len(records) != 1 || !strings.Contains(records[0].Text("attributes.oomwhy_profile_stacks"), ";"+profile.Text("profile.stacks.0.frames.0")+" ") {
		t.Errorf("OTLP got %v, want the stacks of %s", records, profile)
	}
	// In a slow guest the leak lasts long enough for a warning, which Slack gets too.
	warnings := len(slack.Events(want{"kind": "warning"}))
	if messages := chat.taken(); len(messages) != warnings+1 || !strings.Contains(messages[warnings], "OOM kill") {
		t.Errorf("Slack got %q, want only %d warnings and the kill", messages, warnings)
	}
}
