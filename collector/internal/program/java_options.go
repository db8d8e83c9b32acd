package program

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Under this limit the JVM takes half of it, whatever percentage is set.
const leastForPercentage = 250 * mebibyte

// These options take their value as the next argument, which is then not the main class.
var javaOptionsWithValue = []string{
	"-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--add-modules", "--add-opens",
	"--add-exports", "--add-reads", "--patch-module", "--limit-modules", "--enable-native-access", "--source",
}

// javaOptions size the heap. They are not complete if the line was cut before their end, or refers to a file of more.
type javaOptions struct {
	largest, initial, percentage, fraction heapOption
	complete                               bool
}

func xmx(bytes float64) heapOption { return heapOption{setting: "-Xmx", unit: "m", bytes: bytes} }

func maxRAMPercentage(percent float64) heapOption {
	return heapOption{setting: "-XX:MaxRAMPercentage", joint: "=", percent: percent}
}

// parseJavaOptions reads up to the main class or the jar's name. The arguments were split at every space, even inside a value.
func parseJavaOptions(args []string) (o javaOptions) {
	var inFile, inValue bool
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case slices.Contains(javaOptionsWithValue, arg):
			i, inValue = i+1, false
		case strings.HasPrefix(arg, "@"):
			// The file may override what came before.
			o, inFile = javaOptions{}, true
		case strings.HasPrefix(arg, "-"):
			o.take(arg)
			// A command to run on an error has options of its own, as in "kill -9 %p".
			inValue = strings.HasPrefix(arg, "-XX:On") || strings.HasPrefix(arg, "-D") || inValue && !strings.HasPrefix(arg, "-X") && arg != "-jar" && arg != "-m"
		case !inValue || isJavaMain(arg):
			o.complete = !inFile
			return o
		}
	}
	return o
}

// isJavaMain says whether a word that may be the rest of a value is more likely the program.
func isJavaMain(word string) bool {
	last := strings.TrimPrefix(path.Ext("."+word), ".")
	return last != "" && (unicode.IsUpper(rune(last[0])) || slices.Contains([]string{"jar", "war", "java", "main", "***"}, last))
}

func (o *javaOptions) take(arg string) {
	for prefix, option := range map[string]*heapOption{"-Xmx": &o.largest, "-XX:MaxHeapSize=": &o.largest, "-Xms": &o.initial, "-XX:InitialHeapSize=": &o.initial} {
		if value, ok := strings.CutPrefix(arg, prefix); ok && parseSize(value, letterUnits) > 0 {
			setting := strings.TrimSuffix(prefix, "=")
			*option = heapOption{setting: setting, joint: prefix[len(setting):], unit: "m", bytes: parseSize(value, letterUnits)}
		}
	}
	name, value, _ := strings.Cut(arg, "=")
	switch n, _ := strconv.ParseFloat(value, 64); {
	case name == "-XX:MaxRAMPercentage" && n > 0 && n <= 100:
		o.percentage = maxRAMPercentage(n)
	case name == "-XX:MaxRAMFraction" && n >= 1 && n <= 100:
		o.fraction = maxRAMPercentage(100 / n)
	}
}

// deciding is the option that sets the largest heap, if any does. A size beats a percentage, and an initial heap raises the default.
func (o javaOptions) deciding(in Incident) heapOption {
	share := cmp.Or(o.percentage, o.fraction)
	switch {
	case o.largest.bytes > 0:
		return o.largest
	case in.Limit >= leastForPercentage && share.allows(in) > o.initial.bytes:
		return share
	}
	return o.initial
}

// JavaHeapOptions finds the options that size the heap among a JVM's own, and rebuilds them from their numbers.
func JavaHeapOptions(vmArgs string) (words []string) {
	var o javaOptions
	for arg := range strings.FieldsSeq(vmArgs) {
		o.take(arg)
	}
	for _, option := range []heapOption{o.initial, o.largest, cmp.Or(o.percentage, o.fraction)} {
		if option.setting != "" {
			words = append(words, option.String())
		}
	}
	return words
}

// FixesJavaHeap says whether JavaHeapOptions give the heap a size, which a lower limit does not change.
func FixesJavaHeap(options []string) bool {
	o := parseJavaOptions(options)
	return o.largest.bytes > 0
}
