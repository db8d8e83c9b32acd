package registry_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/internal/registry"
)

func TestATickReadsABoundedNumberOfFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := hosttest.NewNode(t, registry.Options{})
		for i := range 600 {
			n.Make(fmt.Sprintf("/%d.service", i))
		}
		n.Drain()
		n.Reads = 0
		n.Pass(1)
		if n.Reads < 256 || n.Reads > 400 {
			t.Errorf("one tick read %d files", n.Reads)
		}
	})
}

func TestARemovedCgroupIsFoundByIDForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := hosttest.NewNode(t, registry.Options{})
		old := n.Make("/web.service").WithLimit(32)
		n.Drain()
		old.Remove()
		n.Make("/web.service").WithLimit(64)
		n.Pass(10)
		if c := n.Cgroups.Find(old.Path, old.ID); !c.Removed() || *c.Limit != 32*hosttest.MiB {
			t.Errorf("after 10 s the old id finds %+v", c)
		}
		n.Pass(10)
		if c := n.Cgroups.Find(old.Path, old.ID); c.Removed() || *c.Limit != 64*hosttest.MiB {
			t.Errorf("after 20 s the old id finds %+v", c)
		}
	})
}

func TestTheLargestWorkloadIsNotTheManagerAroundIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := hosttest.NewNode(t, registry.Options{})
		const manager = "/user.slice/user-1000.slice/user@1000.service"
		n.Make(manager + "/app.slice/small.service").Holding(10)
		n.Make(manager + "/app.slice/large.service").Holding(30)
		if largest := n.Find("/user.slice").Largest(); largest.Identity.Unit != "large.service" {
			t.Errorf("the largest is %s", largest.Path)
		}
	})
}
