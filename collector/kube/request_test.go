package kube

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPodLevelResizeCountsOnceItIsInForce(t *testing.T) {
	const (
		wanted   = `"resources": {"requests": {"memory": "64Ki"}}, ` + oneApp
		overhead = `, "overhead": {"memory": "4Ki"}`
	)
	status := func(applied, allocated string) string {
		return fmt.Sprintf(`"resources": {"requests": {"cpu": "1", "memory": %q}}, "allocatedResources": {"cpu": "1", "memory": %q}`, applied, allocated)
	}
	// The figures are the pod's request and its container's.
	for _, test := range []struct{ name, spec, status, want string }{
		{"an older kubelet", wanted, "", "[64 64] true"},
		{"deferred", wanted, status("32Ki", "32Ki"), "[32 32] true"},
		{"in progress", wanted, status("32Ki", "64Ki"), "[32 32] true"},
		{"done", wanted, status("64Ki", "64Ki"), "[64 64] true"},
		{"only admitted", wanted, `"allocatedResources": {"memory": "48Ki"}`, "[48 48] true"},
		{"a status without memory", wanted, `"resources": {"requests": {"cpu": "1"}}`, "[64 64] true"},
		{"overhead, and an older kubelet", wanted + overhead, "", "[68 64] true"},
		{"overhead, while it runs", wanted + overhead, status("32Ki", "36Ki"), "[36 32] true"},
		{"overhead, after it has ended", wanted + overhead, status("36Ki", "36Ki"), "[36 32] true"},
		{"the total of an ordinary pod", `"containers": [{"name": "app"}, {"name": "b", "resources": {"requests": {"memory": "8Ki"}}}]`, status("8Ki", "8Ki"), "[8 0] false"},
	} {
		pod := decodePod(t, `{"spec": {`+test.spec+`}, "status": {`+test.status+`}}`)
		if got := fmt.Sprint(sizes(pod.Request, pod.Container("app", "").Request), " ", pod.PodLevelRequest); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestAPodKeepsTheRequestOfItsLargestInitContainer(t *testing.T) {
	// A plus marks a sidecar. The pod's one regular container asks for 16Ki.
	for inits, want := range map[string]string{
		"64Ki": "[64]", "8Ki": "[16]", "64Ki 32Ki": "[64]", "+8Ki": "[24]", "+8Ki 64Ki": "[72]", "64Ki +8Ki": "[64]", "20Ki +8Ki": "[24]", "lots": "[unknown]",
	} {
		var specs []string
		for i, field := range strings.Fields(inits) {
			quantity, isSidecar := strings.CutPrefix(field, "+")
			spec := fmt.Sprintf(`"name": "init-%d", "resources": {"requests": {"memory": %q}}`, i, quantity)
			if isSidecar {
				spec += `, "restartPolicy": "Always"`
			}
			specs = append(specs, "{"+spec+"}")
		}
		pod := decodePod(t, `{"spec": {"initContainers": [`+strings.Join(specs, ", ")+`],
			"containers": [{"name": "app", "resources": {"requests": {"memory": "16Ki"}}}]},
			"status": {"initContainerStatuses": [{"name": "init-0", "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}]}}`)
		if got, own := sizes(pod.Request), sizes(pod.Container("app", "").Request); got != want || own != "[16]" {
			t.Errorf("%s: the pod has %s and its container %s, want %s and [16]", inits, got, own, want)
		}
	}
}

func TestAPodThatAsksForNothingHasNoOverhead(t *testing.T) {
	if got := sizes(decodePod(t, `{"spec": {`+oneApp+`, "overhead": {"memory": "4Ki"}}}`).Request); got != "[0]" {
		t.Errorf("got %s", got)
	}
}
