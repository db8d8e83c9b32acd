package program

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

type node struct{}

// Runs knows that Node.js 23 and later renames its main thread.
func (node) Runs(p event.ProcessUsage) bool {
	return slices.Contains([]string{"node", "nodejs", "MainThread", "node-MainThread"}, p.Comm)
}

func (node) Advise(in Incident) Advice {
	if !in.oneLarge() {
		return Advice{}
	}
	args, _ := in.Processes[0].arguments()
	// The command line comes second, since it overrides NODE_OPTIONS.
	option, complete := parseNodeOptions(slices.Concat(mem.OrZero(in.Runtime).HeapOptions, args))
	heap := option.allows(in)
	switch {
	case option.setting == "" && !complete:
		return uncheckedHeap(in, "node")
	case heap <= in.Capacity*fittingShare:
		return Advice{}
	}
	fitting := option.resized(fittingHeap(in, 0), in)
	a := Advice{Cause: event.CauseHeapSetting, Why: tooMuchHeap(option), Fix: fmt.Sprintf("Set %s%s.", fitting, orRaise(in, heap))}
	// Node does not tell how much of its heap is garbage, and a smaller heap only ends a leak in another way.
	if in.Growing {
		a.Fix += ifItLeaks
	} else {
		a.Changes = []event.Change{fitting.change()}
	}
	return a
}

// These options take their value as the next argument, which is then not the script.
var nodeOptionsWithValue = []string{
	"-r", "--require", "--import", "--loader", "--experimental-loader", "-C", "--conditions", "--env-file", "--title", "--inspect-port",
	"--input-type", "--unhandled-rejections", "--dns-result-order", "--diagnostic-dir", "--heapsnapshot-signal", "--report-signal",
	"--max-http-header-size", "--max-semi-space-size", "--stack-trace-limit", "--icu-data-dir", "--openssl-config", "--disable-warning",
	"--max-old-space-size", "--max-heap-size", "--max-old-space-size-percentage",
}

// parseNodeOptions reads up to the script. A percentage beats a size, in any order.
func parseNodeOptions(args []string) (option heapOption, complete bool) {
	var size, percentage heapOption
	for i := 0; i < len(args) && !complete; i++ {
		name, value, joined := strings.Cut(args[i], "=")
		name = strings.ReplaceAll(name, "_", "-")
		if !joined && slices.Contains(nodeOptionsWithValue, name) && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch n, err := strconv.ParseUint(value, 10, 32); {
		case !strings.HasPrefix(name, "-"), name == "-", name == "--":
			complete = true
		case err != nil || n == 0:
		case name == "--max-old-space-size", name == "--max-heap-size":
			size = heapOption{setting: name, joint: "=", bytes: float64(n) * mebibyte}
		case name == "--max-old-space-size-percentage":
			percentage = heapOption{setting: name, joint: "=", percent: float64(n)}
		}
	}
	return cmp.Or(percentage, size), complete
}

// NodeHeapOptions finds the heap option in the value of NODE_OPTIONS. That names no script, so any word may be followed by more options.
func NodeHeapOptions(variable string) []string {
	words := strings.Fields(strings.ReplaceAll(variable, `"`, ""))
	var heap []string
	for i, word := range words {
		if option, _ := parseNodeOptions(words[i:min(i+2, len(words))]); option.setting != "" && strings.HasPrefix(word, "--max") {
			heap = append(heap, option.String())
		}
	}
	if option, _ := parseNodeOptions(heap); option.setting != "" {
		return []string{option.String()}
	}
	return nil
}

// NodeHeap returns the option that sets the heap, given NODE_OPTIONS and the arguments, and its size unless it is a percentage.
func NodeHeap(variable string, args []string) (options []string, bytes *uint64) {
	option, _ := parseNodeOptions(slices.Concat(NodeHeapOptions(variable), args))
	if option.setting == "" {
		return nil, nil
	}
	if option.bytes > 0 {
		bytes = new(uint64(option.bytes))
	}
	return []string{option.String()}, bytes
}
