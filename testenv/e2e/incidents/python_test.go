//go:build guest

package incidents

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const python = "python3 -c 'import json, pathlib'"

func TestPython(t *testing.T) {
	d := setUp(t, python)
	load := func(r *trial) { r.finish(r.start("", "python3 /app/grow.py 95 8")) }
	d.try(t, incident{
		name: "load", settings: settings{"limit": "80Mi"}, load: load,
		cause: "heap", says: "may only need more.*twice the memory", never: "Look for a leak",
	}, incident{
		name: "uploads", settings: settings{"limit": "40Mi"}, load: forever("", "python3 /app/uploads.py"),
		cause: "shared_memory", fields: want{"tmpfs.mount": "/tmp"}, says: "/tmp/uploads",
	})
	scene.Shell(t, "rm -rf /data/tmp/uploads")
	t.Run("load with twice the memory", func(t *testing.T) {
		r := newTrial(t, "load changed", settings{"limit": "160Mi"})
		if load(r); r.killed() {
			t.Error("it was killed again")
		}
	})
}

func TestALeakInTheReport(t *testing.T) {
	d := setUp(t, python)
	r := newTrial(t, "orders", settings{"limit": "40Mi"})
	for range 4 {
		r.start("", "python3 /app/orders.py 3").WaitKilled()
	}
	kills := want{"kind": "oom_kill", "workload.cgroup": r.Path}
	scene.Eventually(t, "four kills", func() bool { return len(d.ebpf.Events(kills)) == 4 })
	rows := scene.Select(scene.ParseJSON(t, d.ebpf.Client("report", "--json")).List("workloads"), want{"workload.cgroup": r.Path})
	if len(rows) != 1 || rows[0].Text("verdict") != "leaking" || rows[0].Get("suggested_limit_bytes") != nil {
		t.Errorf("the report has %v, want a leak with no size", rows)
	}
	t.Log(d.ebpf.Client("report"))
}

func TestTheJobThatFillsTheNode(t *testing.T) {
	d := setUp(t, python, "redis-server --version")
	cache, job := newTrial(t, "cache", nil), newTrial(t, "job", nil)
	server := cache.start("", redisServer)
	c := cache.connect(redisPort)
	for key := range 500 * scene.MiB / valueSize {
		c.send(redisSet(key))
	}
	time.Sleep(15 * time.Second)
	job.start("", "python3 /app/grow.py 900 24")
	job.endure(server)
	d.expect(t, incident{
		name: "job beside redis", cause: "heap", fields: want{"diagnosis.culprit.cgroup": job.Path}, says: "limit job.service", never: "redis|maxmemory",
	}, want{"kind": "oom_kill", "workload.cgroup": cache.Path})
}

func TestAClimbThatEndsInAStall(t *testing.T) {
	setUp(t, python).try(t, incident{
		name: "stall", settings: settings{"limit": "80Mi"},
		load: func(r *trial) {
			job := r.start("", "python3 /app/grow.py 95 3")
			r.until("the limit", func() bool { return r.Usage() > 77*scene.MiB })
			// This stands for the minutes in which the kernel would evict the program's code and read it again.
			job.Signal(unix.SIGSTOP)
			time.Sleep(100 * time.Second)
			job.Signal(unix.SIGCONT)
			r.finish(job)
		},
		cause: "heap", fields: want{"diagnosis.trend": "steady_growth"}, says: "stalling for 10\\d s", never: "Raise the limit",
	})
}
