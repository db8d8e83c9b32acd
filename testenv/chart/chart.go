// Package chart renders oomwhy's Helm chart for tests. OOMWHY_HELM names the helm to use.
package chart

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Template returns what helm prints for the chart in dir, given the text of a values file and more flags.
func Template(t *testing.T, dir, values string, flags ...string) (string, error) {
	t.Helper()
	helm := os.Getenv("OOMWHY_HELM")
	if helm == "" {
		t.Fatal("set OOMWHY_HELM to a helm binary, or run `make test SUITES=chart`")
	}
	cmd := exec.Command(helm, append([]string{"template", "any-release", dir, "--namespace=ops", "--values=-"}, flags...)...)
	cmd.Env, cmd.Stdin = []string{"HOME=" + t.TempDir()}, strings.NewReader(values)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Documents renders the chart, which must succeed, and returns each object's YAML.
func Documents(t *testing.T, dir, values string, flags ...string) []string {
	t.Helper()
	out, err := Template(t, dir, values, flags...)
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return strings.Split(strings.TrimPrefix(out, "---\n"), "\n---\n")
}
