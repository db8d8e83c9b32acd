package kube

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestTheOwnerOutlivesThePod(t *testing.T) {
	for _, test := range []struct {
		kind, name string
		controller bool
		want       string
	}{
		{"ReplicaSet", "my-api-7d4b9c6f5", true, "Deployment my-api"},
		{"ReplicaSet", "by-hand", true, "ReplicaSet by-hand"},
		{"StatefulSet", "db-7d4b9c6f5", true, "StatefulSet db-7d4b9c6f5"},
		{"DaemonSet", "agent", true, "DaemonSet agent"},
		{"Job", "backup-29455380", true, "CronJob backup"},
		{"Job", "migrate-20260102", true, "Job migrate-20260102"},
		{"Job", "load-1767322800", true, "Job load-1767322800"},
		{"Node", "n1", true, " "},
		{"DaemonSet", "agent", false, " "},
	} {
		var object podObject
		text := fmt.Sprintf(`{"metadata": {"labels": {"pod-template-hash": "7d4b9c6f5"}, "ownerReferences": [
			{"kind": "ConfigMap", "name": "other"}, {"kind": %q, "name": %q, "controller": %t}]}}`, test.kind, test.name, test.controller)
		if err := json.Unmarshal([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		if pod := object.pod(); pod.OwnerKind+" "+pod.Owner != test.want {
			t.Errorf("%+v: got %s %s", test, pod.OwnerKind, pod.Owner)
		}
	}
}

func TestAnArgoRolloutOutlivesItsReplicaSets(t *testing.T) {
	const argo, both = `"rollouts-pod-template-hash": "687d76d795"`, `"rollouts-pod-template-hash": "687d76d795", "pod-template-hash": "7d4b9c6f5"`
	for _, test := range [][4]string{
		{argo, "ReplicaSet", "rollouts-demo-687d76d795", "Rollout rollouts-demo"},
		{argo, "ReplicaSet", "experiment-baseline", "ReplicaSet experiment-baseline"},
		{argo, "StatefulSet", "db-687d76d795", "StatefulSet db-687d76d795"},
		{both, "ReplicaSet", "api-687d76d795", "Rollout api"},
		{both, "ReplicaSet", "api-7d4b9c6f5", "Deployment api"},
	} {
		pod := decodePod(t, fmt.Sprintf(`{"metadata": {"labels": {%s}, "ownerReferences": [
			{"apiVersion": "apps/v1", "kind": %q, "name": %q, "controller": true, "blockOwnerDeletion": true}]}}`, test[0], test[1], test[2]))
		if got := pod.OwnerKind + " " + pod.Owner; got != test[3] {
			t.Errorf("%q: got %s", test, got)
		}
	}
}
