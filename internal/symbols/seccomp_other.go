//go:build !amd64 && !arm64

package symbols

import "errors"

func filterSystemCalls() error { return errors.New("there is a filter only for amd64 and arm64") }
