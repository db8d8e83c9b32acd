// Package testenv boots throwaway QEMU guests on Debian's kernels and runs
// programs in them. Everything that loads BPF, changes cgroups or runs out of
// memory is tested there, never on the machine that builds.
//
// Neither it nor the packages below it import the product, so that they judge
// the built binary from outside. The exceptions are apiserver and screentest, which run in no guest.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// CacheDir returns a directory for downloads and images, below $OOMWHY_CACHE
// or else the user's cache directory.
func CacheDir(name string) (string, error) {
	base := os.Getenv("OOMWHY_CACHE")
	if base == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; set OOMWHY_CACHE", err)
		}
		base = filepath.Join(user, "oomwhy")
	}
	dir := filepath.Join(base, name)
	return dir, os.MkdirAll(dir, 0o755)
}

// Output runs a program in dir. Its error holds what the program complained of.
func Output(dir, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %w\n%s", program, err, exit.Stderr)
	}
	return string(out), err
}
