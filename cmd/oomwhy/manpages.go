//go:build manpages

package main

import (
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/internal/version"
)

// With this tag the program only writes its man pages into the directory that
// it is given. The tag keeps the generator's libraries out of the product.
func init() {
	root := newRootCommand()
	root.DisableAutoGenTag = true
	root.InitDefaultCompletionCmd()
	header := doc.GenManHeader{Source: "oomwhy " + version.Version(), Manual: "oomwhy manual"}
	if err := doc.GenManTree(root, &header, os.Args[len(os.Args)-1]); err != nil {
		cli.Say(os.Stderr, err.Error())
		os.Exit(1)
	}
	os.Exit(0)
}
