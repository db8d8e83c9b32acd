package workload

import (
	"cmp"

	"github.com/oomwhy/oomwhy/collector/event"
)

// IsPod reports whether the cgroup is a Kubernetes pod's own.
func (id *Identity) IsPod() bool {
	return id.Group && id.Runtime == runtimeKubernetes && id.PodUID != ""
}

// IsPodsRoot reports whether a cgroup is the kubelet's root, whose limit is the node's memory for pods.
func IsPodsRoot(cgroup string) bool {
	id := Identify(cgroup)
	return id.Group && id.Runtime == runtimeKubernetes && id.PodUID == "" && id.QoS == ""
}

// IsSandbox reports whether a workload is known to be a pod's pause container.
func IsSandbox(w *event.Workload) bool {
	return w.Name == sandboxName && (w.PodUID != "" || w.Pod != "")
}

// PodLevelRequest is the request of the container's pod, if the pod makes one as a whole. The
// pod's usage is then what counts, since its containers may share that request in any way.
func (d *Details) PodLevelRequest() *uint64 { return d.podLevelRequest }

// podEntry names a pod's own cgroup, of which a runtime keeps no record, after the pod's containers.
type podEntry struct {
	tracks int
	names  *record
}

// trackPod counts a Track or, with -1, a Forget.
func (d *Directory) trackPod(uid string, change int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	pod := d.podEntries[uid]
	pod.tracks += change
	if pod.tracks <= 0 {
		delete(d.podEntries, uid)
	} else {
		d.podEntries[uid] = pod
	}
}

// namePod gives a container's pod its name. The caller holds d.mu.
func (d *Directory) namePod(cgroup string, state *record) {
	if state.pod == "" {
		return
	}
	uid := cmp.Or(Identify(cgroup).PodUID, state.podUID)
	if pod, tracked := d.podEntries[uid]; tracked && pod.names == nil {
		pod.names = &record{namespace: state.namespace, pod: state.pod}
		d.podEntries[uid] = pod
	}
}
