package program

import (
	"slices"
	"strconv"
	"strings"
)

type node struct{}

// Node.js 23 and later renames its main thread.
func (node) Names() []string { return []string{"node", "nodejs", "MainThread", "node-MainThread"} }

// These options take their value as the next argument, which is then not the script.
var nodeOptionsWithValue = []string{"-r", "--require", "--import", "--loader", "--experimental-loader", "-C", "--conditions", "--env-file", "--title"}

func (node) HeapOption(args []string) (option HeapOption, complete bool) {
	for i := 0; i < len(args); i++ {
		name, value, _ := strings.Cut(strings.ReplaceAll(args[i], "_", "-"), "=")
		n, err := strconv.ParseUint(value, 10, 32)
		switch {
		case slices.Contains(nodeOptionsWithValue, args[i]):
			i++
		case !strings.HasPrefix(name, "-"), name == "-", name == "--":
			return option, true
		case err != nil:
		case name == "--max-old-space-size", name == "--max-heap-size":
			option = HeapOption{Name: name + "=", Bytes: float64(n) * mebibyte}
		case name == "--max-old-space-size-percentage":
			option = HeapOption{Name: name + "=", Percent: float64(n)}
		}
	}
	return option, false
}
