//go:build guest

package node

import (
	"fmt"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// The daemon is the packaged service, so a JVM is read from inside the unit's sandbox.
func TestDeaths(t *testing.T) {
	installDeb(t)
	startDocker(t)
	// The node's own programs serve as the image's.
	scene.Shell(t, `mkdir -p /tmp/image/tmp; cd /tmp/image; chmod 1777 tmp; for d in bin lib lib64; do ln -sf usr/$d $d; done; tar c . | docker import - programs`)
	const docker = "docker run --network none --memory 512m -v /usr:/usr:ro -v /etc:/etc:ro -v /payload:/payload:ro "
	explain := func(t *testing.T, name string, parts ...string) string {
		screen := scene.Shell(t, "oomwhy explain "+name)
		t.Logf("\n%s", screen)
		for _, part := range parts {
			if !strings.Contains(strings.Join(strings.Fields(screen), " "), part) {
				t.Errorf("the screen lacks %q", part)
			}
		}
		return screen
	}

	const java = "java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xmx24m -cp /payload/classes "
	for _, c := range []struct{ name, command, limit, unitOptions string }{
		{name: "node", command: "node --max-old-space-size=16 /payload/incidents/catalog.js", limit: "v8_heap"},
		{name: "exits", command: java + "Errors need", limit: "java_heap"},
		{name: "lives", command: java + "Errors need on", limit: "java_heap"},
		{name: "gives-up", command: java + "'-XX:OnOutOfMemoryError=kill -9 %p' Errors need", limit: "java_heap"},
		{name: "python", command: "python3 /payload/incidents/refused.py buffer 1024", limit: "address_space", unitOptions: "-p LimitAS=500M"},
	} {
		t.Run(c.name, func(t *testing.T) {
			runAsUnit(t, c.name, "-p MemoryMax=512M -p DynamicUser=yes "+c.unitOptions+" "+c.command)
			if c.name == "python" {
				c.command = "prlimit --as=500000000 " + c.command
			}
			t.Cleanup(func() { scene.Shell(t, "docker stop "+c.name+"-box") })
			scene.Shell(t, fmt.Sprintf("%s -d --name %s-box programs %s", docker, c.name, c.command))
			for _, which := range []scene.Want{{"workload.unit": c.name + ".service"}, {"workload.name": c.name + "-box"}} {
				which["kind"] = "oom_error"
				awaitEvents(t, 1, which)[0].Expect(t, scene.Want{"oom_error.limit": c.limit, "oom_error.ended": c.name != "lives"})
			}
			explain(t, c.name+"-box", "Out of memory in "+c.name+"-box: "+c.limit)
		})
	}
	t.Run("restart loop", func(t *testing.T) {
		runAsUnit(t, "loop", "-p MemoryMax=1G -p Restart=always -p StartLimitBurst=3 -p StartLimitIntervalSec=1h "+java+"-XX:+ExitOnOutOfMemoryError Errors need")
		awaitEvents(t, 3, scene.Want{"kind": "oom_error", "workload.unit": "loop.service", "oom_error.exit_status": 3})
		explain(t, "loop", "third time", "Set -Xmx")
	})
	t.Run("exec", func(t *testing.T) {
		if out := scene.Shell(t, "! oomwhy exec -- python3 /payload/incidents/refused.py buffer 76000 2>&1"); !strings.Contains(out, "out of memory, overcommit: python3") {
			t.Errorf("exec said:\n%s", out)
		}
	})
	t.Run("stop timeout", func(t *testing.T) {
		runAsUnit(t, "stubborn", `-p TimeoutStopSec=2 sh -c 'trap : TERM; touch /run/stubborn; while :; do sleep 1; done'`)
		scene.Shell(t, "until [ -e /run/stubborn ]; do sleep 0.1; done; systemctl stop stubborn")
		awaitEvents(t, 1, scene.Want{"kind": "sigkill", "workload.unit": "stubborn.service"})[0].Expect(t, scene.Want{"sender.comm": "systemd", "sigkill.after_sigterm_seconds": scene.Between{1, 5}})
		explain(t, "stubborn", "This was not memory: a stop ran past its timeout")
	})
	t.Run("docker stop and kill", func(t *testing.T) {
		scene.Shell(t, docker+"-d --name deaf programs sleep 1000; docker stop -t 2 deaf; "+docker+"-d --name shot programs sleep 1000; docker kill shot")
		awaitEvents(t, 2, scene.Want{"kind": "sigkill", "workload.runtime": "docker", "sender.comm": "runc"})
		explain(t, "deaf", "a stop ran past its timeout", "--init")
		explain(t, "shot", "as docker kill")
	})
	t.Run("a reused name", func(t *testing.T) {
		overflowContainer(t, "docker", "reused")
		awaitEvents(t, 1, scene.Want{"kind": "oom_kill", "workload.name": "reused"})
		scene.Shell(t, docker+"-d --rm --init --name reused programs sleep 1000")
		running := explain(t, "reused", "reused is running now", "oomwhy explain ")
		scene.Shell(t, "docker stop reused")
		if ended := explain(t, "reused", "reused last ended"); strings.Contains(running+ended, "limit_exceeded") {
			t.Error("the name got the earlier one's kill")
		}
	})
	if report := scene.Shell(t, "oomwhy report --all --json"); len(scene.Select(scene.ParseJSON(t, report).List("workloads"), scene.Want{"verdict": "needs_fix"})) < 9 {
		t.Errorf("the report is\n%s", scene.Shell(t, "oomwhy report --all"))
	}
	t.Logf("\n%s", scene.Shell(t, "oomwhy report; oomwhy status"))
	if sigkills := recorded(t, scene.Want{"kind": "sigkill"}); len(sigkills) != 3 {
		t.Errorf("three SIGKILLs gave %v", sigkills)
	}
	finalEvents(t, 14, scene.Want{"kind": "oom_error"})
}
