package workload

import (
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// kubernetes reads the kubelet's tree under both of its cgroup drivers.
func (w *walk) kubernetes() bool {
	if uid, qos, ok := kubeSlice(w.name); ok {
		if uid == "" {
			return w.tierOfPods(qos)
		}
		return w.pod(runtimeKubernetes, uid, qos)
	}
	if w.name == "kubepods" {
		return w.tierOfPods("")
	}
	if !w.underTier() {
		return w.under(runtimeKubernetes) && isContainerID(w.name) && w.container(runtimeCRI, w.name)
	}
	if qos := tier(w.name); qos != "" {
		return w.tierOfPods(qos)
	}
	uid, ok := between(w.name, "pod", "")
	return ok && w.pod(runtimeKubernetes, uid, podClass(w.tierQoS))
}

// kubeSlice reads [ROOT-]kubepods[-TIER][-podUID].slice.
func kubeSlice(name string) (uid string, qos event.QoS, ok bool) {
	name, isSlice := strings.CutSuffix(name, ".slice")
	if !isSlice {
		return "", "", false
	}
	for part := range strings.SplitSeq(name, "-") {
		switch {
		case !ok:
			ok = part == "kubepods"
		case uid == "" && qos == "" && tier(part) != "":
			qos = tier(part)
		case uid == "" && strings.HasPrefix(part, "pod") && part != "pod":
			uid, qos = strings.ReplaceAll(part[len("pod"):], "_", "-"), podClass(qos)
		default:
			return "", "", false
		}
	}
	return uid, qos, ok
}

func tier(name string) event.QoS {
	if qos := event.QoS(name); qos == event.QoSBurstable || qos == event.QoSBestEffort {
		return qos
	}
	return ""
}

// podClass is the class of a pod in a tier. Guaranteed pods sit in none.
func podClass(tier event.QoS) event.QoS {
	if tier == "" {
		return event.QoSGuaranteed
	}
	return tier
}
