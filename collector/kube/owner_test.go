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
