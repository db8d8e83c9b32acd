package program

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

type java struct{}

func (java) Names() []string { return []string{"java"} }

// These options take their value as the next argument, which is then not the main class.
var javaOptionsWithValue = []string{
	"-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--add-modules", "--add-opens",
	"--add-exports", "--add-reads", "--patch-module", "--limit-modules", "--enable-native-access", "--source",
}

func (java) HeapOption(args []string) (option HeapOption, complete bool) {
	var size, percentage HeapOption
	var inFile bool
	for i := 0; i < len(args) && !complete; i++ {
		switch arg := args[i]; {
		case slices.Contains(javaOptionsWithValue, arg):
			i++
		case strings.HasPrefix(arg, "@"):
			// The file may override what came before.
			size, percentage, inFile = HeapOption{}, HeapOption{}, true
		case arg == "-jar", arg == "-m", arg == "--module", !strings.HasPrefix(arg, "-"):
			complete = true
		default:
			for _, name := range []string{"-Xmx", "-XX:MaxHeapSize="} {
				if value, ok := strings.CutPrefix(arg, name); ok && javaSize(value) > 0 {
					size = HeapOption{Name: name, Unit: "m", Bytes: javaSize(value)}
				}
			}
			const name = "-XX:MaxRAMPercentage="
			if value, ok := strings.CutPrefix(arg, name); ok {
				if percent, err := strconv.ParseFloat(value, 64); err == nil && percent > 0 && percent <= 100 {
					percentage = HeapOption{Name: name, Percent: percent}
				}
			}
		}
	}
	// The JVM ignores the percentage if a size is set, whichever comes first.
	return cmp.Or(size, percentage), complete && !inFile
}

// javaSize reads "512m" and the like, and gives 0 for anything else.
func javaSize(value string) float64 {
	digits := strings.TrimRight(value, "kKmMgGtT")
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return 0
	}
	return float64(n) * map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}[strings.ToLower(value[len(digits):])]
}
