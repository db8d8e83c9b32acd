package kube

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestWhyAPodIsStopped(t *testing.T) {
	for object, want := range map[string]string{
		`{"metadata": {"deletionGracePeriodSeconds": 30}}`:                                      "The pod was deleted, with a grace period of 30 s.",
		`{"status": {"reason": "DeadlineExceeded", "message": "Pod was active too long"}}`:      "DeadlineExceeded: Pod was active too long",
		`{"status": {"reason": "Evicted", "message": "The node was low on resource: memory."}}`: "Evicted: " + lowOnMemory,
		`{"status": {"phase": "Running"}}`:                                                      "",
		`{"metadata": {"deletionGracePeriodSeconds": 30}, "status": {"conditions": [
			{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "message": "preempting"}]}}`: "PreemptionByScheduler: preempting",
	} {
		var o podObject
		if err := json.Unmarshal([]byte(object), &o); err != nil || o.pod().StopReason != want || o.pod().StoppedForMemory() != strings.HasPrefix(want, "Evicted") {
			t.Errorf("%s gives %q, %v", object, o.pod().StopReason, err)
		}
	}
}
