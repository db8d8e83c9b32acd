package workload

import (
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// execJob reads the cgroup of an `oomwhy exec`, wherever it is.
func (w *walk) execJob() bool {
	name, ok := between(strings.TrimSuffix(w.name, ".scope"), ExecPrefix, "")
	if !ok {
		return false
	}
	found := event.Workload{Runtime: "oomwhy", Job: name}
	if isDigits(name) {
		found.Series = ExecPrefix + "*"
	}
	return w.enclose(found)
}

// nomad reads ALLOCATION, ALLOCATION.TASK and ALLOCATION.TASK.scope.
func (w *walk) nomad() bool {
	if w.top("nomad") {
		return w.group(event.Workload{Runtime: "nomad"})
	}
	allocation, task, _ := strings.Cut(strings.TrimSuffix(w.name, ".scope"), ".")
	inNomad := strings.Contains(w.cgroup, "/nomad/") || strings.Contains(w.cgroup, "/nomad.slice/")
	if !inNomad || !isUUID(allocation) {
		return false
	}
	found := event.Workload{Runtime: "nomad", ContainerID: allocation, Job: task}
	if task != "" {
		// Many jobs have a task called "web". The path lacks the job, so the allocation's short id tells them apart.
		shortID, _, _ := strings.Cut(allocation, "-")
		found.Series = task + "-" + shortID
	}
	return w.enclose(found)
}

func (w *walk) mesos() bool {
	switch {
	case w.parent != "mesos":
		return w.top("mesos") && w.group(event.Workload{Runtime: "mesos"})
	case isUUID(w.name):
		return w.container("mesos", w.name)
	case w.name == "agent" || w.name == "slave":
		return w.under("mesos") && w.service(event.Workload{Runtime: "mesos", Unit: "agent"})
	}
	// framework_ID_executor_NAME_tag_UUID
	rest, id := cutLast(w.name, "_tag_")
	_, executor, ok := strings.Cut(rest, "_executor_")
	return ok && isUUID(id) && w.enclose(event.Workload{Runtime: "mesos", ContainerID: id, Job: executor})
}

// ecs reads a task and the containers in it.
func (w *walk) ecs() bool {
	if task, ok := between(w.name, "ecstasks-", ".slice"); ok {
		return w.group(event.Workload{Runtime: runtimeECS, Job: task})
	}
	if w.top("ecs") {
		return w.group(event.Workload{Runtime: runtimeECS})
	}
	if !w.under(runtimeECS) || !w.found.Group {
		return false
	}
	task := w.found.Job
	if task == "" {
		return !isContainerID(w.name) && w.group(event.Workload{Runtime: runtimeECS, Job: w.name})
	}
	id := strings.TrimSuffix(strings.TrimPrefix(w.name, "docker-"), ".scope")
	return (isContainerID(id) || strings.HasPrefix(id, task)) &&
		w.enclose(event.Workload{Runtime: runtimeECS, ContainerID: id, Job: task})
}

// yarn reads container_[eEPOCH_]CLUSTER_APPLICATION_ATTEMPT_NUMBER, and the
// Docker container that may run inside it.
func (w *walk) yarn() bool {
	if w.name == "hadoop-yarn" {
		return w.group(event.Workload{Runtime: runtimeYARN})
	}
	if w.under(runtimeYARN) && isContainerID(w.name) {
		return w.enclose(event.Workload{Runtime: runtimeYARN, ContainerID: w.name, Job: w.found.Job})
	}
	rest, ok := strings.CutPrefix(w.name, "container_")
	if !ok {
		return false
	}
	if epoch, after, _ := strings.Cut(rest, "_"); isNumbered(epoch, "e") {
		rest = after
	}
	rest, number := cutLast(rest, "_")
	application, attempt := cutLast(rest, "_")
	cluster, sequence, _ := strings.Cut(application, "_")
	return isDigits(cluster) && isDigits(sequence) && isDigits(attempt) && isDigits(number) &&
		w.enclose(event.Workload{Runtime: runtimeYARN, ContainerID: w.name, Job: "application_" + application})
}

// slurm reads a job, which owns its steps and tasks. Slurm's own tree is
// recognised by names alone, so that it is also found inside a container.
func (w *walk) slurm() bool {
	const scope = "slurmstepd.scope"
	inScope := strings.HasSuffix(w.parent, scope)
	switch {
	case isNumbered(w.name, "job_") && (inScope || isNumbered(w.parent, "uid_") && strings.Contains(w.cgroup, "/slurm")):
		return w.enclose(event.Workload{Runtime: runtimeSlurm, Job: w.name[len("job_"):]})
	case inScope && len(w.name) == 14 && w.name[0] == 's': // a SLUID, the newer form of job id
		return w.enclose(event.Workload{Runtime: runtimeSlurm, Job: w.name})
	case inScope && w.name == "system":
		return w.under(runtimeSlurm) && w.service(event.Workload{Runtime: runtimeSlurm, Unit: w.parent})
	}
	holdsJobs := strings.HasSuffix(w.name, scope) || w.top("slurm") ||
		w.level == 1 && strings.HasPrefix(w.name, "slurm_") || w.under(runtimeSlurm) && isNumbered(w.name, "uid_")
	return holdsJobs && w.group(event.Workload{Runtime: runtimeSlurm})
}

// garden reads garden/HANDLE, with the good and bad tiers of CPU throttling between.
func (w *walk) garden() bool {
	isRoot := w.name == "garden" && (w.level == 1 || w.parent == "garden.service")
	isTier := w.parent == "garden" && (w.name == "good" || w.name == "bad")
	inGarden := w.under("garden") && w.found.Group
	if isRoot || isTier && inGarden {
		return w.group(event.Workload{Runtime: "garden"})
	}
	return inGarden && w.container("garden", w.name)
}
