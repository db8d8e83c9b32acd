package fleet

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
)

// keptComplaints is how much of the end of kubectl's stderr is kept.
const keptComplaints = 8 << 10

// kubectlError is the reason that kubectl gave for failing. It is not escaped.
type kubectlError string

func (f kubectlError) Error() string { return string(f) }

// kubectlSaid reports whether err is a kubectlError with one of the phrases, in any case. kubectl's exit status is 1 for everything.
func kubectlSaid(err error, phrases ...string) bool {
	failure, _ := errors.AsType[kubectlError](err)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(string(failure)), phrase) })
}

// isForbidden says whether the cluster refused the user. A kubelet that refuses the API server words it otherwise.
func isForbidden(err error) bool { return kubectlSaid(err, "is forbidden") }

// complaints collects kubectl's stderr.
type complaints struct {
	mu   sync.Mutex
	text []byte
	user io.Writer
}

func (c *complaints) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = append(c.text, data...)
	c.text = c.text[max(len(c.text)-keptComplaints, 0):]
	if c.user != nil {
		return c.user.Write(data)
	}
	return len(data), nil
}

// showTo passes on what has been said, and all that follows.
func (c *complaints) showTo(user io.Writer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.user = user
	if user != nil {
		_, _ = user.Write(c.text) // There is nowhere else to report it.
	}
}

// reason is the last line that says something. Warnings and kubectl's own log come before it.
func (c *complaints) reason() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var status string
	for _, line := range slices.Backward(strings.Split(string(c.text), "\n")) {
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "command terminated with exit code"):
			status = line
		case line != "" && !strings.HasPrefix(line, "See 'kubectl") && !strings.HasPrefix(line, "Warning:"):
			return strings.TrimPrefix(strings.TrimPrefix(line, "error: "), "oomwhy: ")
		}
	}
	return status
}
