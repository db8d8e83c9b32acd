// Package version says which build this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// Set with -ldflags "-X github.com/oomwhy/oomwhy/cmd/oomwhy/internal/version.version=…".
var version, revision string

const unknown = "devel"

// Version is the one given to the linker, else the module's, else "devel".
func Version() string {
	built, _ := describe(debug.ReadBuildInfo())
	return cmp.Or(version, built, unknown)
}

// Revision is the commit given to the linker, else the one that Go recorded,
// else "devel".
func Revision() string {
	_, built := describe(debug.ReadBuildInfo())
	return cmp.Or(revision, built, unknown)
}

func describe(info *debug.BuildInfo, ok bool) (module, commit string) {
	if !ok {
		return "", ""
	}
	if info.Main.Version != "(devel)" {
		module = info.Main.Version
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	commit = settings["vcs.revision"]
	if commit != "" && settings["vcs.modified"] == "true" {
		commit += "-dirty"
	}
	return module, commit
}
