package program

import (
	"strconv"
	"strings"
)

// parseSize reads a whole number with one of the units, in any case. It gives 0 for anything else.
func parseSize(value string, units map[string]float64) float64 {
	value = strings.ToLower(value)
	digits := strings.TrimRight(value, "kmgtb")
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return 0
	}
	return float64(n) * units[value[len(digits):]]
}

// letterUnits are those of Java.
var letterUnits = map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}

// lastValue returns the value of the last of some options, given after "=" or as the next word.
func lastValue(args []string, names ...string) (value string, found bool) {
	for i, arg := range args {
		for _, name := range names {
			if rest, ok := strings.CutPrefix(arg, name+"="); ok {
				value, found = rest, true
			} else if arg == name && i+1 < len(args) {
				value, found = args[i+1], true
			}
		}
	}
	return value, found
}
