package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// Resize is a change to a running job.
type Resize struct {
	Name string
	// Parent chooses among jobs of one name, and may be empty.
	Parent string
	Resources
	// Force allows a limit below the job's usage.
	Force bool
	// Say gets each warning, unescaped.
	Say func(string)
}

// Apply makes the change, and describes what the job now has.
func (r Resize) Apply() (string, error) {
	if r.Resources == (Resources{}) {
		return "", errors.New("nothing to change; give --memory-request, --memory-limit, --cpus or --cpuset")
	}
	if err := cmp.Or(checkName(r.Name), r.check()); err != nil {
		return "", err
	}
	h, err := openHost()
	if err != nil {
		return "", err
	}
	defer h.close()
	g := &group{host: h, name: r.Name, say: r.Say}
	if err := g.attach(r.Parent); err != nil {
		return "", err
	}
	if err := r.checkAgainst(g); err != nil {
		return "", err
	}
	l := r.limits()
	// CPUs that were chosen for the job follow its CPU time.
	l.Auto = l.Auto || (g.placed && l.Quota != nil && l.Cpuset == "")
	err = g.limit(l)
	if err == nil && g.placed && l.Cpuset != "" {
		err = g.forgetPlacement()
	}
	if err != nil {
		return "", withFix(err)
	}
	return g.describe(l.Auto || g.placed), nil
}

func (r Resize) checkAgainst(g *group) error {
	job := g.dirs[memory].cgroup()
	usage, usageErr := job.Usage()
	limit, limitErr := job.Limit()
	request, requestErr := job.Request()
	if err := cmp.Or(usageErr, limitErr, requestErr); err != nil {
		return err
	}
	if r.Limit != nil && *r.Limit < usage && !r.Force {
		return fmt.Errorf("job %s is using %s, more than a limit of %s; --force sets it anyway, which may kill the job",
			r.Name, event.FormatBytes(usage), event.FormatBytes(*r.Limit))
	}
	if r.Request != nil || r.Limit != nil {
		if err := (Resources{Request: cmp.Or(r.Request, request), Limit: cmp.Or(r.Limit, limit)}).check(); err != nil {
			return err
		}
	}
	// What is not being changed is under the ceiling already.
	wanted := r.limits()
	wanted.Memory, wanted.Quota = cmp.Or(wanted.Memory, g.ceiling.Memory), cmp.Or(wanted.Quota, g.ceiling.Quota)
	_, lowered, err := wanted.under(g.ceiling)
	if len(lowered) > 0 {
		return fmt.Errorf("job %s is held to %s, as its caller was; start it from a cgroup with more", r.Name, strings.Join(lowered, " and "))
	}
	return err
}

// attach finds the cgroups of a running job.
func (g *group) attach(parent string) (err error) {
	h, top := g.host, g.host.tops[memory]
	found := g.liveBelow(top)
	if parent != "" {
		named, err := h.named(parent)
		if err != nil {
			return err
		}
		found = slices.DeleteFunc(found, func(d dir) bool { return d.parent() != named })
	}
	switch len(found) {
	case 0:
		return fmt.Errorf("no running job is named %s; a job has the name given to exec --name, or else exec's pid", g.name)
	case 1:
	default:
		return fmt.Errorf("%d running jobs are named %s, below %s and %s; choose one with --parent",
			len(found), g.name, found[0].parent().path, found[1].parent().path)
	}
	d := found[0]
	g.dirs = everywhere(d)
	if !h.Unified() {
		g.dirs = g.v1Dirs(d)
	}
	if strings.HasSuffix(d.name(), scopeSuffix) {
		g.manager = &manager{"--system"}
		if service, uid := userService(d); service.mounted() {
			g.manager.flag = "--user"
			if uid != os.Geteuid() {
				return fmt.Errorf("job %s is a scope of user %d's systemd; run resize as that user", g.name, uid)
			}
		}
	}
	g.ceiling, err = d.loadCeiling()
	return cmp.Or(err, g.loadPlacement())
}

func (g *group) liveBelow(top dir) []dir {
	return slices.DeleteFunc(liveJobs(top), func(d dir) bool { return strings.TrimSuffix(d.name(), scopeSuffix) != namePrefix+g.name })
}

// v1Dirs knows the job's cgroups in the other hierarchies by their processes:
// their paths need not match.
func (g *group) v1Dirs(job dir) places {
	dirs := places{memory: job}
	for _, controller := range []string{cpu, cpuset} {
		if !g.host.tops[controller].mounted() {
			continue
		}
		for _, d := range g.liveBelow(g.host.tops[controller]) {
			inside := d.pids()
			if slices.ContainsFunc(job.allPIDs(), func(pid int) bool { return slices.Contains(inside, pid) }) {
				dirs[controller] = d
				break
			}
		}
	}
	return dirs
}

// describe reads the job's resources back from the kernel. A cpuset with all of
// the parent's CPUs is worth naming only if it was chosen.
func (g *group) describe(placed bool) string {
	var parts []string
	job := g.dirs[memory].cgroup()
	if request, _ := job.Request(); request != nil {
		parts = append(parts, "memory request "+event.FormatBytes(*request))
	}
	if limit, _ := job.Limit(); limit != nil {
		parts = append(parts, "memory limit "+event.FormatBytes(*limit))
	}
	if quota := g.dirs[cpu].quota(); quota != nil {
		parts = append(parts, formatCPUs(*quota))
	}
	if d := g.dirs[cpuset]; d.mounted() {
		all, _ := d.parent().cpuset()
		if list := d.text("cpuset.cpus"); list != "" && (placed || list != all) {
			parts = append(parts, "cpuset "+list)
		}
	}
	return "job " + g.name + ": " + cmp.Or(strings.Join(parts, ", "), "resized")
}
