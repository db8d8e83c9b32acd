package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/cmd/internal/report"
	"github.com/oomwhy/oomwhy/cmd/kubectl-oomwhy/internal/fleet"
	"github.com/oomwhy/oomwhy/collector/event"
)

// resourceTypes are those that kubectl takes before a name, as in deploy/api, and prints with -o name.
var resourceTypes = []string{
	"po", "pod", "pods", "deploy", "deployment", "deployments", "sts", "statefulset", "statefulsets",
	"ds", "daemonset", "daemonsets", "job", "jobs", "cj", "cronjob", "cronjobs",
}

// target is the event to explain.
type target struct {
	node fleet.Node
	seq  uint64
	// search is the round that found it, if every node was asked.
	search *fleet.Round
}

// find returns the event that a user means by subject: with none, the latest kill; NODE/SEQ;
// or a workload's latest kill, and failing that its latest event.
func (c *cluster) find(ctx context.Context, subject string, filter pick.Filter) (target, error) {
	if t, found := c.bySeq(subject); found {
		return t, nil
	}
	name := c.takeName(subject)
	filter.Namespaces, filter.Kinds = c.namespaces, event.KindsWith(event.Kills)
	if name != "" {
		filter.Workloads = []string{name}
		// A profile is shown with its kill.
		filter.Kinds = slices.DeleteFunc(event.Kinds(), func(kind event.Kind) bool { return kind == event.KindProfile })
	}
	request, best := pick.Request{Filter: filter, Latest: true}, candidates{rows: map[string]bool{}}
	if node, found := c.nodeOfPod(ctx, name); found {
		if _, err := c.Ask(ctx, []fleet.Node{node}, request, best.add); err != nil {
			return target{}, err
		}
		// A pod of this name that ran elsewhere did so earlier.
		if best.event != nil && answers(best.event) {
			return best.target, nil
		}
	}
	round, err := c.askAll(ctx, request, best.add)
	if err != nil {
		return target{}, err
	}
	if best.event == nil {
		c.Say(round)
		return target{}, c.notFound(subject, filter, round)
	}
	if name != "" && len(best.rows) > 1 {
		c.Notice(fmt.Sprintf("%q fits several workloads; this is %s", subject, best.event.Workload.DisplayName()))
	}
	best.search = round
	return best.target, nil
}

// bySeq reads NODE/SEQ, as the report prints it, or a seq alone where there is one node.
func (c *cluster) bySeq(subject string) (target, bool) {
	name, number, both := strings.Cut(subject, "/")
	if !both && len(c.nodes) == 1 {
		name, number = c.nodes[0].Name, subject
	}
	node, found := fleet.Find(c.nodes, name)
	seq, err := strconv.ParseUint(number, 10, 64)
	return target{node: node, seq: seq}, found && err == nil && seq > 0
}

// takeName returns the workload's name in subject. One that has its namespace in it, as tail prints it, overrides -n.
func (c *cluster) takeName(subject string) string {
	first, rest, several := strings.Cut(subject, "/")
	resourceType, _, _ := strings.Cut(strings.ToLower(first), ".")
	switch {
	case several && slices.Contains(resourceTypes, resourceType) && !slices.Contains(c.namespaces, first) && !strings.Contains(rest, "/"):
		return rest
	case several && first == "":
		c.namespaces = nil // It is a cgroup.
	case several:
		c.namespaces = []string{first}
	}
	return subject
}

// nodeOfPod saves asking every node about a pod that still exists.
func (c *cluster) nodeOfPod(ctx context.Context, name string) (fleet.Node, bool) {
	if parts := strings.Split(name, "/"); len(parts) > 1 {
		name = parts[1]
	}
	if name == "" || len(c.namespaces) == 0 || len(c.nodes) == 1 {
		return fleet.Node{}, false
	}
	return fleet.Find(c.nodes, c.NodeOfPod(ctx, c.namespaces[0], name))
}

func (c *cluster) notFound(subject string, filter pick.Filter, round *fleet.Round) error {
	text := fmt.Sprintf("no event of a workload named %q is on record", subject)
	if subject == "" {
		text = "no kill is on record"
	}
	if len(round.Missing) > 0 {
		text += " on the nodes that answered"
	}
	if filter.HasPeriod() {
		text += " for that period"
	}
	if _, err := strconv.ParseUint(subject, 10, 64); err == nil {
		return fmt.Errorf("%s; each node counts its own events, so write a seq as NODE/%s", text, subject)
	}
	return errors.New(text + c.where())
}

func answers(e *event.Event) bool { return e.Kind.Has(event.Answers) }

// candidates keeps the latest kill or sigkill, or else the latest event.
type candidates struct {
	target
	event *event.Event
	// rows holds the workloads seen, with an owner's replicas as one.
	rows map[string]bool
}

func (c *candidates) add(a *fleet.Answer) error {
	for _, e := range a.Events {
		if e.Workload != nil {
			c.rows[report.NameOf(e.Workload)] = true
		}
		better := c.event == nil || answers(e.Event) && !answers(c.event) ||
			answers(e.Event) == answers(c.event) && pick.Later(c.event, e.Event) == e.Event
		if better {
			c.event, c.node, c.seq = e.Event, a.Node, e.Seq
		}
	}
	return nil
}
