// Command guest runs a static program in a small QEMU guest, beside the built
// oomwhy. It suits `go test -exec`, so -run and -v work as usual:
//
//	CGO_ENABLED=0 go test -tags guest -exec "$PWD/bin/guest -machine 6.1-v1" ./testenv/e2e
//	bin/guest -machine newest-v2 -sh 'oomwhy doctor'
//	bin/guest -file bin/other=/path/to/other -file input=testdata -sh 'other /payload/input'
//
// The same binary is the guest's init. A guest of another architecture gets both programs
// from a directory of that name beside them, such as bin/arm64.
package main

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/oomwhy/oomwhy/testenv"
)

func main() {
	if _, err := os.Stat("/init"); os.Getpid() == 1 && err == nil {
		testenv.RunInit()
	}
	testenv.Exit(launch())
}

func launch() (status int, err error) {
	guest := testenv.Small{Files: testenv.FileFlag()}
	guest.Init, err = os.Executable()
	if err != nil {
		return 0, err
	}
	flag.StringVar(&guest.Machine, "machine", "6.1-v2", "kernel series (5.10, 6.1, 6.12, 6.18, newest, 6.1-rt, 6.1-arm64, 6.12-arm64-16k) and cgroup layout (v1, hybrid, v2)")
	flag.BoolVar(&guest.Runtimes, "runtimes", false, "put Debian's runtimes, servers and compiler on /data, to chroot into")
	flag.BoolVar(&guest.Drivers, "drivers", false, "add a virtio balloon, and put its modules, zram's and vhost's into /spare-modules")
	flag.IntVar(&guest.CPUs, "cpus", 2, "how many CPUs to emulate")
	if err := guest.ParseFlags(512); err != nil {
		return 0, err
	}
	if arch := testenv.ArchOf(guest.Machine); arch != runtime.GOARCH {
		guest.Init, guest.Programs["oomwhy"] = builtFor(arch, guest.Init), builtFor(arch, guest.Programs["oomwhy"])
	}
	if root, err := testenv.Output("", "go", "list", "-m", "-f", "{{.Dir}}"); err == nil {
		guest.Programs["event.schema.json"] = filepath.Join(strings.TrimSpace(root), "docs/event.schema.json")
	}
	return guest.Run(context.Background(), os.Stdout)
}

func builtFor(arch, program string) string {
	return filepath.Join(filepath.Dir(program), arch, filepath.Base(program))
}
