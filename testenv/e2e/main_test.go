//go:build guest

// Package e2e tests the built binary on a real kernel. Every test here runs on
// every machine of the matrix.
package e2e

import (
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const mib = scene.MiB

type (
	want    = scene.Want
	between = scene.Between
	limits  = scene.Limits
)

func TestMain(m *testing.M) { scene.Main(m) }

// bothSources starts a daemon on eBPF and one on the fallback.
func bothSources(t *testing.T) (ebpf, fallback *scene.Daemon) {
	t.Helper()
	ebpf = scene.NewDaemon(t, "--source=ebpf")
	fallback = scene.NewDaemon(t, "--source=fallback")
	ebpf.Launch()
	fallback.Start()
	ebpf.WaitReady()
	return ebpf, fallback
}

func killOf(c *scene.Cgroup) want { return want{"kind": "oom_kill", "workload.cgroup": c.Path} }
