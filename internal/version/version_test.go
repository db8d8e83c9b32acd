package version

import (
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	info := &debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}
	if module, commit := describe(info, true); module != "" || commit != "" {
		t.Errorf("a build outside git gives %q, %q", module, commit)
	}
	info.Main.Version = "v1.2.3"
	info.Settings = []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"}}
	if module, commit := describe(info, true); module != "v1.2.3" || commit != "abc-dirty" {
		t.Errorf("a modified checkout gives %q, %q", module, commit)
	}
}

func TestTheLinkerWins(t *testing.T) {
	version, revision = "v9", "fed"
	t.Cleanup(func() { version, revision = "", "" })
	if Version() != "v9" || Revision() != "fed" {
		t.Errorf("got %s, %s", Version(), Revision())
	}
}
