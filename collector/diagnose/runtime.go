package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	// runtimeShare is how much of the anonymous memory a runtime must hold for its setting to be the cause.
	runtimeShare = 0.5
	// fittingShare is the most of a limit that a heap can take, since a runtime also needs code, stacks and buffers.
	fittingShare = 0.9
	// A suggested heap is suggestedShare of the room, and leaves runtimeOverhead where that is at most half.
	suggestedShare, runtimeOverhead = 0.75, 64 * mebibyte
)

// runtimeNames are the process names of runtimes that size their own heap. Node.js 23 and later renames its main thread.
var runtimeNames = []string{"java", "node", "nodejs", "MainThread", "node-MainThread", "dotnet"}

// heapOption is a runtime's largest heap as its command line sets it: in bytes, or as a percentage of its limit.
type heapOption struct {
	// name ends where the value begins, and unit follows a number of MiB.
	name, unit     string
	bytes, percent float64
}

// String is built from the number, so that no text of a command line can reach a message.
func (o heapOption) String() string {
	if o.percent > 0 {
		return fmt.Sprintf("%s%.0f", o.name, o.percent)
	}
	return fmt.Sprintf("%s%.0f%s", o.name, o.bytes/mebibyte, o.unit)
}

// heapSetTooHigh says whether the process that held most of the heap was allowed more than can fit.
func (v *evidence) heapSetTooHigh() answer {
	most := v.heap().times(runtimeShare)
	result := min(certain(v.processes.unlisted > 0), bounds{0, v.processes.unlistedSize}.atLeast(most))
	for _, p := range v.processes.listed {
		result = max(result, min(p.heap.atLeast(most), v.allowsTooMuch(p)))
	}
	return result
}

// oversized returns the process and the option that made heapSetTooHigh answer yes.
func (v *evidence) oversized() (process, heapOption) {
	i := slices.IndexFunc(v.processes.listed, func(p process) bool {
		return min(p.heap.atLeast(v.heap().times(runtimeShare)), v.allowsTooMuch(p)) == yes
	})
	option, _ := parseHeapOption(v.processes.listed[i].Cmdline)
	return v.processes.listed[i], option
}

func (v *evidence) allowsTooMuch(p process) answer {
	switch {
	case p.Comm != "" && !slices.Contains(runtimeNames, p.Comm):
		return no
	case p.Comm == "" || p.Cmdline == "" || v.size == 0:
		return maybe
	}
	option, complete := parseHeapOption(p.Cmdline)
	switch {
	case option.name == "" && !complete:
		return maybe
	case option.percent > 0:
		// It is a percentage of the process's own limit, which in a shared domain may be a lower one.
		return certain(v.alone && option.percent > fittingShare*100)
	}
	return certain(option.bytes > (v.size+v.swap)*fittingShare)
}

// fitting is the option with a value that fits beside what the rest of the domain held.
func (v *evidence) fitting(p process, option heapOption) heapOption {
	room := max(less(v.size, less(v.heap().least, p.heap.most)), v.size/4)
	heap := min(room*suggestedShare, max(room-runtimeOverhead, room/2))
	if option.percent > 0 {
		option.percent = float64(int(heap / v.size * 100))
	}
	option.bytes = max(float64(int64(heap/(8*mebibyte)))*8, 1) * mebibyte
	return option
}

// parseHeapOption reads the runtime's own options, which end where the program is
// named. They are not complete if the line was cut before that, or refers to a file of more.
func parseHeapOption(cmdline string) (option heapOption, complete bool) {
	args := strings.Fields(cmdline)
	if len(args) == 0 {
		return heapOption{}, false
	}
	switch path.Base(args[0]) {
	case "java":
		return parseJavaOptions(args[1:])
	case "node", "nodejs":
		return parseNodeOptions(args[1:])
	}
	return heapOption{}, true
}

// These options take their value as the next argument, which is then not the program's name.
var (
	javaOptionsWithValue = []string{
		"-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--add-modules", "--add-opens",
		"--add-exports", "--add-reads", "--patch-module", "--limit-modules", "--enable-native-access", "--source",
	}
	nodeOptionsWithValue = []string{"-r", "--require", "--import", "--loader", "--experimental-loader", "-C", "--conditions", "--env-file", "--title"}
)

func parseJavaOptions(args []string) (option heapOption, complete bool) {
	var size, percentage heapOption
	var inFile bool
	for i := 0; i < len(args) && !complete; i++ {
		switch arg := args[i]; {
		case slices.Contains(javaOptionsWithValue, arg):
			i++
		case strings.HasPrefix(arg, "@"):
			// The file may override what came before.
			size, percentage, inFile = heapOption{}, heapOption{}, true
		case arg == "-jar", arg == "-m", arg == "--module", !strings.HasPrefix(arg, "-"):
			complete = true
		default:
			for _, name := range []string{"-Xmx", "-XX:MaxHeapSize="} {
				if value, ok := strings.CutPrefix(arg, name); ok && javaSize(value) > 0 {
					size = heapOption{name: name, unit: "m", bytes: javaSize(value)}
				}
			}
			const name = "-XX:MaxRAMPercentage="
			if value, ok := strings.CutPrefix(arg, name); ok {
				if percent, err := strconv.ParseFloat(value, 64); err == nil && percent > 0 && percent <= 100 {
					percentage = heapOption{name: name, percent: percent}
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

func parseNodeOptions(args []string) (option heapOption, complete bool) {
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
			option = heapOption{name: name + "=", bytes: float64(n) * mebibyte}
		case name == "--max-old-space-size-percentage":
			option = heapOption{name: name + "=", percent: float64(n)}
		}
	}
	return option, false
}
