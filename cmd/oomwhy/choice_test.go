package main

import (
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestANameThatFitsSeveralWorkloadsSaysWhichWasChosen(t *testing.T) {
	first, restarted, second := screentest.Leak(), screentest.Leak(), screentest.Leak()
	restarted.Workload.Cgroup += "-again"
	second.Workload = screentest.Pod("api-1", "app")
	d := screentest.NewDaemon(t).Start(first, restarted, second)
	for name, want := range map[string]string{
		"app":   `"app" fits several workloads; this is shop/api-1/app, not shop/api-0/app`,
		"api-0": "",
	} {
		got := ask(t.Context(), d, "explain "+name)
		if got.status != 0 || !strings.Contains(got.stderr, want) || want == "" && got.stderr != "" {
			t.Errorf("%s: got %+v, want the notice %q", name, got, want)
		}
	}
}
