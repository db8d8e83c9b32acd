package workload

import (
	"bytes"
	"encoding/json"
	"strings"
)

// stores returns the DRIVER-containers directories of containers/storage, the
// library in which both CRI-O and Podman keep their containers.
func (d *disk) stores(cgroup string) []string {
	roots := append(d.configuredStorage("/etc/containers"), "/run/containers/storage", "/var/lib/containers/storage")
	if home := d.home(cgroup); home != "" {
		roots = append(roots, home+"/.local/share/containers/storage")
		roots = append(roots, d.configuredStorage(home+"/.config/containers")...)
	}
	var stores []string
	for _, root := range roots {
		for _, name := range d.list(root) {
			if strings.HasSuffix(name, "-containers") {
				stores = append(stores, root+"/"+name)
			}
		}
	}
	return stores
}

// configuredStorage returns the runroot and graphroot that storage.conf sets.
func (d *disk) configuredStorage(configDir string) []string {
	var roots []string
	for line := range strings.Lines(string(d.read(configDir + "/storage.conf"))) {
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if (key == "runroot" || key == "graphroot") && value != "" && len(roots) < 2 {
			root, _, _ := strings.Cut(value[1:], value[:1]) // up to the closing quote
			roots = append(roots, root)
		}
	}
	return roots
}

func (d *disk) fromCRIO(id *Identity) *record {
	for _, store := range d.stores(id.Cgroup) {
		var spec struct {
			Process     specProcess `json:"process"`
			Annotations struct {
				kubeletLabels
				Type  string `json:"io.kubernetes.cri-o.ContainerType"`
				Image string `json:"io.kubernetes.cri-o.ImageName"`
			} `json:"annotations"`
		}
		if !d.decode(store+"/"+id.ContainerID+"/userdata/config.json", &spec) || spec.Annotations.Pod == "" {
			continue
		}
		notes := spec.Annotations
		return &record{
			runtime: runtimeCRIO, name: notes.Name, image: notes.Image,
			namespace: notes.Namespace, pod: notes.Pod, podUID: notes.PodUID,
			sandbox: notes.Type == "sandbox", oomScoreAdj: spec.Process.OOMScoreAdj,
		}
	}
	return nil
}

func (d *disk) fromPodman(id *Identity) *record {
	for _, store := range d.stores(id.Cgroup) {
		// Containers started with --rm are in the volatile list.
		for _, list := range []string{"/volatile-containers.json", "/containers.json"} {
			if state := findStored(d.read(store+list), id.ContainerID); state != nil {
				return state
			}
		}
	}
	return nil
}

// findStored finds a container in a store's list. It decodes from the
// container's own object on, or naming n containers would decode n² objects.
func findStored(list []byte, id string) *record {
	at := bytes.Index(list, []byte(`"`+id+`"`))
	if at < 0 {
		return nil
	}
	// The id is the object's first key.
	start := max(bytes.LastIndexByte(list[:at], '{'), 0)
	var stored struct {
		ID       string
		Names    []string
		Metadata string
	}
	if json.NewDecoder(bytes.NewReader(list[start:])).Decode(&stored) != nil || stored.ID != id || len(stored.Names) == 0 {
		return nil
	}
	state := &record{runtime: runtimePodman, name: stored.Names[0]}
	var metadata struct {
		Image string `json:"image-name"`
	}
	if json.Unmarshal([]byte(stored.Metadata), &metadata) == nil {
		state.image = metadata.Image
	}
	return state
}
