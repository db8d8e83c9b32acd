//go:build guest

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func expectPrinted(t *testing.T, stdout string, seqs ...int64) {
	t.Helper()
	var got []int64
	for _, e := range scene.ParseLines(t, stdout) {
		got = append(got, e.Int("seq"))
	}
	if fmt.Sprint(got) != fmt.Sprint(seqs) {
		t.Errorf("stdout has the events %v, want %v", got, seqs)
	}
}

// startWithStdout starts the daemon as a shell would with >>path.
func startWithStdout(t *testing.T, d *scene.Daemon, path string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	command := d.Command()
	command.Stdout = file
	d.Process = scene.Start(t, command)
	d.WaitReady()
}

func awaitFailedPrint(t *testing.T, d *scene.Daemon) {
	t.Helper()
	scene.Eventually(t, "a write to stdout to fail", func() bool { return scene.Sum(t, d.Metrics(), "oomwhy_dropped_total", "stdout") > 0 })
}

func TestStdoutGoesOnWhereItStopped(t *testing.T) {
	dir := "/tmp/cursor"
	scene.Shell(t, "mkdir "+dir+"; mount -t tmpfs -o size=256k tmpfs "+dir)
	t.Cleanup(func() { scene.Shell(t, "umount -l "+dir+"; rmdir "+dir) })
	d := scene.NewDaemon(t)
	d.StateDir = dir + "/state"
	startWithStdout(t, d, "/dev/full")
	scene.KillOne(t)
	awaitFailedPrint(t, d)
	expectScreen(t, d.Client("status"), "stdout", "no space left")
	d.Stop(syscall.SIGKILL)

	// The cursor moves on a full disk too.
	scene.Shell(t, "dd if=/dev/zero of="+dir+"/filler bs=4k || true")
	d.Start()
	d.WaitEvent(want{"seq": 1})
	scene.KillOne(t)
	d.WaitEvent(want{"seq": 2})
	d.Stop(syscall.SIGTERM)
	expectPrinted(t, d.Stdout(), 1, 2)

	scene.Shell(t, "rm "+dir+"/filler")
	d.Start()
	id := scene.KillOne(t)
	d.WaitEvent(want{"workload.container_id": id})
	if events := d.Events(nil); events[0].Int("seq") != 3 {
		t.Errorf("after an orderly restart, stdout starts with %s", events[0])
	}
}

func TestAShortWriteToStdoutSpoilsNoOtherLine(t *testing.T) {
	dir := "/tmp/cramped"
	// The file's one page has room for the start of an event.
	scene.Shell(t, "mkdir "+dir+"; mount -t tmpfs -o size=4k tmpfs "+dir+"; printf '%4000s\\n' '' >"+dir+"/out")
	t.Cleanup(func() { scene.Shell(t, "umount -l "+dir+"; rmdir "+dir) })
	d := scene.NewDaemon(t)
	startWithStdout(t, d, dir+"/out")
	scene.KillOne(t)
	awaitFailedPrint(t, d)
	scene.Shell(t, "mount -o remount,size=1m "+dir)
	id := scene.KillOne(t)
	scene.Eventually(t, "the second kill", func() bool { return strings.Contains(scene.Read(t, dir+"/out"), id) })
	_, afterTorn, _ := strings.Cut(scene.Read(t, dir+"/out"), "\n")
	expectPrinted(t, afterTorn+"\n", 1, 2)
}

