package program

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// -m caps only the items. The hash table and the threads' buffers come on top.
	memcachedSlack, memcachedOverhead = 1.1, 4 * mebibyte
	memcachedDefault                  = "64"
)

type memcached struct{}

func (memcached) Runs(p event.ProcessUsage) bool { return p.Comm == "memcached" }

func (memcached) Advise(in Incident) Advice {
	if !in.oneLarge() {
		return Advice{}
	}
	fits := fmt.Sprintf("%.0f", mebibytes((in.Room*fittingShare-memcachedOverhead)/memcachedSlack, 1))
	args, seen := in.Processes[0].arguments()
	value, found := lastValue(args, "-m", "--memory-limit")
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-m") }); !found && i >= 0 {
		value = args[i][len("-m"):]
	} else if !found && !strings.HasSuffix(in.Processes[0].Cmdline, "…") {
		value = memcachedDefault
	}
	capped, err := strconv.ParseUint(strings.TrimRight(value, "mM"), 10, 32)
	needs := float64(capped)*mebibyte*memcachedSlack + memcachedOverhead
	switch {
	case !seen || err != nil:
		return Advice{Cause: event.CauseUnknown, Why: ", and its -m is not known", Fix: fmt.Sprintf("Check that its -m is no more than %s.", fits)}
	case needs > in.Room:
		return Advice{
			Cause: event.CauseCacheSetting, Why: fmt.Sprintf(", and -m %d allows it more than fits", capped),
			Fix: fmt.Sprintf("Start it with -m %s, and it will evict old items instead.", fits), Changes: []event.Change{{Setting: "-m", Value: fits}},
		}
	case in.Foreseen && in.Processes[0].Most <= needs:
		return Advice{LevelsOff: true, Fix: fmt.Sprintf("Nothing yet: -m %d fits, so it should level off below %s.", capped, formatBytes(needs))}
	}
	return Advice{Why: fmt.Sprintf(", though -m %d fits", capped), Fix: "Look at its stats for what -m does not cap: connections (-c) and the hash table."}
}
