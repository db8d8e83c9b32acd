package workload

import (
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// engine reads the cgroups of OCI containers: PREFIX-ID, PREFIX-ID.scope, or a
// bare id below a directory that may name the engine.
func (w *walk) engine() bool {
	if found, ok := prefixedContainer(w.name); ok {
		return w.enclose(found)
	}
	if isContainerID(w.name) {
		return w.container(engineOfDirectory(w.parent), w.name)
	}
	runtime := engineOfDirectory(w.name)
	return w.level == 1 && runtime != runtimeUnknown && w.group(event.Workload{Runtime: runtime})
}

func engineOfDirectory(name string) string {
	switch name {
	case "docker", "moby":
		return runtimeDocker
	case "default", "k8s.io":
		return runtimeContainerd
	}
	return runtimeUnknown
}

func prefixedContainer(name string) (event.Workload, bool) {
	name = strings.TrimSuffix(name, ".scope")
	if id, ok := strings.CutPrefix(name, "kata_"); ok {
		return event.Workload{Runtime: runtimeKata, ContainerID: id}, isContainerID(id)
	}
	prefix, id := cutLast(name, "-")
	return engineContainer(prefix, id)
}

// engineContainer reads the prefix and the id that an engine hands to runc.
func engineContainer(prefix, id string) (event.Workload, bool) {
	found := event.Workload{ContainerID: id}
	switch prefix {
	case "docker":
		if isBuildID(id) {
			return buildStep(id), true
		}
		found.Runtime = runtimeDocker
	case "cri-containerd", "nerdctl":
		found.Runtime = runtimeContainerd
	case "crio":
		found.Runtime = runtimeCRIO
	case "crio-conmon":
		found.Runtime, found.Unit = runtimeCRIO, unitConmon
	case "libpod":
		found.Runtime = runtimePodman
	case "libpod-conmon":
		found.Runtime, found.Unit = runtimePodman, unitConmon
	}
	return found, found.Runtime != "" && isContainerID(id)
}

// colonForm reads SLICE:PREFIX:ID, which is what a path meant for systemd
// becomes when the runtime writes to cgroupfs instead.
func (w *walk) colonForm() bool {
	slice, rest, ok := strings.Cut(w.name, ":")
	if !ok {
		return false
	}
	prefix, id, _ := strings.Cut(rest, ":")
	found, ok := engineContainer(prefix, id)
	if uid, qos, _ := kubeSlice(slice); uid != "" {
		found.PodUID, found.QoS = uid, qos
	}
	return ok && w.enclose(found)
}

// podman reads Podman's pods, its shared conmon, and a container that lives
// inside its own systemd unit.
func (w *walk) podman() bool {
	if id, ok := strings.CutPrefix(w.name, "libpod-payload-"); ok && isContainerID(id) {
		found := event.Workload{Runtime: runtimePodman, ContainerID: id}
		if w.under(runtimeSystemd) && !w.found.Group {
			found.Unit, found.Series = w.found.Unit, w.found.Series
		}
		return w.enclose(found)
	}
	if slice, ok := strings.CutSuffix(w.name, ".slice"); ok {
		_, id, _ := strings.Cut(slice, "libpod_pod_")
		return isContainerID(id) && w.pod(runtimePodman, id, "")
	}
	switch {
	case w.name == "libpod_parent":
		return w.group(event.Workload{Runtime: runtimePodman})
	case w.name == "conmon" && w.under(runtimePodman) && w.found.Group:
		return w.enclose(event.Workload{Runtime: runtimePodman, Unit: unitConmon})
	}
	return w.parent == "libpod_parent" && isContainerID(w.name) && w.pod(runtimePodman, w.name, "")
}

func (w *walk) buildKit() bool {
	if w.name == "buildkit" && (w.level == 1 || w.underTop("docker")) {
		return w.group(event.Workload{Runtime: "buildkit"})
	}
	return w.parent == "buildkit" && isBuildID(w.name) && w.enclose(buildStep(w.name))
}

func isBuildID(s string) bool { return len(s) == 25 && isNumeral(s, 'z') }

func buildStep(id string) event.Workload {
	return event.Workload{Runtime: "buildkit", ContainerID: id, Series: "buildkit-*"}
}
