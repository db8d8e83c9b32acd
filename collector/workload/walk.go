package workload

import "github.com/oomwhy/oomwhy/collector/event"

// walk reads a path from the root down. No rule looks ahead, which is why a
// prefix of a path is always read the same way as the path.
type walk struct {
	cgroup string // the path up to and including name
	name   string
	parent string // the name before
	depth  int    // 1 for a child of the root
	level  int    // like depth, but counted from the innermost container or job

	found    Identity       // what the cgroup read last belongs to
	direct   bool           // found is that very cgroup, not an ancestor of it
	owner    event.Workload // the innermost match that is no group
	enclosed bool           // owner is a container or a job
	podUID   string         // of the innermost pod

	tierDepth int       // of the innermost tier of pods, or 0
	tierQoS   event.QoS // its class; the kubelet's root has none
}

func (w *walk) step(cgroup, name string) {
	w.cgroup, w.parent, w.name = cgroup, w.name, name
	w.depth++
	w.level++
	// systemd comes late, since most runtimes name their cgroups like units.
	matched := w.execJob() || w.colonForm() || w.kubernetes() || w.podman() || w.buildKit() ||
		w.ecs() || w.yarn() || w.engine() || w.lxc() || w.machine() || w.nomad() || w.mesos() ||
		w.slurm() || w.garden() || w.systemd() || w.talos()
	switch {
	case matched:
	case w.owner.Cgroup != "":
		w.found = Identity{Workload: w.owner}
	default:
		w.found = Identity{Workload: event.Workload{Cgroup: cgroup, PodUID: w.podUID}}
	}
	w.direct = w.found.Cgroup == cgroup
}

// under reports whether the parent cgroup is a group or workload of the runtime.
func (w *walk) under(runtime string) bool { return w.direct && w.found.Runtime == runtime }

// top reports whether this cgroup has the name and is a child of the root, be
// it the host's root or a container's.
func (w *walk) top(name string) bool { return w.level == 1 && w.name == name }

// underTop reports whether top(name) held for the parent.
func (w *walk) underTop(name string) bool { return w.level == 2 && w.parent == name }

// underTier reports whether the parent cgroup is the kubelet's root or one of its tiers.
func (w *walk) underTier() bool { return w.tierDepth > 0 && w.tierDepth == w.depth-1 }

// The methods below record a match. They return false if it does not count.

// group records a holder of workloads. Inside a container such a cgroup is
// merely part of the container.
func (w *walk) group(found event.Workload) bool {
	if w.enclosed {
		return false
	}
	found.Cgroup = w.cgroup
	w.found = Identity{Workload: found, Group: true}
	return true
}

// tierOfPods records the kubelet's root or one of its tiers. Like any group, it
// is part of a container that it is in, but the pods below it are still read.
func (w *walk) tierOfPods(qos event.QoS) bool {
	w.tierDepth, w.tierQoS = w.depth, qos
	if w.enclosed {
		w.found = Identity{Workload: w.owner}
		return true
	}
	return w.pod(runtimeKubernetes, "", qos)
}

// pod records a pod. It has a name of its own, so it is a group even inside a container.
func (w *walk) pod(runtime, uid string, qos event.QoS) bool {
	w.podUID = uid
	w.found = Identity{Workload: event.Workload{Cgroup: w.cgroup, Runtime: runtime, PodUID: uid, QoS: qos}, Group: true}
	return true
}

// service records a workload that yields to any unit inside it.
func (w *walk) service(found event.Workload) bool {
	found.Cgroup = w.cgroup
	w.found, w.owner = Identity{Workload: found}, found
	return true
}

// enclose records a container or a job, which owns every cgroup below it up to
// the next container or job.
func (w *walk) enclose(found event.Workload) bool {
	if found.ContainerID != "" && found.ContainerID == w.owner.ContainerID && isMonitor(&found) == isMonitor(&w.owner) {
		return false // on cgroup v1 a container's path can repeat inside itself
	}
	if found.PodUID == "" {
		found.PodUID = w.podUID
	}
	// The class promises memory to the pod's own containers, not to those they start.
	if w.under(runtimeKubernetes) && w.podUID != "" {
		found.QoS = w.found.QoS
	}
	w.enclosed, w.level, w.podUID = true, 0, found.PodUID
	return w.service(found)
}

func (w *walk) container(runtime, id string) bool {
	return w.enclose(event.Workload{Runtime: runtime, ContainerID: id})
}

// named records a container whose id is the name that people know.
func (w *walk) named(runtime, name string) bool {
	return name != "" && w.enclose(event.Workload{Runtime: runtime, ContainerID: name, Name: name})
}
