package testenv

import (
	"os"
	"strings"
	"testing"
)

func TestTheTreeIsAsTheArchitectureSays(t *testing.T) {
	const module = "github.com/oomwhy/oomwhy/"
	layers := map[string]int{"internal": 1, "bpf": 2, "cgroupfs": 2, "collector": 3, "exporter": 4, "cmd": 5, "testenv": 6}
	layerOf := func(path string) int {
		top, _, _ := strings.Cut(path, "/")
		return layers[top]
	}
	manual, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	listed, err := Output("..", "go", "list", "-f", "{{.ImportPath}}{{range .Imports}} {{.}}{{end}}", "./...")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(listed) {
		paths := strings.Fields(line)
		name := strings.TrimPrefix(paths[0], module)
		if layerOf(name) != layers["testenv"] && !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/architecture.md does not list %s", name)
		}
		for _, path := range paths[1:] {
			if imported, ours := strings.CutPrefix(path, module); ours && layerOf(imported) > layerOf(name) {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
	}
}
