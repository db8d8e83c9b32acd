package kube

import (
	"strconv"
	"strings"
)

// A CronJob ends its Jobs' names with their scheduled time, in minutes since 1970. These
// bounds, the years 2021 and 2160, keep out a date such as 20260102 and a time in seconds.
const firstCronMinute, lastCronMinute = 26_800_000, 99_999_999

type ownerReference struct {
	Kind, Name string
	Controller bool
}

// podLabels has the hashes with which a Deployment and an Argo Rollout end the names of their ReplicaSets.
type podLabels struct {
	TemplateHash string `json:"pod-template-hash"`
	RolloutHash  string `json:"rollouts-pod-template-hash"`
}

// owner returns the controller that people deploy, which outlives the pod and its rollout.
// It goes by names, since reading ReplicaSets and Jobs would need more access.
func (o *podObject) owner() (name, kind string) {
	for _, reference := range o.Metadata.OwnerReferences {
		// Every static pod's mirror refers to the Node, which would make them all one workload.
		if reference.Controller && reference.Kind != "Node" {
			return reference.deployed(o.Metadata.Labels)
		}
	}
	return "", ""
}

func (r ownerReference) deployed(labels podLabels) (name, kind string) {
	dash := strings.LastIndex(r.Name, "-")
	if dash <= 0 {
		return r.Name, r.Kind
	}
	stem, suffix := r.Name[:dash], r.Name[dash+1:]
	switch {
	case r.Kind == "ReplicaSet" && suffix == labels.TemplateHash:
		return stem, "Deployment"
	case r.Kind == "ReplicaSet" && suffix == labels.RolloutHash:
		return stem, "Rollout"
	case r.Kind == "Job" && isCronMinute(suffix):
		return stem, "CronJob"
	}
	return r.Name, r.Kind
}

func isCronMinute(text string) bool {
	minute, err := strconv.Atoi(text)
	return err == nil && minute >= firstCronMinute && minute <= lastCronMinute
}