func TestAKubernetesEventThatWasWaitingIsPostedAfterARestart(t *testing.T) {
	var answer atomic.Int32
	var posts sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := answer.Load()
		body, _ := io.ReadAll(r.Body)
		posts.Store(code, string(body))
		w.WriteHeader(int(code))
	}))
	t.Cleanup(server.Close)
	awaitPost := func(code int32) scene.JSON {
		scene.Eventually(t, fmt.Sprint("a post that is answered ", code), func() bool {
			_, ok := posts.Load(code)
			return ok
		})
		body, _ := posts.Load(code)
		return scene.ParseJSON(t, body.(string))
	}
	rootfs, id := t.TempDir(), scene.ContainerID()
	bundle := rootfs + "/run/containerd/io.containerd.runtime.v2.task/k8s.io/" + id
	scene.Shell(t, "mkdir -p "+bundle)
	scene.Write(t, bundle+"/config.json", `{"annotations": {"io.kubernetes.cri.container-name": "app",
		"io.kubernetes.cri.sandbox-name": "api-0", "io.kubernetes.cri.sandbox-namespace": "shop"}}`)

	answer.Store(http.StatusForbidden)
	d := scene.StartDaemon(t, "--path.rootfs", rootfs, "--kubernetes.events", "--kubernetes.server", server.URL)
	pod, _ := scene.PodPath()
	c := scene.NewCgroup(t, pod+"/"+id, limits{Limit: 4})
	scene.Eventually(t, "the pod's name", func() bool { return d.Workload(c.Path).Text("workload.pod") == "api-0" })
	c.Start("exec " + scene.Hog(16)).WaitKilled()
	refused := awaitPost(http.StatusForbidden)
	scene.Eventually(t, "the output to be blocked", func() bool {
		return scene.Sum(t, d.Metrics(), "oomwhy_output_blocked", `output="kubernetes_events"`) == 1
	})
	if status := d.Status().String(); !strings.Contains(status, "403 Forbidden; grant the rules") {
		t.Errorf("the status lacks the cause and the fix: %s", status)
	}
	d.Stop(syscall.SIGTERM)

	answer.Store(http.StatusCreated)
	d.Start()
	awaitPost(http.StatusCreated).Expect(t, want{"metadata.name": refused.Text("metadata.name"), "involvedObject.name": "api-0", "count": 1})
	scene.Eventually(t, "the cursor to pass the kill", func() bool {
		return strings.Contains(scene.Read(t, d.StateDir+"/cursor-kubernetes-events.json"), `"seq":1}`)
	})
	expectPrinted(t, d.Stdout())
}

func TestClientsGetThroughACrowdAndALostSocket(t *testing.T) {
	d := scene.NewDaemon(t)
	d.Socket = filepath.Dir(d.Socket) + "/run/sock"
	d.Start()
	id := scene.KillOne(t)
	d.WaitEvent(want{"seq": 1})
	connect := func(network, address, request string) {
		conn, err := net.Dial(network, address)
		if err == nil {
			t.Cleanup(func() { conn.Close() })
			err = conn.SetDeadline(time.Now().Add(scene.Patience))
		}
		if err == nil {
			_, err = io.WriteString(conn, request)
		}
		if err == nil && request != "" {
			_, err = conn.Read(make([]byte, 1))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for range 32 {
		connect("unix", d.Socket, "GET /v1/events?follow=true HTTP/1.1\r\nHost: oomwhy\r\n\r\n")
	}
	follower := scene.Start(t, d.ClientCommand("tail", "--json", "-f"))
	scene.Eventually(t, "one more follower", func() bool { return strings.Contains(follower.Stdout(), id) })
	for range 140 {
		connect("unix", d.Socket, "")
		// The server would keep each of these for longer than Get waits.
		connect("tcp", d.Address, "GET /-/healthy HTTP/1.1\r\nHost: oomwhy\r\n\r\n")
	}
	if _, err := scene.Get("tcp", d.Address, "/-/healthy"); err != nil {
		t.Error(err)
	}
	expectScreen(t, d.Client("tail"), id[:12])
	expectScreen(t, d.Client("explain"), id[:12])

	scene.Shell(t, "rm -r "+filepath.Dir(d.Socket))
	d.WaitReady()
	id = scene.KillOne(t)
	scene.Eventually(t, "the follower to go on", func() bool { return strings.Contains(follower.Stdout(), id) })
}
