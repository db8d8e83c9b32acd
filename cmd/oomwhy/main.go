// Command oomwhy says who was OOM-killed on a Linux node, and why.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/oomwhy/oomwhy/internal/symbols"
)

func main() {
	symbols.ServeIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends a command that is stuck.
	status := execute(ctx, newRootCommand(), os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}
