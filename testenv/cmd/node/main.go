// Command node runs a program in a full Debian node under QEMU, beside the built
// oomwhy. It suits `go test -exec`, so -run and -v work as usual:
//
//	CGO_ENABLED=0 go test -tags guest -exec "$PWD/bin/node -file deploy=$PWD/deploy" ./testenv/node
//	bin/node -sh 'systemctl start docker; oomwhy doctor'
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
	status, err := launch()
	if err != nil {
		fmt.Fprintln(os.Stderr, "node:", err)
		status = 125
	}
	os.Exit(status)
}

func launch() (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	node := testenv.Full{Files: map[string]string{}}
	flag.StringVar(&node.Cmdline, "append", "", "more kernel arguments")
	flag.BoolVar(&node.V1, "v1", false, "boot Linux 6.1 on cgroup v1, where no container runs")
	flag.IntVar(&node.MemoryMiB, "memory", 1536, "RAM in MiB")
	flag.DurationVar(&node.Limit, "limit", 10*time.Minute, "time limit")
	flag.Func("file", "`NAME=PATH` brings a file or directory in as /payload/NAME; bin/ is on the PATH (repeatable)", func(value string) error {
		name, path, ok := strings.Cut(value, "=")
		if !ok || !filepath.IsLocal(name) {
			return errors.New("want NAME=PATH, with a relative NAME")
		}
		node.Files[name] = path
		return nil
	})
	oomwhy := flag.String("oomwhy", filepath.Join(filepath.Dir(self), "oomwhy"), "the binary under test")
	script := flag.String("sh", "", "a shell script to run instead of a program")
	flag.Parse()

	node.Files["bin/oomwhy"] = *oomwhy
	switch {
	case *script != "":
		node.Command = []string{"sh", "-c", *script}
	case flag.NArg() == 0:
		return 0, errors.New("name a program to run, or give -sh")
	default:
		name := filepath.Base(flag.Arg(0))
		node.Files["bin/"+name] = flag.Arg(0)
		// go test's log of opened files is at a path that only the host has.
		args := slices.DeleteFunc(flag.Args()[1:], func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile") })
		node.Command = append([]string{name}, args...)
	}
	return node.Run(context.Background(), os.Stdout)
}
