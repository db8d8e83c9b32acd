package workload

import (
	"cmp"
	"strings"
)

// taskDirectories hold a NAMESPACE/ID/config.json for each running container.
func taskDirectories() []string {
	const tasks = "/io.containerd.runtime.v2.task"
	return []string{
		"/run/containerd" + tasks,
		"/run/k3s/containerd" + tasks, // RKE2's too
		"/run/k0s/containerd" + tasks,
		"/var/snap/microk8s/common/run/containerd" + tasks,
	}
}

// specProcess is the one part of an OCI spec's process that is needed.
type specProcess struct {
	OOMScoreAdj *int `json:"oomScoreAdj"`
}

func (d *disk) fromContainerd(id *Identity) *record {
	for _, tasks := range taskDirectories() {
		for _, namespace := range d.list(tasks) {
			if namespace == "moby" { // Docker's, whose names are elsewhere
				continue
			}
			if state := d.fromBundle(tasks + "/" + namespace + "/" + id.ContainerID); state != nil {
				return state
			}
		}
	}
	return nil
}

// fromContainerdPath finds out whether a cgroup is containerd's /NAMESPACE/NAME.
func (d *disk) fromContainerdPath(cgroup string) *record {
	for _, tasks := range taskDirectories() {
		if state := d.fromBundle(tasks + cgroup); state != nil {
			state.id = cgroup[strings.LastIndex(cgroup, "/")+1:]
			state.name = cmp.Or(state.name, state.id)
			return state
		}
	}
	return nil
}

func (d *disk) fromBundle(bundle string) *record {
	var spec struct {
		Process     specProcess `json:"process"`
		Annotations struct {
			Type        string `json:"io.kubernetes.cri.container-type"`
			Name        string `json:"io.kubernetes.cri.container-name"`
			Image       string `json:"io.kubernetes.cri.image-name"`
			Pod         string `json:"io.kubernetes.cri.sandbox-name"`
			Namespace   string `json:"io.kubernetes.cri.sandbox-namespace"`
			PodUID      string `json:"io.kubernetes.cri.sandbox-uid"`
			NerdctlName string `json:"nerdctl/name"`
		} `json:"annotations"`
	}
	if !d.decode(bundle+"/config.json", &spec) {
		return nil
	}
	notes := spec.Annotations
	return &record{
		runtime: runtimeContainerd, name: cmp.Or(notes.Name, notes.NerdctlName), image: notes.Image,
		namespace: notes.Namespace, pod: notes.Pod, podUID: notes.PodUID,
		sandbox: notes.Type == "sandbox", oomScoreAdj: spec.Process.OOMScoreAdj,
	}
}
