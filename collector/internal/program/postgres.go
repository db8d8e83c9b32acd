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
	doing := func(words ...string) (count int, held float64) {
		for _, p := range large {
			if slices.ContainsFunc(strings.Fields(p.Cmdline), func(word string) bool { return slices.Contains(words, word) }) {
				count, held = count+1, held+p.Most
			}
		}
		return count, min(held, in.Held)
	}
	if _, held := doing("autovacuum", "VACUUM", "INDEX", "REINDEX", "CLUSTER"); held >= in.Held/2 {
		return Advice{Why: ", in maintenance", Fix: "Lower maintenance_work_mem and autovacuum_work_mem: each vacuum and each index build may take that much."}
	}
	if _, held := doing("idle"); held >= in.Held/2 {
		return Advice{Why: ", in idle sessions", Fix: "Look at pg_backend_memory_contexts in such a session, and have the pool close old connections: each keeps its plans and catalog."}
	}
	queries, held := doing("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "BIND", "FETCH", "parallel")
	if held < in.Held/3 {
		return Advice{Fix: "Look at work_mem, which each sort and hash of each session may take, and in pg_stat_activity at what the large backends run."}
	}
	// More may have been running than are listed, or had grown yet.
	queries = max(queries, len(large)) + max(in.Count-len(in.Processes)-postgresHelpers, 0)
	value := fmt.Sprintf("%.0fMB", mebibytes(held/float64(queries)/workMemPerQuery, 1))
	return Advice{
		Why: ", running queries", Changes: []event.Change{{Setting: "work_mem", Value: value}},
		Fix: fmt.Sprintf("Set work_mem to %s, for the sessions that raise it too: each sort and hash may take that much, and spills the rest to disk.", value),
	}
}

// postgresHelpers is how many processes a server has with no client.
const postgresHelpers = 6
