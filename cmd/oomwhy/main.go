// Command oomwhy says who was OOM-killed on a Linux node, and why.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/flaghint"
	"github.com/oomwhy/oomwhy/internal/symbols"
)

func main() {
	symbols.ServeIfChild()
	// The libraries log errors too, and cannot name the flags that mend them.
	zerolog.ErrorMarshalFunc = func(err error) any { return flaghint.Add(err) }
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends a command that is stuck.
	status := execute(ctx, newRootCommand(), os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}
