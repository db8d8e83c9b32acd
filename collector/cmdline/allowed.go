package cmdline

import "strings"

const (
	// foreign stands for the letters beyond ASCII, whose exact class is large. It leaves out the ellipsis.
	foreign     = `\x{c0}-\x{1fff}\x{3040}-\x{d7ff}`
	sizePattern = `\d+(\.\d+)?([kKmMgGtT]i?[bB]?)?`
	pathPattern = `[` + foreign + `\w.+/-]+`
	// Packages put an @ into their directories' names. Only at the start of a name is it no sign of a login.
	filePattern = `(` + pathPattern + `/@)?` + pathPattern
)

// The shapes of names.
var (
	programPath  = exactly(`[\w./](`+filePattern+`)?:?`, `[`+foreign+`]`+pathPattern, `-[a-z]*sh`, `\([\w-]+\)`)
	longOption   = exactly(`--[A-Za-z][\w.-]*`)
	dottedOption = exactly(`-[A-Za-z][a-z]*([.-][a-z]+)+`)
	shortOption  = startingWith(`-[A-Za-z\d]`)
	shellOptions = exactly(`-[ceiluvx]{1,4}o?`, `-o`)
	variable     = startingWith(`[A-Z_][A-Z\d_]*=`)
	secretOption = exactly(`(?i)-.*(pass|password|passwd|passphrase|secret|token|key)`)
)

// The shapes of values.
var (
	count        = exactly(`\d{1,5}`, `auto`)
	size         = exactly(sizePattern)
	duration     = exactly(`\d{1,5}(\.\d+)?(ms|s|m|h|d)?`)
	names        = exactly(`[` + foreign + `\w][` + foreign + `\w.,-]*`)
	address      = exactly(`(\d+\.\d+\.\d+\.\d+|localhost|\[::1?\])?:\d{1,5}`, `\d+\.\d+\.\d+\.\d+`, `localhost`)
	configFile   = exactly(filePattern + `\.(conf|cfg|cnf|ini|json|properties|py|rb|toml|xml|ya?ml)`)
	pythonModule = exactly(`[A-Za-z_][\w.]*`)
	pythonObject = exactly(`[A-Za-z_][\w.]*(:[A-Za-z_]\w*(\(\))?)?`)
	// hidden is for an option that is known to take a value, so that the next word is known to be none.
	hidden = exactly(`\*\*\*`)
)

// options gives the shape of each option's harmless values. A key has several names, split by spaces.
func options(shapes map[string]*shape) map[string]*shape {
	byName := map[string]*shape{}
	for list, s := range shapes {
		for name := range strings.FieldsSeq(list) {
			byName[name] = s
		}
	}
	return byName
}

// commonOptions mean the same to every program, with one dash or two. No single letter does.
var commonOptions = options(map[string]*shape{
	"workers num-workers worker-id concurrency threads processes jobs parallel parallelism port shard shards partition rank": count,
	"local-rank batch-size max-requests max-connections max-tasks-per-child tensor-parallel-size max-model-len":              count,
	"memory memory-limit memory-request max-memory maxmemory max-memory-per-child cache-size driver-memory executor-memory":  size,
	"max-old-space-size max-old-space-size-percentage max-semi-space-size max-heap-size":                                     size,
	"queue queues pool role worker-class log-level loglevel maxmemory-policy":                                                names,
	"timeout interval":               duration,
	"bind host listen":               address,
	"config config-file config.file": configFile,
})

// subcommands are shown for any program. Any other word in their place could be a password.
var subcommands = strings.Fields(`agent all api apply backup beat bench build check clean compact compile consume consumer controller
	cron daemon deploy dev dump exec export fetch gateway generate import index ingest install job lint master migrate producer proxy
	restore rqworker run runserver scheduler serve server start sync test train update upgrade watch web webserver work worker`)
