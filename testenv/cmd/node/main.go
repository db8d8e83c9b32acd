// Command node runs a program in a full Debian node under QEMU, beside the built
// oomwhy. It suits `go test -exec`, so -run and -v work as usual:
//
//	CGO_ENABLED=0 go test -tags guest -exec "$PWD/bin/node -file deploy=$PWD/deploy" ./testenv/node
//	bin/node -sh 'systemctl start docker; oomwhy doctor'
package main

import (
	"context"
	"flag"
	"os"

	"github.com/oomwhy/oomwhy/testenv"
)

func main() { testenv.Exit(launch()) }

func launch() (int, error) {
	node := testenv.Full{Files: testenv.FileFlag()}
	flag.BoolVar(&node.V1, "v1", false, "boot Linux 6.1 on cgroup v1, where no container runs")
	if err := node.ParseFlags(1536); err != nil {
		return 0, err
	}
	return node.Run(context.Background(), os.Stdout)
}
