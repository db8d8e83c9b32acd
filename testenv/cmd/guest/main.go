// Command guest runs a static program in a small QEMU guest, beside the built
// oomwhy. It suits `go test -exec`, so -run and -v work as usual:
//
//	CGO_ENABLED=0 go test -tags guest -exec "$PWD/bin/guest -machine 6.1-v1" ./testenv/e2e
//	bin/guest -machine newest-v2 -sh 'oomwhy doctor'
//
// The same binary is the guest's init.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/testenv"
)

func main() {
	if _, err := os.Stat("/init"); os.Getpid() == 1 && err == nil {
		testenv.RunInit()
	}
	status, err := launch()
	if err != nil {
		fmt.Fprintln(os.Stderr, "guest:", err)
		status = 125
	}
	os.Exit(status)
}

func launch() (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	guest := testenv.Small{Init: self}
	flag.StringVar(&guest.Machine, "machine", "6.1-v2", "kernel series (5.10, 6.1, 6.12, 6.18, newest) and cgroup layout (v1, hybrid, v2)")
	flag.StringVar(&guest.Cmdline, "append", "", "more kernel arguments")
	flag.IntVar(&guest.MemoryMiB, "memory", 512, "RAM in MiB")
	flag.DurationVar(&guest.Limit, "limit", 10*time.Minute, "time limit")
	oomwhy := flag.String("oomwhy", filepath.Join(filepath.Dir(self), "oomwhy"), "the binary under test")
	script := flag.String("sh", "", "a shell script to run instead of a program")
	flag.Parse()

	guest.Programs = map[string]string{"oomwhy": *oomwhy}
	if root, err := testenv.Output("", "go", "list", "-m", "-f", "{{.Dir}}"); err == nil {
		guest.Programs["event.schema.json"] = filepath.Join(strings.TrimSpace(root), "docs/event.schema.json")
	}
	switch {
	case *script != "":
		guest.Command = []string{"sh", "-c", *script}
	case flag.NArg() == 0:
		return 0, errors.New("name a static program to run, or give -sh")
	default:
		name := filepath.Base(flag.Arg(0))
		guest.Programs[name] = flag.Arg(0)
		// go test's log of opened files is at a path that only the host has.
		args := slices.DeleteFunc(flag.Args()[1:], func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile") })
		guest.Command = append([]string{name}, args...)
	}
	return guest.Run(context.Background(), os.Stdout)
}
