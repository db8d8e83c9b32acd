package slack

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func summarize(events ...*event.Event) *summary {
	s := &summary{}
	for _, e := range events {
		if title(e) != "" {
			s.add(e)
		}
	}
	return s
}

func TestMessages(t *testing.T) {
	var texts []string
	storm := screentest.EveryKind()
	for _, e := range storm {
		if title(e) != "" {
			texts = append(texts, describe(e))
		}
	}
	for i := range uint64(3) {
		e := screentest.EveryKind()[0]
		e.Seq, e.Workload.Pod, e.Workload.Owner, e.Workload.OwnerKind = 10+i, fmt.Sprint("api-", i), "api", "Deployment"
		storm = append(storm, e)
	}
	screentest.Golden(t, "messages", strings.Join(append(texts, summarize(storm...).text()), "\n\n")+"\n")
}

func TestWorkloadsChooseNoMarkupAndShowNoCommandLine(t *testing.T) {
	for _, name := range []string{screentest.Hostile, "<!channel> @here https://a.com", strings.Repeat("<a.com>", 600)} {
		events := screentest.HostileEvents(name)
		events[0].Victims[0].Cmdline = "app s3cr3t"
		events[2].Workload = &event.Workload{Namespace: name, Pod: name, Name: name, Owner: name, OwnerKind: name}
		texts := []string{}
		for _, e := range events {
			// The operator chooses these.
			e.Node = "n1"
			if e.Diagnosis != nil {
				e.Diagnosis.Cause = event.CauseHeap
			}
			texts = append(texts, describe(e))
		}
		for _, text := range append(texts, summarize(events...).text()) {
			screentest.Safe(t, text, 0)
			// Slack cuts a message at 40,000 characters.
			if active.MatchString(text) || strings.Contains(text, "s3cr3t") || len(text) > 10000 {
				t.Errorf("%d bytes:\n%s", len(text), text)
			}
		}
	}
}

func TestASummaryIsBoundedAndNamesALateRepeater(t *testing.T) {
	s := &summary{}
	for i := range 1010 {
		e := screentest.Bare()
		e.Workload = &event.Workload{Cgroup: fmt.Sprint("/job/", min(i, 1000))}
		s.add(e)
	}
	text := s.text()
	if len(s.groups) > maxGroups || !strings.Contains(text, "1010 × OOM kill") || !strings.Contains(text, "• 10 × OOM kill: /job/1000") || !strings.Contains(text, "• 996 others") {
		t.Errorf("%d groups, and:\n%s", len(s.groups), text)
	}
}

// Google Chat answers 400 to any field but its own, such as Slack's mrkdwn.
func TestAMessageAndItsStandInHaveOnlyText(t *testing.T) {
	message := summarize(screentest.Leak()).message()
	for _, body := range [][]byte{message.Body, message.StandIn()} {
		var fields map[string]string
		if err := json.Unmarshal(body, &fields); err != nil || len(fields) != 1 || !strings.Contains(fields["text"], "OOM kill") {
			t.Errorf("got %s, %v", body, err)
		}
	}
}

func TestTheNodeKeepsItsDotsAndHasNoMarkup(t *testing.T) {
	if got := onNode("n_1.example.com<users/all>"); got != " on n_1.example.com‹users/all›" {
		t.Errorf("got %q", got)
	}
}
