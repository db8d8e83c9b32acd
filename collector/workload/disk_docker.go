package workload

import "strings"

// kubeletLabels are what the kubelet puts on a container. Docker keeps them as
// labels and CRI-O as annotations.
type kubeletLabels struct {
	Name      string `json:"io.kubernetes.container.name"`
	Pod       string `json:"io.kubernetes.pod.name"`
	Namespace string `json:"io.kubernetes.pod.namespace"`
	PodUID    string `json:"io.kubernetes.pod.uid"`
}

func (d *disk) fromDocker(id *Identity) *record {
	for dataRoot := range d.dockerRoots(id) {
		var config struct {
			Name   string
			Config struct {
				Image  string
				Labels struct {
					kubeletLabels
					SwarmService string `json:"com.docker.swarm.service.name"`
				}
			}
		}
		if !d.decode(dataRoot+"/containers/"+id.ContainerID+"/config.v2.json", &config) {
			continue
		}
		state := &record{runtime: runtimeDocker, name: strings.TrimPrefix(config.Name, "/"), image: config.Config.Image}
		state.swarmService = config.Config.Labels.SwarmService
		// Any image can carry these labels, so the path has to agree with them.
		if labels := config.Config.Labels; labels.PodUID != "" && labels.PodUID == id.PodUID {
			state.name, state.namespace, state.pod = labels.Name, labels.Namespace, labels.Pod
			state.sandbox = labels.Name == sandboxName
		}
		return state
	}
	return nil
}

// dockerRoots yields the places that may be Docker's data-root, the cheapest first.
func (d *disk) dockerRoots(id *Identity) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		offer := func(root string) bool { return root == "" || yield(root) }
		if !offer("/var/lib/docker") || !offer(d.configuredRoot("/etc/docker")) ||
			!offer(d.mountedRoot(id.ContainerID)) || !offer("/var/snap/docker/common/var-lib-docker") {
			return
		}
		if home := d.home(id.Cgroup); home != "" && offer(home+"/.local/share/docker") {
			offer(d.configuredRoot(home + "/.config/docker"))
		}
	}
}

func (d *disk) configuredRoot(configDir string) string {
	var config struct {
		DataRoot string `json:"data-root"`
	}
	d.decode(configDir+"/daemon.json", &config)
	return config.DataRoot
}

// mountedRoot finds a data-root that was set by a flag or moved by
// userns-remap: a container's /etc/hostname is mounted from it.
func (d *disk) mountedRoot(id string) string {
	for _, state := range []string{"/run/containerd", "/run/docker/containerd/daemon"} {
		var spec struct {
			Mounts []struct{ Source string }
		}
		d.decode(state+"/io.containerd.runtime.v2.task/moby/"+id+"/config.json", &spec)
		for _, mount := range spec.Mounts {
			if root, ok := strings.CutSuffix(mount.Source, "/containers/"+id+"/hostname"); ok {
				return root
			}
		}
	}
	return ""
}
