// Command kubectl-oomwhy is the kubectl plugin that shows the OOM kills of a whole cluster.
package main

import (
	"os"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/plugin"
)

func main() {
	prepareConsole()
	os.Exit(plugin.Main())
}
