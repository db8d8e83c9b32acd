package cmdline

import "strings"

// knownTitle is the start of a title in which a server says what a process does.
var knownTitle = startingWith(`(` + strings.Join([]string{
	// PostgreSQL names the user, the database, the client and the kind of statement, never its text.
	`postgres:( [` + foreign + `\w\[:][` + foreign + `\w.:/()\[\]@%$-]*)+`,
	`(` + pathPattern + `/)?(redis|valkey)-[a-z-]+ ((\*|[\da-f.:]+):\d+|unixsocket:` + pathPattern + `)( \[(cluster|sentinel)\])?`,
	`gunicorn: (master|worker)( \[[\w.:()-]+\])?`,
	`php-fpm[\d.]*: (pool [\w.-]+|master process( \(` + pathPattern + `\))?)`,
	`nginx: (master|worker|cache manager|cache loader) process( is shutting down)?`,
	`\[celery(d: [\w.@-]+:[\w-]+| beat)\]( -active-)?`,
	`puma: cluster worker \d+: \d+( \[[\w.-]+\])?`,
	`sidekiq [\d.]+( [\w.-]+)? \[\d+ of \d+ busy\]`,
}, "|") + `)(?: |$)`)

// cutTitle splits the first argument into what is known to be a harmless title, if any, and the rest.
func cutTitle(arg string) (title, rest string) {
	title = knownTitle.prefix(arg)
	return title, arg[len(title):]
}

// IsTitle says whether a command line is one that a known server has written over its own.
func IsTitle(raw string) bool {
	first, _, _ := strings.Cut(raw, "\x00")
	return knownTitle.prefix(first) != ""
}
