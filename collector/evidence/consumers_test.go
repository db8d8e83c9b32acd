package evidence

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// killIn kills all that a cgroup holds, at the limit of a domain or, with none, of the host.
func killIn(n *hosttest.Node, victim *hosttest.Cgroup, domain string) *source.Kill {
	kill := &source.Kill{
		Time: time.Now(), Certainty: event.Observed, Cause: mem.CauseHost, Domain: domain, CgroupID: victim.ID,
		Victims: []event.Victim{{Process: event.Process{PID: 7, Cgroup: victim.Path}}}, Memory: map[string]event.Memory{},
	}
	for _, path := range []string{victim.Path, domain} {
		if path != "" {
			usage, _ := n.Make(path).Usage()
			limit, _ := n.Make(path).Limit()
			kill.Memory[path] = event.Memory{UsageBytes: &usage, LimitBytes: limit}
		}
	}
	if domain != "" {
		kill.Cause = mem.CauseLimit
	}
	victim.Anon = 0
	return kill
}

func expectConsumers(t *testing.T, b *Gatherer, kill *source.Kill, want string) {
	t.Helper()
	e, _ := b.OOMKill(kill)
	var got []string
	for _, c := range e.Consumers {
		got = append(got, fmt.Sprint(c.Workload.DisplayName(), ":", c.UsageBytes/mib))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the consumers are %q, want %q", got, want)
	}
}

func TestConsumers(t *testing.T) {
	const manager = "/user.slice/user-1000.slice/user@1000.service"
	for _, domain := range []string{manager, "/user.slice", ""} {
		onNode(t, "a manager is not blamed for its units, under "+domain, func(t *testing.T, n *hosttest.Node, b *Gatherer) {
			n.Make(manager).WithLimit(96)
			victim := n.Make(manager + "/app.slice/api.service").Holding(56)
			n.Make(manager + "/app.slice/indexer.service").Holding(40)
			n.Pass(2)
			expectConsumers(t, b, killIn(n, victim, domain), "api.service:56 indexer.service:40")
		})
	}
	onNode(t, "a manager is listed for what is its own", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		n.Make(manager).Holding(70)
		victim := n.Make(manager + "/app.slice/api.service").Holding(20)
		n.Pass(2)
		expectConsumers(t, b, killIn(n, victim, ""), "user@1000.service:70 api.service:20")
	})
	onNode(t, "what is inside the victim is in its figure", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		victim := n.Make(manager).Holding(70)
		n.Make(manager + "/app.slice/api.service").Holding(20)
		n.Pass(2)
		expectConsumers(t, b, killIn(n, victim, ""), "user@1000.service:90")
	})
	onNode(t, "one has just grown, and one has just died", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		victim, grown, dead := n.Make("/a.service").Holding(50), n.Make("/b.service").Holding(1), n.Make("/c.service").Holding(30)
		n.Pass(2)
		grown.Holding(400)
		dead.Holding(0)
		expectConsumers(t, b, killIn(n, victim, ""), "b.service:400 a.service:50 c.service:30")
	})
	onNode(t, "only the largest five", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		for i := range uint64(40) {
			n.Make(fmt.Sprintf("/%d.service", i)).Holding(i)
		}
		n.Pass(10)
		expectConsumers(t, b, killIn(n, n.Make("/38.service"), ""), "39.service:39 38.service:38 37.service:37 36.service:36 35.service:35")
	})
	onNode(t, "none for a kill that is long past", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		kill := killIn(n, n.Make("/a.service").Holding(50), "")
		n.Pass(10)
		expectConsumers(t, b, kill, "")
	})
	onNode(t, "the victim alone at its own limit", func(t *testing.T, n *hosttest.Node, b *Gatherer) {
		victim := n.Make("/a.service").WithLimit(50).Holding(50)
		n.Make("/b.service").Holding(300)
		n.Pass(2)
		expectConsumers(t, b, killIn(n, victim, victim.Path), "a.service:50")
	})
}
