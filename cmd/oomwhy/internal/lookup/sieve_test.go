package lookup

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestEveryFormOfANamePassesTheSieve(t *testing.T) {
	owned := screentest.Pod("api-5d9c-x", "app")
	owned.Owner = "api"
	for w, names := range map[*event.Workload][]string{
		owned:                                   {"api", "shop/api", "shop/api/app", "api-*", "shop/*", "*", "[ab]pi-5d9c-?", "shop/api-5d9c-x/app"},
		{Cgroup: "/slurm/12", Job: "12"}:        {"job 12", "job*", "12"},
		{Cgroup: "/" + screentest.Hostile}:      {render.Text("/" + screentest.Hostile), "/" + screentest.Hostile},
		{Cgroup: "/a<b>&c", CgroupCut: true}:    {"/a<b>&c…[cut]", "a<b>&c"},
		{Unit: `my\x2dapp@1.service`}:           {`my\x2dapp@1`, "my*"},
		{Cgroup: "/検索", Name: "x[1]", Job: "a"}: {"検索", "x[1]"},
	} {
		text, _ := json.Marshal(w)
		for _, name := range names {
			words := mentions(name)
			if !pick.Named(w, name) || words != nil && !strings.Contains(string(text), words[0]) {
				t.Errorf("%q is a name of %s: %t, with the words %q", name, text, pick.Named(w, name), words)
			}
		}
	}
	for _, name := range []string{"shop", "web-*", "api-", "[", "ap"} {
		if pick.Named(owned, name) {
			t.Errorf("%q is taken for a name of the pod", name)
		}
	}
}
