package hosttest

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/internal/host"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// This file is a registry over a made-up machine, for tests that run in a synctest bubble.

// Node is a machine and its registry.
type Node struct {
	*Host
	Cgroups *registry.Registry
	// OnTick, if set, runs after the registry's own work of each second.
	OnTick func()
	// OnAdded, OnNearLimit and OnRemoving, if set, are the registry's listener.
	OnAdded                 func(*registry.Cgroup, bool)
	OnNearLimit, OnRemoving func(*registry.Cgroup)

	tree host.Tree
}

// NewNode returns a Node with only the root cgroup. It fills in the options that are its own.
func NewNode(t testing.TB, options registry.Options) *Node {
	n := &Node{Host: New()}
	if options.Names == nil {
		options.Names = workload.NewDirectory(workload.Config{Rootfs: t.TempDir()})
		t.Cleanup(options.Names.Close)
	}
	options.Host, options.Listener, options.NodeBytes = n.Host, listener{n}, n.RAM.Total
	n.Cgroups = registry.New(options)
	n.tree = n.Follow(n.Cgroups)
	n.tree.Start()
	n.Cgroups.Adopted()
	n.Cgroups.ReadAround(nil)
	// The registry takes a time of zero for "never".
	time.Sleep(time.Second)
	return n
}

// Drain tells the registry of the cgroups that were made, changed and removed.
func (n *Node) Drain() { n.tree.Drain() }

// Pass lets some seconds go by.
func (n *Node) Pass(seconds int) {
	n.Drain()
	for range seconds {
		time.Sleep(time.Second)
		n.Cgroups.Tick()
		if n.OnTick != nil {
			n.OnTick()
		}
	}
}

// Find returns the registry's cgroup at a path.
func (n *Node) Find(path string) *registry.Cgroup {
	n.Drain()
	return n.Cgroups.Find(path, 0)
}

type listener struct{ *Node }

func (listener) Found(*registry.Cgroup, bool) {}

func (l listener) Added(c *registry.Cgroup, fresh bool) {
	if l.OnAdded != nil {
		l.OnAdded(c, fresh)
	}
}

func (l listener) Removing(c *registry.Cgroup) {
	if l.OnRemoving != nil {
		l.OnRemoving(c)
	}
}

func (l listener) NearLimit(c *registry.Cgroup) {
	if l.OnNearLimit != nil {
		l.OnNearLimit(c)
	}
}
