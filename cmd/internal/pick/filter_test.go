package pick

import (
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestNamed(t *testing.T) {
	pod := screentest.Pod("api-0", "app")
	for name, want := range map[string]bool{
		"shop/api-0/app": true, "shop/api-0": true, "api-0": true, "app": true, "3f9c01": true, pod.Cgroup: true,
		"": false, "ap": false, "3f": false, "shop": false, "/": false, "api": false,
	} {
		if Named(pod, name) != want {
			t.Errorf("Named(%q) is %t", name, !want)
		}
	}
	if !Named(&event.Workload{Name: "a\nb"}, `a\nb`) || !Named(screentest.Oomd().Workload, "build") {
		t.Error("a name as shown, or a unit without its suffix, does not match")
	}
}
