package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// redisOverhead is what it takes beside its data, and a cap fits if it leaves redisSlack on top for fragmentation.
	redisOverhead, redisSlack = 8 * mebibyte, 1.25
	// In a save under writes every page can be copied, and the file that is written needs page cache.
	saveFactor = 2.25
)

var redisUnits = map[string]float64{"": 1, "b": 1, "k": 1e3, "m": 1e6, "g": 1e9, "kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30}

// redis is Valkey too.
type redis struct{}

func (redis) Runs(p event.ProcessUsage) bool { return named(p.Comm, "redis-server", "valkey-server") }

func (redis) Advise(in Incident) Advice {
	server := in.Processes[0]
	// A save's child starts with all of the server's pages, so a much smaller process is something else.
	if len(in.Processes) > 1 && in.Processes[1].Most > server.Most/2 {
		return adviseOnSave(in)
	}
	if !in.oneLarge() {
		return Advice{}
	}
	args, seen := server.arguments()
	value, _ := lastValue(args, "--maxmemory")
	capped := parseSize(value, redisUnits)
	if capped > 0 && capped*redisSlack+redisOverhead <= in.Room {
		why := fmt.Sprintf(", though its maxmemory of %s fits", formatBytes(capped))
		if in.Foreseen && server.Most <= capped*redisSlack+redisOverhead {
			return Advice{LevelsOff: true, Fix: "Nothing yet: its maxmemory fits, so it should level off."}
		}
		return Advice{Why: why, Fix: "Look at INFO memory for what maxmemory does not cap: the buffers of clients and replicas, and fragmentation."}
	}
	change := event.Change{Setting: "maxmemory", Value: fmt.Sprintf("%.0fmb", mebibytes((in.Room-redisOverhead)/saveFactor, 1))}
	a := Advice{
		Cause: event.CauseCacheSetting, Why: ", with no maxmemory that fits", Changes: []event.Change{change},
		Fix: fmt.Sprintf("Set maxmemory %s, which leaves room for a save. At that cap it refuses writes, unless maxmemory-policy lets it evict, as allkeys-lru does.", change.Value),
	}
	const ifSet = " If it is that low already, see INFO memory."
	switch {
	case capped > 0:
		a.Why = fmt.Sprintf(", and its maxmemory of %s does not fit", formatBytes(capped))
	case !seen || len(args) > 0 && strings.Contains(args[0], ":"):
		// Only its title is known, which has replaced its options.
		a.Cause, a.Why, a.Changes, a.Fix = event.CauseUnknown, ", and its maxmemory is not known", nil, a.Fix+ifSet
	case len(args) > 0 && !strings.HasPrefix(args[0], "--"):
		// Its file of settings is not read.
		a.Why, a.Fix = ", which only its maxmemory can cap", a.Fix+ifSet
	}
	return a
}

// adviseOnSave is for two large processes, which are a server and its child if the title says so or they share pages.
func adviseOnSave(in Incident) Advice {
	pair := in.Processes[:2]
	saving := slices.ContainsFunc(pair, func(p Process) bool {
		return strings.Contains(p.Cmdline, "-rdb-") || strings.Contains(p.Cmdline, "-aof-")
	})
	if !saving && pair[0].Least+pair[1].Least < in.Held*1.1 {
		return Advice{Cause: event.CauseUnknown}
	}
	needed := RoundUp(pair[0].Most*saveFactor + redisOverhead)
	a := Advice{
		Cause: event.CauseCopyOnWrite, Why: ", since each page that is written during a background save is copied",
		Fix: fmt.Sprintf("Leave %s free for it, which allows for two copies of its data, or save on a replica.", formatBytes(needed)),
	}
	if in.Limit > 0 {
		needed = RoundUp(needed + in.Capacity - in.Room)
		a.Fix = fmt.Sprintf("Raise the limit to %s, which allows for two copies of its data, or save on a replica.", formatBytes(needed))
		a.Changes = []event.Change{event.SizeChange(event.SettingLimit, uint64(min(needed, 1<<62)))}
	}
	return a
}
