//go:build guest

package diagnosis

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// These incidents fill the node with memory that no process holds.

// loadSpareModules loads the drivers of the balloon and of zram, which the launcher brings in.
func loadSpareModules(t *testing.T) {
	if _, err := os.Stat("/spare-modules"); err != nil {
		t.Skip("the guest was booted without -drivers, or its kernel's package has no modules")
	}
	scene.Shell(t, "for module in /spare-modules/*.ko; do if [ -f $module ]; then insmod $module; rm $module; fi; done")
}

// setBalloon asks the launcher, which reads the guest's output, for a balloon of a size in MiB.
func setBalloon(t *testing.T, size int) {
	fmt.Println("guest wants a balloon of MiB:", size)
	scene.Eventually(t, fmt.Sprintf("the balloon to be %d MiB", size), func() bool {
		return scene.Field(t, "/proc/vmstat", "balloon_inflate")-scene.Field(t, "/proc/vmstat", "balloon_deflate") == int64(size)*mib/page
	})
}

func balloon(t *testing.T) outcome {
	loadSpareModules(t)
	total, size := meminfo(t, "MemTotal"), mostOfNode(t)
	t.Cleanup(func() { setBalloon(t, 0) })
	setBalloon(t, size)
	o := exhaustFullNode(t, "driver_memory", size)
	o.everywhere = want{"diagnosis.bytes": size * mib, "diagnosis.culprit": nil, "domain.account.size_bytes": sized(total, total+1)}
	o.says, o.holdings = "balloon held", holdings{"balloon": sized(size, size)}
	return o
}

// swapOutNoise is swapOut with pages that do not compress.
func swapOutNoise(size int) error {
	const chunk = 4
	noise := make([]byte, page)
	for i := range noise {
		noise[i] = byte(rand.Uint32())
	}
	for range size / chunk {
		memory, err := anonymous(chunk, 0)
		if err != nil {
			return err
		}
		for at := 0; at < len(memory); at += page {
			copy(memory[at:], noise)
		}
		if err := unix.Madvise(memory, unix.MADV_PAGEOUT); err != nil {
			return err
		}
	}
	return nil
}

func zram(t *testing.T) outcome {
	loadSpareModules(t)
	size := mostOfNode(t) / 4 * 4
	scene.Shell(t, fmt.Sprintf("echo %dM >/sys/block/zram0/disksize; mkswap /dev/zram0; swapon /dev/zram0", size))
	t.Cleanup(func() { scene.Shell(t, "swapoff /dev/zram0; echo 1 >/sys/block/zram0/reset") })
	neighbour := scene.NewCgroup(t, "/system.slice/indexer.service", limits{})
	waitReady(t, neighbour.Start(program(t, "indexer", fmt.Sprint("noise=", size))))
	o := exhaustFullNode(t, "compressed_swap", size)
	o.diagnosed = want{"diagnosis.culprit.cgroup": neighbour.Path, "domain.account.swap.state": "full"}
	o.says, o.holdings = `pool of zram held .* indexer \(pid`, holdings{"zram": sized(size-16, size+8)}
	return o
}
