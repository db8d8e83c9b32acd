package job

import (
	"os"
	"strings"
)

// readText reads a file of proc or sysfs, and is empty if there is none.
func readText(file string) string {
	content, _ := os.ReadFile(file)
	return strings.TrimSpace(string(content))
}
