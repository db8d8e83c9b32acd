package oomlog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/oomwhy/oomwhy/collector/event"
)

// The killers outside the kernel whose lines are read.
const (
	earlyoom = "earlyoom"
	oomd     = "systemd-oomd"
)

// earlyoomFailures follow a signal that earlyoom announced and did not send.
var earlyoomFailures = []string{"dryrun, not actually sending", "kill failed: "}

// Signal is a kill by a program outside the kernel.
type Signal struct {
	// Name is SIGTERM or SIGKILL.
	Name string
	// Victim is a process for earlyoom, and only a cgroup for systemd-oomd, which kills all of one.
	Victim event.Victim
	// Domain is the cgroup whose pressure was too high, or "/" where the node was short.
	Domain string
}

var (
	earlyoomKill = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^sending (SIG[A-Z]+) to process (\d{1,9}) (?:uid (\d{1,10}) )?(?:"(.{0,60}?)": (?:.*?VmRSS (\d{1,9}) MiB)?)?`)
	})
	oomdKill = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\w+ (/\S*) (?:for killing )?due to (?:memory pressure for (/\S*) being|(memory|swap) used)?`)
	})
)

// ParseSignal reads a sentence that has a Killer. It returns nil for one that reports no kill.
func ParseSignal(text string) *Signal {
	if found := oomdKill().FindStringSubmatch(text); found != nil {
		s := &Signal{Name: "SIGKILL", Victim: event.Victim{Process: event.Process{Cgroup: found[1]}}, Domain: found[2]}
		if found[3] != "" {
			s.Domain = "/"
		}
		return s
	}
	found := earlyoomKill().FindStringSubmatch(text)
	if found == nil {
		return nil
	}
	s := &Signal{Name: found[1], Victim: event.Victim{Process: event.Process{Comm: shortName(found[4])}}, Domain: "/"}
	s.Victim.PID, _ = strconv.Atoi(found[2])
	if uid, err := strconv.ParseUint(found[3], 10, 32); err == nil {
		s.Victim.UID = new(uint32(uid))
	}
	if mebibytes, ok := number(found[5]); ok {
		s.Victim.RSSBytes = new(mebibytes << 20)
	}
	return s
}

// TakesBack says whether a sentence tells that the signal before it was not sent.
func TakesBack(text string) bool {
	return slices.ContainsFunc(earlyoomFailures, func(start string) bool { return strings.HasPrefix(text, start) })
}
