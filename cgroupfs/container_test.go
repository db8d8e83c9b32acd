package cgroupfs

import (
	"testing"

	"github.com/oomwhy/oomwhy/internal/cgrouppath"
)

func TestAMountHoldsTheNodesInit(t *testing.T) {
	for _, c := range []struct {
		name, mountRoot, init string
		want                  bool
	}{
		{"a service of the node", "/", "/init.scope", true},
		{"an init in the node's root", "/", "/", true},
		{"a pod of the node", "/../../..", "/../../../init.scope", true},
		{"a node without a cgroup namespace", "/docker/a", "/docker/a/init.scope", true},
		{"a node whose name begins another's", "/docker/a", "/docker/ab/init.scope", false},
		{"the daemon's own container, with the host's /proc", "/", "/../../init.scope", false},
		{"one slice of the host", "/..", "/../../init.scope", false},
		{"a slice beside the daemon's", "/../../system.slice", "/../../init.scope", false},
		{"a cgroup whose name begins with two dots", "/", "/..hidden", true},
		{"an init that cannot be read", "/", "", false},
	} {
		if got := holds(c.mountRoot, c.init); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestMemoryCgroup(t *testing.T) {
	const text = "4:name=memory:/named\n3:cpu,memory:/v1:a\n0::/v2 (deleted)\n"
	if v1, v2, none := cgrouppath.OfMemory(text, false), cgrouppath.OfMemory(text, true), cgrouppath.OfMemory("0::/v2\n", false); v1 != "/v1:a" || v2 != "/v2" || none != "" {
		t.Errorf("got %q, %q and %q", v1, v2, none)
	}
}
