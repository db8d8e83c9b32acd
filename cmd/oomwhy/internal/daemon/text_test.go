package daemon

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func withoutBTF() *Checkup {
	r := &Checkup{KillsVisible: true, Source: event.SourceFallback}
	r.add("kernel", "6.1.0 x86_64", nil)
	r.add("BTF", "present", errors.Join(errors.New("this kernel has no BTF"), errors.New("use one built with CONFIG_DEBUG_INFO_BTF=y")))
	return r
}

func TestText(t *testing.T) {
	const (
		first = "ok   kernel               6.1.0 x86_64\n"
		last  = "\nKills can be seen, with the fallback. Its verdicts are inferred.\n"
	)
	for width, want := range map[int]string{
		0:  first + "FAIL BTF                  this kernel has no BTF; use one built with CONFIG_DEBUG_INFO_BTF=y\n" + last,
		80: first + "FAIL BTF                  this kernel has no BTF; use one built with\n                          CONFIG_DEBUG_INFO_BTF=y\n" + last,
	} {
		if got := withoutBTF().Text(render.Style{Width: width}); got != want {
			t.Errorf("at width %d got\n%swant\n%s", width, got, want)
		}
	}
}

func TestTextEndsWithWhetherKillsCanBeSeen(t *testing.T) {
	for source, want := range map[event.Source]string{event.SourceEBPF: "Kills can be seen, with eBPF.", "": "Kills cannot be seen until"} {
		if got := (&Checkup{KillsVisible: source != "", Source: source}).Text(render.Style{}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTextSaysThatTheTracepointsVerdictsAreInferred(t *testing.T) {
	if got := (&Checkup{KillsVisible: true, Source: event.SourceEBPF, TracepointOnly: true}).Text(render.Style{}); !strings.Contains(got, "inferred") {
		t.Errorf("got %q", got)
	}
}

func TestTextEscapesPathsAndFitsTheTerminal(t *testing.T) {
	r := withoutBTF()
	r.add("cgroup layout", "v2 at /"+screentest.Hostile, nil)
	r.add("cgroup layout", "", errors.New(strings.Repeat(screentest.Hostile, 5)))
	for _, width := range []int{0, 80} {
		screentest.Safe(t, r.Text(render.Style{Width: width}), width)
	}
}

func TestJSONNames(t *testing.T) {
	const want = `{"kills_visible":true,"source":"fallback","checks":[{"name":"kernel","ok":true,"detail":"6.1.0 x86_64"},` +
		`{"name":"BTF","ok":false,"problem":"this kernel has no BTF; use one built with CONFIG_DEBUG_INFO_BTF=y"}]}`
	if got, err := json.Marshal(withoutBTF()); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
