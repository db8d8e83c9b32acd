package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

const (
	// A backend with the default work_mem of 4 MB stays below largeBackend.
	largeBackend = 12 * mebibyte
	// A query can have several sorts and hashes at once, and a hash may take twice work_mem.
	workMemPerQuery = 4
)

type postgres struct{}

func (postgres) Runs(p event.ProcessUsage) bool { return named(p.Comm, "postgres", "postmaster") }

// Advise goes by the backends' titles, which end in what they are doing.
func (postgres) Advise(in Incident) Advice {
	large := slices.DeleteFunc(slices.Clone(in.Processes), func(p Process) bool { return p.Most < max(largeBackend, in.Processes[0].Most/4) })
	if len(large) == 0 {
		return Advice{Fix: "No backend is large, so have fewer of them: lower max_connections, or put a connection pool in front."}
	}
	heldBy := func(matches func(Process) bool) (held float64) {
		for _, p := range large {
			if matches(p) {
				held += p.Most
			}
		}
		return min(held, in.Held)
	}
	if heldBy(doing("autovacuum", "VACUUM", "INDEX", "REINDEX", "CLUSTER")) >= in.Held/2 {
		return Advice{Why: ", in maintenance", Fix: "Lower maintenance_work_mem and autovacuum_work_mem: each vacuum and each index build may take that much."}
	}
	if heldBy(doing("idle")) >= in.Held/2 {
		return Advice{Why: ", in idle sessions", Fix: "Look at pg_backend_memory_contexts in such a session, and have the pool close old connections: each keeps its plans and catalog."}
	}
	// A sort can fill a limit before any title is read. The kernel has that of the backend that allocated, which speaks for the rest.
	querying := doing("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "BIND", "FETCH", "parallel")
	held := heldBy(func(p Process) bool { return querying(p) || !strings.HasPrefix(p.Cmdline, "postgres:") })
	if heldBy(querying) == 0 || held < in.Held/3 {
		return Advice{Fix: "Look at work_mem, which each sort and hash of each session may take, and in pg_stat_activity at what the large backends run."}
	}
	// More may have been running than are listed, or had grown yet.
	queries := len(large) + max(in.Count-len(in.Processes)-postgresHelpers, 0)
	size := mebibytes(held/float64(queries)/workMemPerQuery, 1)
	if set := workMemOf(in.Processes); set > 0 && set <= size*mebibyte {
		return Advice{Why: ", running queries", Fix: "Its work_mem is small, so look for a session that raises it, and at EXPLAIN ANALYZE of the large backends' queries."}
	}
	value := fmt.Sprintf("%.0fMB", size)
	return Advice{
		Why: ", running queries", Changes: []event.Change{{Setting: "work_mem", Value: value}},
		Fix: fmt.Sprintf("Lower work_mem to %s, for the sessions that raise it too: each sort and hash may take that much. "+
			"If it is that low already, look at EXPLAIN ANALYZE of those queries.", value),
	}
}

// workMemOf is the server's setting if its command line has it, or 0.
func workMemOf(processes []Process) float64 {
	for _, p := range processes {
		args, _ := p.arguments()
		if value, found := lastValue(args, "work_mem"); found {
			return parseSize(value, map[string]float64{"": 1 << 10, "kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30})
		}
	}
	return 0
}

// doing matches a title that has one of some words.
func doing(words ...string) func(Process) bool {
	return func(p Process) bool {
		return slices.ContainsFunc(strings.Fields(p.Cmdline), func(word string) bool { return slices.Contains(words, word) })
	}
}

// postgresHelpers is how many processes a server has with no client.
const postgresHelpers = 6
