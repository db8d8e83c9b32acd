package kube

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestParseQuantity(t *testing.T) {
	for text, want := range map[string]uint64{
		"0": 0, "128974848": 128974848, "129e6": 129e6, "1E3": 1000, "15e-1": 2, "129M": 129e6, "1k": 1000, "1E": 1e18,
		"123Mi": 123 << 20, "1.5Gi": 3 << 29, "+.5Ki": 512, "2Ei": 2 << 60, "128974848000m": 128974848, "400m": 1, "010": 10,
	} {
		if got, ok := parseQuantity(text); got != want || !ok {
			t.Errorf("%s: got %d, %v, want %d", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "Mi", "-1", "1K", "1mi", "1 ", "1MiB", "1.2.3", "1/2", "16Ei", "1e999", "1x3"} {
		if got, ok := parseQuantity(text); ok {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func TestTheRequestInForce(t *testing.T) {
	const (
		app    = `[{"name": "app", "resources": {"requests": {"memory": "64"}}}]`
		shared = `"resources": {"requests": {"memory": "99"}}`
	)
	for _, test := range []struct{ name, spec, status, want string }{
		{"regular", `"containers": ` + app, "", "64"},
		{"init or sidecar", `"initContainers": ` + app, "", "64"},
		{"ephemeral", `"ephemeralContainers": [{"name": "app"}]`, "", "0"},
		{"CPU only", `"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]`, "", "0"},
		{"resize pending", `"containers": ` + app, `"resources": {"requests": {"memory": "32"}}, "allocatedResources": {"memory": "48"}`, "32"},
		{"resize admitted", `"containers": ` + app, `"allocatedResources": {"memory": "48"}`, "48"},
		{"an empty status", `"containers": ` + app, `"resources": {}`, "64"},
		{"the pod's alone", shared + `, "containers": [{"name": "app"}]`, "", "99"},
		{"the pod's shared", shared + `, "containers": [{"name": "app"}, {"name": "b"}]`, "", "unknown"},
		{"unreadable", `"containers": [{"name": "app", "resources": {"requests": {"memory": "lots"}}}]`, "", "unknown"},
	} {
		if test.status != "" {
			test.status += ", "
		}
		var object podObject
		text := fmt.Sprintf(`{"spec": {%s}, "status": {"containerStatuses": [{%s"name": "app", "containerID": "cri-o://new",
			"lastState": {"terminated": {"containerID": "cri-o://old"}}}]}}`, test.spec, test.status)
		if err := json.Unmarshal([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		pod := object.pod()
		container, got := pod.Container("app", ""), "unknown"
		if container.Request != nil {
			got = fmt.Sprint(*container.Request)
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
		if pod.Container("", "new") != container || pod.Container("", "old") != container || pod.Container("", "") != nil {
			t.Errorf("%s: the ids do not find the container", test.name)
		}
	}
}
