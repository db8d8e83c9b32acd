package cmdline

import (
	"path"
	"strings"
)

// program is what is known of one program's arguments.
type program struct {
	// options are its own that take a value.
	options map[string]*shape
	// harmless arguments are shown whole, and take no value.
	harmless *shape
	// namePrefix is the start of an option that has its value in the same word.
	namePrefix *shape
	// script is a file that it runs. An entryPoint has no telling suffix, and counts only where its place is certain.
	script, entryPoint *shape
	// firstOperand is its subcommand or its application, and sources are the files that it compiles.
	firstOperand, sources *shape

	isShell, takesVariables bool
	// singleDash is set if its long options have one dash, and no value can be glued to a name.
	singleDash bool
	// A wrapper runs its first operand.
	isWrapper, runsAfterDashes bool
}

// valueOf returns the shape of an option's harmless values, or nil if the option is unknown.
func (p program) valueOf(option string) *shape {
	if s, ok := p.options[option]; ok {
		return s
	}
	return commonOptions[strings.ReplaceAll(strings.TrimLeft(option, "-"), "_", "-")]
}

// programNamed goes by a path's last part, without a version as in python3.13 or gcc-14.
func programNamed(file string) program {
	return programs[strings.TrimRight(path.Base(file), "0123456789.-")]
}

func scriptEndingIn(suffixes string) *shape { return exactly(filePattern + `\.(` + suffixes + `)`) }

const installedPattern = `(\.{0,2}|bin)/` + filePattern

var (
	unknownProgram program

	installedScript = exactly(installedPattern)
	subcommand      = exactly(`[a-z]+([:-][a-z]+)*`)
	jobs            = options(map[string]*shape{"-j": count})
)

var programs = func() map[string]program {
	byName := map[string]program{}
	for list, p := range map[string]program{
		"sh ash bash dash ksh zsh": {
			isShell: true, script: scriptEndingIn("sh|bash"), entryPoint: installedScript,
			options: map[string]*shape{"-o": exactly("pipefail", "errexit", "nounset", "xtrace")},
		},
		"python pypy": {
			script: scriptEndingIn("py|pyc|pyz"), entryPoint: installedScript, harmless: exactly(`-[BEIOPSbsu]{1,3}`),
			options: options(map[string]*shape{"-m": pythonModule, "-W -X": hidden}),
		},
		"node nodejs bun deno tsx ts-node": {
			script: scriptEndingIn("[cm]?[jt]s"), entryPoint: installedScript, harmless: exactly("--expose-gc", "--enable-source-maps"),
			options: options(map[string]*shape{"-r --require --import --loader": hidden}),
		},
		"ruby perl php lua Rscript dotnet": {script: scriptEndingIn("rb|pl|php|phar|lua|R|dll"), entryPoint: exactly(installedPattern, "artisan")},
		"java": {
			script: scriptEndingIn("jar|war|java"), entryPoint: exactly(`([a-z][\w.]*/)?([a-z]\w*\.)*[A-Z]\w*`, `([a-z]\w*\.)+main`),
			harmless: exactly(`-(jar|m|-module|server|ea|-enable-preview)`, `-X(mx|ms|mn|ss)`+sizePattern, `-XX:[+-]\w+`,
				`-XX:\w*(Size|Percentage|Fraction|RAM|Count|Threads|Millis|Ratio)=`+sizePattern),
			namePrefix: startingWith(`-(D[\w.-]+=|XX:\w+=|(javaagent|agentlib|agentpath|verbose|Xlog):|[DX])`),
			options: options(map[string]*shape{
				"-cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports --add-reads --patch-module": hidden,
			}),
		},

		"gunicorn uvicorn hypercorn daphne": {
			firstOperand: pythonObject, harmless: exactly("--preload", "--reload", "--proxy-headers"),
			options: options(map[string]*shape{
				"-w -t": count, "-b": address, "-k": names, "-c": configFile,
				"-e --env -u --user -g --group --chdir --access-logfile --error-logfile --worker-tmp-dir": hidden,
			}),
		},
		"celery": {
			firstOperand: subcommand,
			options:      options(map[string]*shape{"-A --app": pythonObject, "-c": count, "-Q -P -l": names, "-b --broker": hidden}),
		},
		"sidekiq":                    {options: options(map[string]*shape{"-c": count, "-q": names, "-C": configFile})},
		"memcached":                  {options: options(map[string]*shape{"-m -I": size, "-c -t -p": count})},
		"redis-server valkey-server": {firstOperand: configFile},
		"postgres": {
			options: map[string]*shape{"-c": exactly(`(shared_buffers|work_mem|maintenance_work_mem|max_connections)=` + sizePattern)},
		},
		"mysqld mariadbd": {options: map[string]*shape{"--innodb-buffer-pool-size": size, "--innodb_buffer_pool_size": size}},

		"make gmake ninja": {options: jobs, takesVariables: true},
		"cargo bazel":      {options: jobs, firstOperand: subcommand},
		"cc c++ gcc g++ clang clang++ cc1plus rustc": {
			sources: scriptEndingIn("c|cc|cpp|cxx|rs|o"), harmless: exactly(`-O[0-3sz]`, `-(c|g|quiet)`),
		},
		"git npm npx yarn pnpm pip uv poetry bundle rake rails artisan manage.py mvn gradle docker podman kubectl helm apt apt-get dnf": {
			firstOperand: subcommand,
		},
		"go terraform consul nomad vault openssl": {firstOperand: subcommand, singleDash: true},
		"ffmpeg": {singleDash: true},

		"env sudo nohup setsid time tini docker-init dumb-init busybox": {isWrapper: true, takesVariables: true},
		"nice":    {isWrapper: true, options: map[string]*shape{"-n": count}},
		"timeout": {isWrapper: true, harmless: duration},
		"sleep":   {firstOperand: duration},
		"dd":      {harmless: exactly(`(bs|count)=`+sizePattern, `[io]f=/dev/\w+`)},
		"oomwhy": {
			firstOperand: subcommand, harmless: exactly(`\d+[KMG]`), runsAfterDashes: true,
			options: options(map[string]*shape{"--step --cpus": size, "--hold": duration, "--name": names, "--report --parent --cpuset": hidden}),
		},
	} {
		for name := range strings.FieldsSeq(list) {
			byName[name] = p
		}
	}
	return byName
}()
