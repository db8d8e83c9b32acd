//go:build guest

package bench

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// newContainers returns ids for which Docker's state has a name and an image, as it has before it makes a cgroup.
func newContainers(t *testing.T, count int) (ids []string) {
	for range count {
		id := scene.ContainerID()
		dir := "/var/lib/docker/containers/" + id
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		scene.Write(t, dir+"/config.v2.json", `{"Name":"/worker-`+id[:12]+`","Config":{"Image":"shop/worker:1.4"}}`)
		ids = append(ids, id)
	}
	return ids
}

// addContainers makes containers with a limit and a request. Running ones hold a sleeping process.
func addContainers(t *testing.T, count int, running bool) (dirs []string) {
	for _, id := range newContainers(t, count) {
		dir := scene.MemoryRoot() + "/docker/" + id
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		scene.Write(t, dir+"/memory.max", 256*scene.MiB)
		scene.Write(t, dir+"/memory.low", 64*scene.MiB)
		dirs = append(dirs, dir)
	}
	t.Cleanup(func() {
		for _, dir := range dirs {
			if running {
				scene.Write(t, dir+"/cgroup.kill", 1)
			}
		}
		for _, dir := range dirs {
			scene.Eventually(t, "a container's removal", func() bool { return os.Remove(dir) == nil })
		}
	})
	if running {
		startInEach(t, dirs, "busybox sleep 9999")
	}
	return dirs
}

// startInEach leaves a command running in each cgroup, and returns their pids.
func startInEach(t *testing.T, dirs []string, command string) (pids []string) {
	list := t.TempDir() + "/dirs"
	scene.Write(t, list, strings.Join(dirs, "\n")+"\n")
	return strings.Fields(scene.Shell(t,
		`busybox sh -c 'while read -r dir; do (echo 0 >$dir/cgroup.procs; exec `+command+`) >/dev/null 2>&1 & echo $!; done' <`+list))
}

const wanderArgument = "wander"

// wander is a workload that takes or gives back 512 KiB twice a second, at random, and holds up to 8 MiB of them.
func wander() {
	const step, most = 512 << 10, 16
	var held [][]byte
	for range time.Tick(500 * time.Millisecond) {
		if len(held) == most || len(held) > 0 && rand.IntN(2) == 0 {
			_ = unix.Munmap(held[0])
			held = held[1:]
			continue
		}
		memory, err := unix.Mmap(-1, 0, step, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE)
		if err != nil {
			panic(err)
		}
		held = append(held, memory)
	}
}
