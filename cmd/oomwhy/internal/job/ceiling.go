package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
)

// ceilingAttribute keeps a job's ceiling on its directory, for resize.
const ceilingAttribute = "user.oomwhy.ceiling"

// ceiling gathers the limits that bind the caller and would not bind a cgroup
// below parents. The job gets a copy of each.
func (h *host) ceiling(caller, parents places) (c limits, err error) {
	for _, d := range caller[memory].andAncestors() {
		// Before Linux 5.11 a v1 limit can stop short of the cgroups below it.
		flat := d.text("memory.use_hierarchy") == "0"
		if (flat && d != caller[memory]) || (!flat && parents[memory].within(d)) {
			continue
		}
		if file := uncopiedLimit(d); file != "" {
			return c, fmt.Errorf("the limit in %s binds this process and cannot be given to a job outside that cgroup; "+
				"name a cgroup inside it with --parent, or make exec the only process of a unit with Delegate=yes", file)
		}
		c.Memory = lowest(c.Memory, orUnset(d.cgroup().Limit()))
		c.High = lowest(c.High, orUnset(d.cgroup().High()))
		c.Swap = lowest(c.Swap, d.limit("memory.swap.max"))
		if h.Unified() {
			c.Tasks = lowest(c.Tasks, d.limit("pids.max"))
		}
	}
	for _, d := range leftBehind(cpu, caller, parents) {
		c.Quota = lowest(c.Quota, d.quota())
	}
	for _, d := range leftBehind(cpuset, caller, parents) {
		if d.text("cpuset.cpus") != "" {
			c.Cpuset, _ = caller[cpuset].cpuset()
		}
		if d.text("cpuset.mems") != "" {
			_, c.Mems = caller[cpuset].cpuset()
		}
	}
	return c, nil
}

// leftBehind lists the cgroups that hold the caller and would not hold the job.
func leftBehind(controller string, caller, parents places) (left []dir) {
	for _, d := range caller[controller].andAncestors() {
		if !parents[controller].within(d) {
			left = append(left, d)
		}
	}
	return left
}

// uncopiedLimit names a file of d that sets a limit of a kind that jobs do not have.
func uncopiedLimit(d dir) string {
	hugePages, _ := fs.Glob(os.DirFS(d.String()), "hugetlb.*.max")
	for _, file := range append(hugePages, "io.max", "rdma.max", "misc.max", "dmem.max") {
		for line := range strings.Lines(d.text(file)) {
			words := strings.Fields(line)
			// A device or a resource comes first, except where the number is all there is.
			for _, word := range words[min(1, max(len(words)-1, 0)):] {
				if orUnset(cgroupfs.ParseLimit(word[strings.IndexByte(word, '=')+1:])) != nil {
					return d.child(file).String()
				}
			}
		}
	}
	return ""
}

// under fits l below a ceiling, and says in words what that changed.
func (l limits) under(ceiling limits) (fitted limits, lowered []string, err error) {
	if l.Cpuset != "" && ceiling.Cpuset != "" && !covers(ceiling.Cpuset, l.Cpuset) {
		return l, nil, fmt.Errorf("exec's caller may use only CPUs %s; choose --cpuset among them", ceiling.Cpuset)
	}
	if above(l.Memory, ceiling.Memory) {
		lowered = append(lowered, event.FormatBytes(*ceiling.Memory)+" of memory")
	}
	if above(l.Quota, ceiling.Quota) {
		lowered = append(lowered, formatCPUs(*ceiling.Quota))
	}
	l.Memory, l.Quota = lowest(l.Memory, ceiling.Memory), lowest(l.Quota, ceiling.Quota)
	l.Swap, l.High, l.Tasks = lowest(l.Swap, ceiling.Swap), ceiling.High, ceiling.Tasks
	l.Cpuset, l.Mems = cmp.Or(l.Cpuset, ceiling.Cpuset), ceiling.Mems
	return l, lowered, nil
}

func formatCPUs(quota uint64) string {
	if quota == period {
		return "1 CPU"
	}
	return fmt.Sprintf("%v CPUs", float64(quota)/period)
}

// above and lowest take nil as unlimited.
func above(n, ceiling *uint64) bool { return ceiling != nil && (n == nil || *n > *ceiling) }

func lowest(amounts ...*uint64) (least *uint64) {
	for _, n := range amounts {
		if above(least, n) {
			least = n
		}
	}
	return least
}

func (d dir) saveCeiling(ceiling limits) error {
	if ceiling == (limits{}) {
		return nil
	}
	text, err := json.Marshal(ceiling)
	if err != nil {
		return err
	}
	return d.setAttribute(ceilingAttribute, text)
}

func (d dir) loadCeiling() (ceiling limits, err error) {
	text, found, err := d.attribute(ceilingAttribute)
	if !found {
		return ceiling, err
	}
	if err := json.Unmarshal(text, &ceiling); err != nil {
		return ceiling, fmt.Errorf("read %s of %s: %w", ceilingAttribute, d, err)
	}
	return ceiling, nil
}
