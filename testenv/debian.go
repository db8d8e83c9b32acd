package testenv

import (
	_ "embed"
	"strings"
)

// It is a script because it also fetches Go, for a machine that has none.
//
//go:embed debian.sh
var debianScript string

// debian runs debian.sh and returns the words that it printed.
func debian(args ...string) ([]string, error) {
	cache, err := CacheDir("")
	if err != nil {
		return nil, err
	}
	script := []string{"OOMWHY_CACHE=" + cache, "bash", "-c", debianScript, "debian.sh"}
	out, err := Output("", "env", append(script, args...)...)
	return strings.Fields(out), err
}
