package notify

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

// The kernel log is the whole host's, and has the host's paths. A node that is a container cannot
// look up where its root is on the host, so it learns that from a kill that its own counters show.

// InContainer says that the node is a container. Call it before anything else.
func (m *Matcher) InContainer() { m.log.ofHost = true }

// rootsFor lists the places on the host where the node's root would be if a decision were one that the counters show.
func (m *Matcher) rootsFor(d *decision) (roots []string) {
	for c := range m.counted {
		root, fits := strings.CutSuffix(d.Cgroup, strings.TrimSuffix(c.Path, "/"))
		if fits && len(root) > 1 {
			roots = append(roots, root)
		}
	}
	return roots
}

// learnRoot takes only an answer that has no rival. Nodes on one host have many paths in
// common, and a decision that names no cgroup may be the one that the counters show.
func (m *Matcher) learnRoot() {
	var roots []string
	for _, d := range m.log.held {
		if d.Cgroup == "" || !d.hasHostPaths {
			return
		}
		roots = append(roots, m.rootsFor(d)...)
	}
	slices.Sort(roots)
	roots = slices.Compact(roots)
	if len(roots) == 1 {
		m.rootOnHost = roots[0]
	}
}

// enterNode gives the complete decisions the node's paths, and drops those of other nodes.
func (m *Matcher) enterNode(waited func(time.Time) bool) {
	m.log.held = slices.DeleteFunc(m.log.held, func(d *decision) bool {
		if !d.hasHostPaths || !waited(d.readAt) && d.Decision == m.log.parser.Latest() {
			return false
		}
		m.log.parser.Finish(d.Decision)
		if m.isElsewhere(d) {
			return true
		}
		d.hasHostPaths = false
		d.MovePaths(m.pathOnNode)
		if d.Group == source.AboveNode {
			d.Group = "/"
		}
		if d.Domain == "" || d.Domain == source.AboveNode {
			// The log does not say which of these processes are the node's.
			d.Trigger, d.Tasks, d.Groups, d.TaskCount = nil, nil, nil, 0
		}
		return false
	})
}

func (m *Matcher) isElsewhere(d *decision) bool {
	if m.rootOnHost == "" {
		return d.Cgroup != "" && len(m.rootsFor(d)) == 0
	}
	return d.place() != "" && !cgrouppath.Within(d.place(), m.rootOnHost)
}

// pathOnNode is "" for a path of another node, and for every path until the root is known.
func (m *Matcher) pathOnNode(hostPath string) string {
	switch {
	case cgrouppath.Within(hostPath, m.rootOnHost):
		return path.Join("/", strings.TrimPrefix(hostPath, m.rootOnHost))
	case cgrouppath.Within(m.rootOnHost, hostPath):
		return source.AboveNode
	}
	return ""
}
