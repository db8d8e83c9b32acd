package notify

import (
	"fmt"
	"testing"
)

// newNode is newKernel in a container at /docker/one, on a host that has a sibling at /docker/two.
func newNode(t *testing.T, logging logging, v1 bool) *kernel {
	k := newKernel(t, logging)
	k.v1, k.hostPrefix = v1, "/docker/one"
	k.InContainer()
	return k
}

// siblingOOM is a kill at the limit of the sibling's /pod/a. Only cgroup v1 counts it in this node's total.
func (k *kernel) siblingOOM(pid int) {
	const victim = "/docker/two/pod/a"
	if k.v1 {
		k.totals.Kills++
	}
	k.logReport("oom_memcg="+victim, victim, pid)
	k.logKill("Memory cgroup out of memory", pid)
}

func onBothVersions(t *testing.T, logging logging, test func(*kernel)) {
	for _, v1 := range []bool{false, true} {
		t.Run(fmt.Sprint("v1 ", v1), func(t *testing.T) { test(newNode(t, logging, v1)) })
	}
}

func TestANodeReportsOnlyItsOwnKills(t *testing.T) {
	onBothVersions(t, fullReport, func(k *kernel) {
		k.siblingOOM(4)
		k.expectLast()
		k.oom("/pod", "/pod/a", 5)
		k.expectLast("5 in /pod/a for /pod")
		// Now that the node's place is known, a sibling's kill at the same path and time is told apart.
		k.siblingOOM(6)
		k.oom("/pod/a", "/pod/a", 7)
		k.siblingOOM(8)
		k.expectLast("7 in /pod/a for /pod/a")
		k.oom("", "/other", 9)
		k.expectLast("9 in /other for the host")
	})
}

func TestAFirstKillThatMayBeTheSiblingsGetsNoName(t *testing.T) {
	onBothVersions(t, fullReport, func(k *kernel) {
		k.siblingOOM(4)
		k.oom("/pod/a", "/pod/a", 5)
		k.expectLast("? in /pod/a for /pod/a")
		k.oom("/pod/a", "/pod/a", 6)
		k.expectLast("6 in /pod/a for /pod/a")
	})
}

func TestASiblingsRateLimitedLineNamesNobody(t *testing.T) {
	onBothVersions(t, rateLimited, func(k *kernel) {
		k.siblingOOM(4)
		k.expectLast()
		k.siblingOOM(5)
		k.oom("/pod/a", "/pod/a", 6)
		k.expectLast("? in /pod/a for /pod/a")
	})
}

func TestAGroupKillInANode(t *testing.T) {
	k := newNode(t, fullReport, false)
	k.groupOOM("/pod", "/pod/a", "/pod/a", 5, 6)
	k.logKill("Memory cgroup out of memory", 7)
	k.expectLast("5,6 in /pod/a for /pod x3")
}
