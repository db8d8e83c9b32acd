package event

import (
	"cmp"
	"strings"
)

// QoS is a Kubernetes pod's class.
type QoS string

// The QoS classes.
const (
	QoSGuaranteed QoS = "guaranteed"
	QoSBurstable  QoS = "burstable"
	QoSBestEffort QoS = "besteffort"
)

// Workload is a container, unit or job. A cgroup of no known shape is a
// workload of its own. Every string here is chosen by the workload or its owner.
type Workload struct {
	// Cgroup is relative to the root of the hierarchy.
	Cgroup string `json:"cgroup"`
	// CgroupCut marks a Cgroup that is only the start of a longer path.
	CgroupCut   bool   `json:"cgroup_cut,omitempty"`
	Runtime     string `json:"runtime,omitempty"`
	ContainerID string `json:"container_id,omitempty"`
	Name        string `json:"name,omitempty"`
	Image       string `json:"image,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Pod         string `json:"pod,omitempty"`
	PodUID      string `json:"pod_uid,omitempty"`
	QoS         QoS    `json:"qos,omitempty"`
	Unit        string `json:"unit,omitempty"`
	Job         string `json:"job,omitempty"`
	// Owner is what outlives the workload and its replicas, such as a Deployment. OwnerKind says what it is.
	Owner     string `json:"owner,omitempty"`
	OwnerKind string `json:"owner_kind,omitempty"`
	// Series replaces a throwaway name in metrics, as "session-*.scope" does.
	Series string `json:"series,omitempty"`
}

// Labels identify a workload's metric series. A restarted container has the
// same ones as before.
type Labels struct {
	Workload  string `json:"workload"`
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
}

// Labels returns the labels of the workload's series.
func (w *Workload) Labels() Labels {
	labels := Labels{Namespace: w.Namespace, Pod: w.Pod, Container: w.Name}
	if w.Namespace != "" && w.Pod != "" {
		labels.Workload = w.Namespace + "/" + w.Pod
		if container := cmp.Or(w.Name, w.ContainerID); container != "" {
			labels.Workload += "/" + container
		}
		return labels
	}
	if w.Name != "" {
		labels.Container = cmp.Or(w.Series, w.Name)
	}
	labels.Workload = cmp.Or(w.Series, w.Name, w.Unit, w.Job, w.ContainerID, w.Cgroup)
	return labels
}

// DisplayName is the short name that people know the workload by. It is not
// escaped for a terminal.
func (w *Workload) DisplayName() string {
	container := cmp.Or(w.Name, shortID(w.ContainerID))
	switch {
	case (w.Namespace == "" || w.Pod == "") && w.Series != "" && w.Series == w.ContainerID:
		// Unit is one inside the container, and not what people know it by.
		return container
	case w.Namespace == "" || w.Pod == "":
		job := w.Job
		if job != "" && strings.Trim(job, "0123456789") == "" {
			// A bare number reads as a count or a pid.
			job = "job " + job
		}
		return cmp.Or(w.Name, w.Unit, job, container, w.Cgroup)
	case container == "":
		return w.Namespace + "/" + w.Pod
	}
	return w.Namespace + "/" + w.Pod + "/" + container
}

// shortID cuts a 64-digit id to the 12 that container tools print.
func shortID(id string) string {
	if len(id) == 64 {
		return id[:12]
	}
	return id
}
