//go:build guest

package leaks

import (
	"bufio"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// expectFirst checks that a function has most of the profile, and that the screen leads with it, after any collector.
func (i incident) expectFirst(t *testing.T, function, line string) {
	t.Helper()
	own := 100 - scene.Share(i.profile, "[garbage collector]")
	t.Logf("%s has %.0f%% and the collector %.0f%%, of %d samples", function, scene.Share(i.profile, function), 100-own, i.profile.Int("profile.samples"))
	if scene.Share(i.profile, function) < 0.6*own {
		t.Errorf("want 60%% of what is not the collector's")
	}
	if !regexp.MustCompile(`\):\n( +\d+%  \[garbage collector\]\n)? +\d+%  ` + regexp.QuoteMeta(line)).MatchString(i.screen) {
		t.Errorf("the screen does not lead with %q", line)
	}
}

// The screens in docs/profiles.md come from this. One unwinder serves all, since it is slow to start.
func TestWithTheUnwinder(t *testing.T) {
	u := scene.StartUnwinder(t, nil)
	d := scene.StartDaemon(t, u.Flag)
	prepareRuntimes(t, `sh -c "python3 -c 'import time'; node -e 0; php8.4 -v; java -version; memcached -V"`)
	// The scripts run code that those commands do not. A container that is charged for it rereads it at its limit, and is not killed.
	scene.Shell(t, "cd /data/usr; cat bin/python3 bin/php8.4 lib/*/libc.so.6 lib/*/libm.so.6 >/dev/null")
	d.AwaitUnwinder()

	t.Run("python, php and c", func(t *testing.T) {
		small, garbage := startLeak(t, 40, inRuntimes+"python3 /app/orders.py 0.8"), startLeak(t, 40, inRuntimes+"python3 /app/orders.py 0.8 garbage")
		large, c := startLeak(t, 96, inRuntimes+"python3 /app/leak.py 2"), startLeak(t, 40, inRuntimes+"/app/ingest 1")
		php := startLeak(t, 128, inRuntimes+"php8.4 -d memory_limit=-1 /app/worker.php 3")
		small.await(t, d).expectFirst(t, "remember_order", "remember_order (orders.py:11) < handle_batch < <module>")
		php.await(t, d).expectFirst(t, "remember_result", "remember_result (worker.php:11) < run_job")
		c.await(t, d).expectFirst(t, "remember_line", "remember_line < handle_batch < main")

		// Whichever function comes first, the screen must not vouch for it.
		garbage.await(t, d).expectShown(t, "not who keeps it", "These may be innocent", "-X tracemalloc")
		sure := large.await(t, d)
		sure.expectThreeToOne(t, "cache_image", "keep_session")
		sure.expectShown(t, "that was not given back")
		sure.profile.Expect(t, scene.Want{"profile.doubt": nil})
	})

	t.Run("node and java", func(t *testing.T) {
		node, java := startLeak(t, 128, inRuntimes+"node /app/server.js 1.5"), startLeak(t, 192, inRuntimes+"java -Xmx1g -cp /app Sessions 2.5")
		inlined := startLeak(t, 192, inRuntimes+"java -Xmx1g -cp /app Sessions 2.5 inlined")
		if got := inlined.await(t, d).profile; scene.Share(got, "checkToken") > 2 || scene.Share(got, "handleRequest") == 0 {
			t.Error("want the method that the leak was compiled into, and not the one that ran before it")
		}
		node.await(t, d).expectFirst(t, "rememberSession", "rememberSession (server.js:10) < handleRequest")
		got := java.await(t, d)
		got.expectFirst(t, "Sessions.rememberSession", "Sessions.rememberSession (Sessions.java:")
		got.expectShown(t, "jcmd PID GC.heap_dump")
	})

	t.Run("sockets that come and go", func(t *testing.T) { testMemcached(t, d.In(t)) })

	t.Run("truncated and huge binaries", func(t *testing.T) {
		got := leak(t, d, 96, "cd "+writeBroken(t)+"; ./truncated 1 & ./oversized 1 & exec "+programs+"ingest-static 2")
		if scene.Share(got.profile, "remember_line") < 30 || scene.Share(got.profile, "truncated+0x") == 0 || scene.Share(got.profile, "oversized+0x") == 0 {
			t.Error("want the whole program's names beside the broken ones' addresses")
		}
		// Killing the first process does not wait for the others.
		scene.Eventually(t, "the unwinder to hold no file of the dead", func() bool {
			return !regexp.MustCompile(`/data/|truncated|oversized|ingest`).MatchString(scene.HeldFiles(t, u.Worker(t)))
		})
	})

	t.Run("at its cap", func(t *testing.T) {
		d := d.In(t)
		t.Logf("the unwinder's peak was %d MiB", scene.Field(t, fmt.Sprintf("/proc/%d/status", u.Worker(t)), "VmHWM:")>>10)
		bystander := scene.NewCgroup(t, "/bystander.service", scene.Limits{}).Start("exec sleep 9999")
		leaking := startLeak(t, 64, "exec "+programs+"leak-c 4")
		scene.Eventually(t, "the leak to be armed", func() bool { return strings.Contains(fmt.Sprint(d.Status().Get("profiles.armed")), leaking.id) })
		scene.Write(t, u.Cgroup.File("memory.limit_in_bytes", "memory.max"), 16*scene.MiB)
		leaking.await(t, d).expectThreeToOne(t, "cache_image", "keep_session")
		d.WaitEvent(scene.Want{"kind": "oom_kill", "workload.cgroup": u.Cgroup.Path})
		if status := d.Client("status"); !strings.Contains(status, "memory cap") || !bystander.Running() {
			t.Errorf("the bystander died, or status does not say why there is no unwinder:\n%s", status)
		}
		if gaps := d.Events(scene.Want{"kind": "gap"}); len(gaps) > 0 {
			t.Errorf("kills were lost: %s", gaps)
		}
		expectUnharmed(t, d)
	})
}

// testMemcached fills a cache slowly, while it serves many times as much.
func testMemcached(t *testing.T, d *scene.Daemon) {
	const size = 100 << 10
	c := scene.NewCgroup(t, "/memcached.service", scene.Limits{})
	c.Start(inRuntimes + "memcached -u root -m 512 -l 127.0.0.1")
	var conn net.Conn
	scene.Eventually(t, "memcached", func() (ok bool) { conn, _ = net.Dial("tcp", "127.0.0.1:11211"); return conn != nil })
	defer conn.Close()
	profile := scene.Start(t, d.ClientCommand("profile", "memcached.service", "--seconds=12", "--json"))
	replies, value := bufio.NewReaderSize(conn, 2*size), strings.Repeat("x", size)
	for key := 0; profile.Running(); key++ {
		fmt.Fprintf(conn, "set k%d 0 0 %d noreply\r\n%s\r\nget%s\r\n", key, size, value, strings.Repeat(fmt.Sprint(" k", key), 8))
		for line := ""; line != "END\r\n"; {
			var err error
			if line, err = replies.ReadString('\n'); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	e := scene.ParseJSON(t, profile.Stdout())
	kernel := scene.Share(e, "[kernel memory]")
	t.Logf("the kernel has %.0f%% of the %d MiB that were kept, beside %d MiB given back", kernel, e.Int("profile.total_bytes")/scene.MiB, e.Int("profile.given_back_bytes")/scene.MiB)
	if e.Int("profile.given_back_bytes") < e.Int("profile.total_bytes")/2 {
		t.Errorf("not as arranged: the sockets took little in %s", e)
	}
	if e.Expect(t, scene.Want{"profile.measure": "kept"}); kernel > 20 {
		t.Errorf("got %s", e)
	}
}
