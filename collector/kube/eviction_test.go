package kube

import (
	"encoding/json"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

const (
	figures = "Threshold quantity: 100Mi, available: 50Ki. "
	overuse = "Container app was using 300Ki, request is 64Ki, has larger consumption of memory. "
	oneApp  = `"containers": [{"name": "app"}]`
)

func decodePod(t *testing.T, text string) *Pod {
	t.Helper()
	var object podObject
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object.pod()
}

func sizes(all ...*uint64) string {
	var texts []any
	for _, size := range all {
		if size == nil {
			texts = append(texts, "unknown")
		} else {
			texts = append(texts, *size>>10)
		}
	}
	return fmt.Sprint(texts)
}

func TestOnlyAnEvictionForMemoryIsOne(t *testing.T) {
	for _, test := range []struct{ phase, reason, message, spec, want string }{
		{"Failed", "Evicted", lowOnMemory + " " + figures + overuse, oneApp, "[102400 50 300]"},
		{"Failed", "Evicted", lowOnMemory + " " + figures + overuse, `"containers": [{"name": "app"}, {"name": "b"}]`, "[102400 50 unknown]"},
		{"Failed", "Evicted", lowOnMemory + " Pod a was using 9Ki, request is 1Ki, has larger consumption of memory. ", "", "[unknown unknown 9]"},
		{"Failed", "Evicted", lowOnMemory + " Threshold quantity: 1.5Ki, available: -8Ki. ", oneApp, "[1 0 unknown]"},
		{"Failed", "Evicted", lowOnMemory + " Container app was using 300Ki, which exceeds its request of 0. ", oneApp, "[unknown unknown 300]"},
		{"Failed", "Evicted", "The node was low on resource: ephemeral-storage. " + figures, oneApp, "none"},
		{"Failed", "Evicted", "Pod was rejected: The node had condition: [MemoryPressure]. ", oneApp, "none"},
		{"Failed", "Evicted", `Usage of EmptyDir volume "memory" exceeds the limit "1Mi". `, oneApp, "none"},
		{"Failed", "Terminated", "Pod was terminated in response to imminent node shutdown.", oneApp, "none"},
		{"Running", "", "", oneApp, "none"},
	} {
		pod := decodePod(t, fmt.Sprintf(`{"spec": {%s}, "status": {"phase": %q, "reason": %q, "message": %q, "conditions": [
			{"type": "Ready", "lastTransitionTime": null},
			{"type": "DisruptionTarget", "reason": "TerminationByKubelet", "lastTransitionTime": "2026-01-02T03:04:05Z"}]}}`,
			test.spec, test.phase, test.reason, test.message))
		got := "none"
		if e := pod.Eviction; e != nil {
			got = sizes(e.Threshold, e.Available, e.WorkingSet)
			if e.Time.Format(time.TimeOnly) != "03:04:05" {
				t.Errorf("%s: the time is %s", test.message, e.Time)
			}
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", test.message, got, test.want)
		}
	}
}

func TestAnEvictionThatOnlyTheConditionRecords(t *testing.T) {
	const low = lowOnMemory + " " + figures + overuse
	for _, test := range []struct{ phase, status, reason, message, want string }{
		{"Succeeded", "True", "TerminationByKubelet", low, "[102400 50 300]"},
		{"Failed", "True", "TerminationByKubelet", low, "[102400 50 300]"},
		{"Running", "True", "TerminationByKubelet", low, "none"},
		{"Succeeded", "False", "TerminationByKubelet", low, "none"},
		{"Succeeded", "True", "EvictionByEvictionAPI", low, "none"},
		{"Succeeded", "True", "TerminationByKubelet", "The node was low on resource: ephemeral-storage. " + figures, "none"},
		{"Succeeded", "True", "TerminationByKubelet", "Pod was terminated in response to imminent node shutdown.", "none"},
		{"Failed", "True", "TerminationByKubelet", "Pod was preempted by Kubelet to accommodate a critical pod.", "none"},
	} {
		pod := decodePod(t, fmt.Sprintf(`{"spec": {%s}, "status": {"phase": %q, "conditions": [
			{"type": "Ready", "status": "False", "reason": "PodCompleted", "lastTransitionTime": "2026-01-02T03:04:09Z"},
			{"type": "DisruptionTarget", "status": %q, "reason": %q, "message": %q, "lastTransitionTime": "2026-01-02T03:04:05Z"}]}}`,
			oneApp, test.phase, test.status, test.reason, test.message))
		got := "none"
		if e := pod.Eviction; e != nil {
			got = sizes(e.Threshold, e.Available, e.WorkingSet)
			if e.Time.Format(time.TimeOnly) != "03:04:05" || e.Message+" " != low {
				t.Errorf("%v: the time is %s and the message is %q", test, e.Time, e.Message)
			}
		}
		if got != test.want {
			t.Errorf("%v: got %s", test, got)
		}
	}
}

func TestTheWholePodsRequest(t *testing.T) {
	asking := func(name, more string) string {
		return fmt.Sprintf(`{"name": %q, %s "resources": {"requests": {"memory": "8Ki"}}}`, name, more)
	}
	two := `"containers": [` + asking("a", "") + `, ` + asking("b", "") + `]`
	for spec, want := range map[string]string{
		oneApp:                                  "[0] false",
		two:                                     "[16] false",
		two + `, "overhead": {"memory": "1Ki"}`: "[17] false",
		two + `, "initContainers": [` + asking("setup", "") + `, ` + asking("proxy", `"restartPolicy": "Always",`) + `]`: "[24] false",
		two + `, "resources": {"requests": {"memory": "64Ki"}}`:                                                          "[64] true",
		two + `, "resources": {"requests": {"cpu": "1"}}`:                                                                "[16] false",
	} {
		pod := decodePod(t, `{"spec": {`+spec+`}}`)
		if got := fmt.Sprint(sizes(pod.Request), " ", pod.PodLevelRequest); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

func TestAnEvictedPodIsHandedOverOnce(t *testing.T) {
	evicted := func(uid, version string) string {
		return fmt.Sprintf(`{"metadata": {"uid": %q, "name": %[1]q, "resourceVersion": %q},
			"status": {"phase": "Failed", "reason": "Evicted", "message": %q}}`, uid, version, lowOnMemory)
	}
	play(t, func(t *testing.T, s *script, pods *Pods) {
		expectTaken := func(want string) {
			t.Helper()
			var names []string
			for _, pod := range pods.TakeEvicted() {
				names = append(names, pod.Name)
			}
			if got := fmt.Sprint(names); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		synctest.Wait()
		if pods.Gone("a") {
			t.Error("a pod is gone before the first list")
		}
		s.answer("0", 200, listJSON("1", evicted("a", "1"), podJSON("b", "b", "1", ""), podJSON("c", "c", "1", "")))
		expectTaken("[a]")
		s.answer("1", 200, change("MODIFIED", evicted("b", "2"))+change("MODIFIED", evicted("b", "3"))+
			change("DELETED", evicted("b", "4"))+change("DELETED", evicted("c", "5")))
		expectTaken("[b c]")
		s.answer("5", 410, "{}")
		s.answer("0", 200, listJSON("6", evicted("a", "1")))
		expectTaken("[]")
		time.Sleep(keepDeleted)
		if pods.Gone("a") || !pods.Gone("b") {
			t.Error("want only the deleted pod gone")
		}
	})
}
