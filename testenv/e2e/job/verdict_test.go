//go:build guest

package job_test

import (
	"os"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

const mib = scene.MiB

func TestBalloonOverItsLimit(t *testing.T) {
	p := start(t, "oomwhy exec --memory-limit 48M --name big --report "+reportFile+" -- oomwhy balloon 256M")
	expect(t, p, 137, "limit_exceeded", "big reached its own memory limit of 48 MiB", "Killed oomwhy (pid ", "cause: heap", "fix: ")
	t.Log(p.Stderr())
	report(t).Expect(t, scene.Want{
		"job": "big", "cgroup": "/oomwhy-exec-big", "exit_status": 137, "signal": "SIGKILL", "oom_killed": true,
		"limitation.reason": "limit_exceeded", "limitation.scope": "own", "limitation.certainty": "inferred",
		"domain.cgroup": "/oomwhy-exec-big", "memory.limit_bytes": 48 * mib, "memory.peak_bytes": scene.Between{16 * mib, 49 * mib},
		"diagnosis.cause": "heap", "diagnosis.culprit.job": "big", "victims.0.comm": "oomwhy", "victims.0.cmdline": nil,
		"peak_without_cache_bytes": scene.Between{32 * mib, 49 * mib},
	})
	expectNoCgroups(t)
}

func TestBalloonThatFits(t *testing.T) {
	p := start(t, "oomwhy exec --memory-limit 96M --report "+reportFile+" -- oomwhy balloon 32M --hold 300ms")
	expect(t, p, 0, "peak memory", "of 96 MiB, CPU time", "peak without page cache")
	t.Log(p.Stderr())
	probe := scene.NewCgroup(t, "/probe", scene.Limits{})
	var sampled any
	if _, err := os.Stat(probe.File("memory.max_usage_in_bytes", "memory.peak")); err != nil {
		sampled = true
	}
	report(t).Expect(t, scene.Want{
		"exit_status": 0, "oom_killed": false, "limitation": nil, "command.1": "balloon", "peak_sampled": sampled,
		"memory.peak_bytes": scene.Between{32 * mib, 64 * mib}, "cpu_seconds": scene.Between{0.001, 60},
		"peak_without_cache_bytes": scene.Between{30 * mib, 64 * mib}, "diagnosis": nil, "victims": nil,
	})
	expectNoCgroups(t)
}

func TestOneKillEndsTheWholeJob(t *testing.T) {
	p := start(t, "oomwhy exec --memory-limit 16M -- sh -c 'setsid sleep 601 & "+scene.Hog(64)+"; sleep 601'")
	expect(t, p, 137, "limit_exceeded", "Killed ")
	t.Log(p.Stderr())
	scene.Shell(t, "! ps | grep 'slee[p] 601'")
	expectNoCgroups(t)
}

func TestSwapIsNoWayRound(t *testing.T) {
	scene.Shell(t, "fallocate -l 96M /data/swap; chmod 600 /data/swap; mkswap /data/swap; swapon /data/swap")
	t.Cleanup(func() { scene.Shell(t, "swapoff /data/swap; rm /data/swap") })
	expect(t, start(t, "oomwhy exec --memory-limit 16M -- "+scene.Hog(32)), 137, "limit_exceeded")
}

func TestParentRunsOut(t *testing.T) {
	scene.NewCgroup(t, "/ci", scene.Limits{Limit: 24})
	scene.NewCgroup(t, "/ci/jobs", scene.Limits{})
	for flags, reason := range map[string]string{"--memory-limit 100M": "parent_exhausted", "--memory-request 4M": "request_exceeded"} {
		// The first process is a slow one, so that a kernel with no peak is read above the request.
		hog := "sh -c 'head -c 8m /dev/zero >/tmp/held; sleep 0.3; exec " + scene.Hog(64) + "'"
		expect(t, start(t, "oomwhy exec --parent /ci/jobs --report "+reportFile+" "+flags+" -- "+hog), 137, reason)
		report(t).Expect(t, scene.Want{"limitation.scope": "parent", "domain.cgroup": "/ci", "domain.memory.limit_bytes": 24 * mib})
		scene.Shell(t, "rm /tmp/held")
	}
	expectNoCgroups(t)
}

func TestNodeRunsOut(t *testing.T) {
	p := start(t, "oomwhy exec --memory-request 16M --report "+reportFile+" -- oomwhy balloon 2G --interval 0")
	expect(t, p, 137, "The node ran out of memory")
	report(t).Expect(t, scene.Want{
		"limitation.reason": "request_exceeded", "limitation.scope": "node", "domain.cgroup": "/", "memory.request_bytes": 16 * mib,
	})
}

func TestKillWithNoShortageIsUnknown(t *testing.T) {
	p := start(t, "oomwhy exec --report "+reportFile+" -- sh -c 'echo 1000 >/proc/self/oom_score_adj; echo f >/proc/sysrq-trigger; exec sleep 600'")
	expect(t, p, 137, "does not show whose memory")
	report(t).Expect(t, scene.Want{"oom_killed": true, "limitation.reason": "unknown", "domain": nil})
}

func TestNestedJobs(t *testing.T) {
	expect(t, start(t, "oomwhy exec --name outer --memory-limit 100M --report "+reportFile+
		" -- oomwhy exec --name inner --memory-limit 16M -- "+scene.Hog(64)), 137, "inner reached its own")
	report(t).Expect(t, scene.Want{"exit_status": 137, "oom_killed": false})

	expect(t, start(t, "oomwhy exec --name outer --memory-limit 32M -- oomwhy exec --memory-limit 100M -- "+scene.Hog(64)),
		137, "outer reached its own")
	expectNoCgroups(t)
}
