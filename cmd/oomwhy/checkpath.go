package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// checkPath refuses a path that does not exist or is of the wrong kind. An empty
// one stands for the flag's default.
func checkPath(flag, path string, wantDir bool, wanted string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	var cause string
	switch {
	case errors.Is(err, fs.ErrNotExist):
		cause = "it does not exist"
	case err != nil:
		cause = errors.Unwrap(err).Error()
	case wantDir && !info.IsDir():
		cause = "it is not a directory"
	case !wantDir && info.IsDir():
		cause = "it is a directory"
	default:
		return nil
	}
	return fmt.Errorf("--%s cannot be %q: %s; name %s", flag, path, cause, wanted)
}
