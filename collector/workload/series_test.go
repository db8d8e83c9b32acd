package workload

import (
	"fmt"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestASwarmTaskKeepsItsSeriesAcrossRestarts(t *testing.T) {
	for name, want := range map[string]string{
		"shop_web.1.x3ti0erg11rjpg64m75kej2mz": "shop_web.1",
		"shop_web.1.8e8uqzx7b1c2wq5n9dz4f6h0k": "shop_web.1",
		"shop_web.2.q1b2c3d4e5f6g7h8i9j0k1l2m": "shop_web.2",
		// An image committed from a task carries the label too.
		"debug.copy.1": "debug.copy.1",
	} {
		config := fmt.Sprintf(`{"Name": "/%s", "Config": {"Labels": {"com.docker.swarm.service.name": "shop_web"}}}`, name)
		got := resolve(t, Config{Rootfs: writeTree(t, map[string]string{"/var/lib/docker" + dockerFile: config})}, "/docker/"+idA)
		if got.Labels() != (event.Labels{Workload: want, Container: want}) || got.Name != name || (got.Owner == "shop_web") != (want != name) {
			t.Errorf("%s: got %+v with labels %+v", name, got.Workload, got.Labels())
		}
	}
}

func TestNomadAllocationsWithOneTaskNameHaveTheirOwnSeries(t *testing.T) {
	for path, want := range map[string]string{
		"/nomad/686afc5e-a5e3-4447-83a0-5f3efbbf4426.web":             "web-686afc5e",
		"/nomad.slice/d9f6b2d2-494b-4724-96ba-94fbc3b4addc.web.scope": "web-d9f6b2d2",
	} {
		if got := resolve(t, Config{Rootfs: t.TempDir()}, path); got.Labels().Workload != want || got.Job != "web" {
			t.Errorf("%s: got %+v, want series %s", path, got.Workload, want)
		}
	}
}

func TestAPodAndItsContainersHaveItsOwner(t *testing.T) {
	pods := onePod(t)
	for _, path := range []string{podDir, podDir + "/" + idA} {
		id := Identify(path)
		if got := describe(&id, nil, pods); got.Owner != "api" || got.OwnerKind != "StatefulSet" {
			t.Errorf("%s: got %+v", path, got.Workload)
		}
	}
}
