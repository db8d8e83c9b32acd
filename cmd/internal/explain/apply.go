package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/internal/mem"
)

var (
	// managedUnit matches the cgroups that systemd made. A service can name a cgroup of its own after any other unit.
	managedUnit = regexp.MustCompile(`^(/[^/]+\.slice)*(/user@\d+\.service(/[^/]+\.slice)*)?/[^/]+$`)
	userManager = regexp.MustCompile(`/user@(\d+)\.service/`)
	// systemctl and kubectl expand patterns themselves, so quotes would not keep a name to one target.
	unitName       = regexp.MustCompile(`^[\w:.@\\-]+$`)
	kubernetesName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)
)

// resize is a new limit and request for a workload, in mebibytes. One that is 0 stays as it is.
type resize struct {
	*event.Workload
	limit, request uint64
}

// apply gives the command that makes a diagnosis's change of limit or request, where the culprit runs.
func (p page) apply(e *event.Event, d *event.Diagnosis) []row {
	r, ok := resizeOf(e, d)
	if !ok || p.clipped {
		return nil
	}
	var words []string
	switch {
	case r.OwnerKind == "Job":
		return ranked(major, p.sentence("Apply", "A Job cannot be changed: edit the resources in its manifest, and create it again."))
	case r.PodUID != "" || r.Pod != "":
		words = r.kubectl()
	case r.Runtime == "docker" || r.Runtime == "podman":
		words = r.engine(e)
	case r.Runtime == "systemd":
		words = r.systemctl(e)
	}
	var intro string
	if user := userManager.FindStringSubmatch(r.Cgroup); user != nil && words != nil && words[0] != "kubectl" {
		intro = "As the user with uid " + user[1] + ":"
	}
	return ranked(essential, p.command("Apply", intro, words))
}

func resizeOf(e *event.Event, d *event.Diagnosis) (resize, bool) {
	if d == nil {
		return resize{}, false
	}
	r := resize{d.Culprit, d.Size(event.SettingLimit) >> 20, d.Size(event.SettingRequest) >> 20}
	if r.Workload == nil && atOwnLimit(e) {
		r.Workload = e.Workload
	}
	if r.Workload == nil || r.CgroupCut || r.limit+r.request == 0 {
		return r, false
	}
	var limit, request *uint64
	if m := memoryOf(e); r.isOwn(e) {
		limit, request = m.LimitBytes, cmp.Or(m.RequestBytes, m.RequestMaxBytes)
	} else if i := slices.IndexFunc(e.Consumers, func(c event.Consumer) bool { return c.Workload.Cgroup == r.Cgroup }); i >= 0 {
		limit, request = e.Consumers[i].LimitBytes, e.Consumers[i].RequestBytes
	}
	// Kubernetes and Docker refuse a request above the limit, and a pod is Guaranteed only while the two are equal.
	switch {
	case r.request == 0 && (r.limit<<20 < mem.OrZero(request) || r.QoS == event.QoSGuaranteed):
		r.request = r.limit
	case r.limit != 0 || limit != nil && r.request<<20 > *limit:
		r.limit = max(r.limit, r.request)
	}
	return r, true
}

func (r resize) isOwn(e *event.Event) bool { return e.Workload != nil && e.Workload.Cgroup == r.Cgroup }

// options gives the words for each size that changes. A format has a place for the mebibytes.
func (r resize) options(limit, request string) (words []string) {
	if r.limit != 0 {
		words = append(words, fmt.Sprintf(limit, r.limit))
	}
	if r.request != 0 {
		words = append(words, fmt.Sprintf(request, r.request))
	}
	return words
}

// kubectl needs an owner that rolls its pods out anew, and a container: without one it would change them all.
func (r resize) kubectl() []string {
	if !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "CronJob"}, r.OwnerKind) ||
		!kubernetesName.MatchString(r.Owner) || !kubernetesName.MatchString(r.Namespace) || !kubernetesName.MatchString(r.Name) {
		return nil
	}
	return append([]string{"kubectl", "set", "resources", strings.ToLower(r.OwnerKind) + "/" + r.Owner, "-n", r.Namespace, "-c", r.Name},
		r.options("--limits=memory=%dMi", "--requests=memory=%dMi")...)
}

func (r resize) engine(e *event.Event) []string {
	switch {
	case r.OwnerKind == "Service":
		return slices.Concat([]string{"docker", "service", "update"}, r.options("--limit-memory=%dm", "--reserve-memory=%dm"), operand(r.Owner))
	case r.ContainerID == "" || r.Unit == "conmon" || strings.Contains(r.Cgroup, "/libpod-payload-"):
		// A unit that runs a container makes a new one at each start, and conmon is not the container.
		return nil
	}
	words := append([]string{r.Runtime, "update"}, r.options("--memory=%dm", "--memory-reservation=%dm")...)
	if r.limit != 0 {
		// Docker refuses a limit above the old one for memory and swap together.
		words = append(words, fmt.Sprintf("--memory-swap=%dm", r.limit+r.swap(e)))
	}
	return append(words, operand(cmp.Or(r.Name, render.Clip(r.ContainerID, 12)))...)
}

// swap is the mebibytes of swap that the container may use now or, where that is unknown, the engines' default.
func (r resize) swap(e *event.Event) uint64 {
	switch s := accountOf(e).Swap; {
	case s == nil || !r.isOwn(e) || !atOwnLimit(e):
	case s.State == event.SwapForbidden:
		return 0
	case s.State != event.SwapNone && s.LimitBytes != nil:
		return *s.LimitBytes >> 20
	}
	return r.limit
}

func (r resize) systemctl(e *event.Event) []string {
	// A throwaway unit does not come back under its name, and a unit's own limit does not lift another cgroup's.
	gone := strings.Contains(r.Series, "*") && e.IsKill()
	elsewhere := e.Limitation != nil && e.Limitation.Scope == event.ScopeOwn && e.Domain != nil && e.Domain.Cgroup != r.Cgroup
	if !managedUnit.MatchString(r.Cgroup) || !unitName.MatchString(r.Unit) || r.isOwn(e) && (gone || elsewhere) {
		return nil
	}
	words := []string{"systemctl"}
	if userManager.MatchString(r.Cgroup) {
		words = append(words, "--user")
	}
	return slices.Concat(words, []string{"set-property"}, operand(r.Unit), r.options("MemoryMax=%dM", "MemoryLow=%dM"))
}
