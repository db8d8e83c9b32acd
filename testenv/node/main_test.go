//go:build guest

// Package node tests the built oomwhy among real runtimes, in a testenv.Full guest.
package node

import (
	"os"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestMain(m *testing.M) {
	scene.RequireGuest()
	os.Exit(m.Run())
}
