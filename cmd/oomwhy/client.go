package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/lookup"
	"github.com/oomwhy/oomwhy/exporter/api"
)

// clientFlags say where the daemon and its journal are.
type clientFlags struct{ socket, stateDir string }

func (f *clientFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.socket, "socket", defaultSocket, "the daemon's socket")
	cmd.Flags().StringVar(&f.stateDir, "state-dir", defaultStateDir, "where past events are read with the daemon down")
}

func (f *clientFlags) client() *api.Client { return api.NewClient(f.socket) }

func (f *clientFlags) finder(notices io.Writer) *lookup.Finder {
	return &lookup.Finder{Client: f.client(), StateDir: f.stateDir, Notice: func(text string) { cli.Say(notices, text) }}
}

// fromFlag names sources of events in place of the daemon.
type fromFlag struct{ from []string }

func (f *fromFlag) registerFrom(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.from, "from", nil, "read a kernel log or saved events from each such `source`: a file, - for stdin, or kernel")
}

func savedEvents(cmd *cobra.Command, sources []string) *lookup.Saved {
	return &lookup.Saved{Sources: sources, Stdin: cmd.InOrStdin(), Notice: func(text string) { cli.Say(cmd.ErrOrStderr(), text) }}
}
