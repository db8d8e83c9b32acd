package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// These are the same in the chart and in the manifests.
const (
	usualNamespace = "oomwhy"
	selector       = "app.kubernetes.io/name=oomwhy"
	container      = "oomwhy"
	program        = "/oomwhy"
)

// Node is a node and the daemon's pod on it.
type Node struct {
	Name, Pod string
	state     podState
}

// podState is ordered from the least use to the most.
type podState int

const (
	pending podState = iota
	notReady
	ready
)

// pod is the part of a Pod that matters here.
type pod struct {
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		NodeName   string
		Containers []struct{ Name string }
		Affinity   struct {
			NodeAffinity struct {
				Required struct {
					NodeSelectorTerms []struct{ MatchFields []struct{ Values []string } }
				} `json:"requiredDuringSchedulingIgnoredDuringExecution"`
			}
		}
	}
	Status struct {
		Phase      string
		Conditions []condition
	}
}

type condition struct{ Type, Status string }

func (p *pod) node() Node {
	n := Node{Name: p.Spec.NodeName, Pod: p.Metadata.Name, state: notReady}
	// Until a DaemonSet's pod is scheduled, only its affinity names its node.
	for _, term := range p.Spec.Affinity.NodeAffinity.Required.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			n.Name = cmp.Or(n.Name, strings.Join(field.Values, ","))
		}
	}
	switch {
	case p.Status.Phase == "Pending":
		n.state = pending
	case slices.Contains(p.Status.Conditions, condition{"Ready", "True"}):
		n.state = ready
	}
	return n
}

// Nodes finds the daemon's pods, and returns their nodes in order of their names.
func (f *Fleet) Nodes(ctx context.Context) ([]Node, error) {
	pods, err := f.daemonPods(ctx)
	if err != nil {
		return nil, err
	}
	best := map[string]Node{}
	for _, p := range pods {
		// A node has two pods for a moment during a rollout.
		n := p.node()
		if other, found := best[n.Name]; n.Name != "" && f.wanted(n.Name) && (!found || n.state > other.state) {
			best[n.Name] = n
		}
	}
	for _, typed := range f.OnlyNodes {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(best)), func(name string) bool { return pick.Fits(typed, name) }) {
			return nil, fmt.Errorf("--node cannot be %q: no such node has an oomwhy pod; kubectl get pods -n %s -o wide lists those that do", typed, f.Namespace)
		}
	}
	return slices.SortedFunc(maps.Values(best), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) }), nil
}

func (f *Fleet) wanted(node string) bool {
	return len(f.OnlyNodes) == 0 || slices.ContainsFunc(f.OnlyNodes, func(typed string) bool { return pick.Fits(typed, node) })
}

// daemonPods looks in the usual namespace first, since many users may not list the pods of all.
func (f *Fleet) daemonPods(ctx context.Context) ([]pod, error) {
	namespace := cmp.Or(f.Namespace, usualNamespace)
	pods, err := f.listPods(ctx, "--namespace="+namespace)
	if f.Namespace == "" && len(pods) == 0 && (err == nil || isForbidden(err)) {
		pods, err = f.listPods(ctx, "--all-namespaces")
		if isForbidden(err) {
			return nil, errors.New("found no oomwhy pod that you may list in the namespace oomwhy, and you may not search the others: " +
				"name the daemon's with --daemon-namespace, and ask for get and list on pods and get on pods/log there")
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("list the oomwhy pods: %w", err)
	case len(pods) == 0 && f.Namespace != "":
		return nil, fmt.Errorf("the namespace %s has no pod with the label %s: check --daemon-namespace", namespace, selector)
	case len(pods) == 0:
		return nil, fmt.Errorf("the cluster has no pod with the label %s: install oomwhy, or choose another cluster with --context", selector)
	}
	namespaces := map[string]bool{}
	for _, p := range pods {
		namespaces[p.Metadata.Namespace] = true
	}
	// Anyone can put the label on a pod of their own, so none of these is preferred.
	if len(namespaces) > 1 {
		return nil, fmt.Errorf("several namespaces have oomwhy pods: set --daemon-namespace to %s", render.Choices(slices.Sorted(maps.Keys(namespaces))))
	}
	if f.Namespace == "" {
		f.Namespace = pods[0].Metadata.Namespace
	}
	return pods, nil
}

func (f *Fleet) listPods(ctx context.Context, where string) ([]pod, error) {
	text, err := f.Kubectl.attendedOutput(ctx, "get", "pods", where, "--selector="+selector, "--output=json")
	if err != nil {
		return nil, err
	}
	var list struct{ Items []pod }
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, fmt.Errorf("kubectl printed something other than JSON: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(p pod) bool { return !slices.Contains(p.Spec.Containers, struct{ Name string }{container}) }), nil
}

// SayUnwatched names the Linux nodes that have no daemon, if the user may list nodes.
func (f *Fleet) SayUnwatched(ctx context.Context, nodes []Node) {
	var unwatched []string
	for name := range strings.FieldsSeq(f.hint(ctx, "get", "nodes", "--selector=kubernetes.io/os=linux", "--output=name")) {
		name = strings.TrimPrefix(name, "node/")
		if _, found := Find(nodes, name); !found && f.wanted(name) {
			unwatched = append(unwatched, name)
		}
	}
	if len(unwatched) > 0 {
		f.say(fmt.Sprintf("%s no oomwhy pod: %s", event.FormatCount(len(unwatched), "node has", "nodes have"), someOf(unwatched)))
	}
}

// Find returns the node of that name, from what Nodes returned.
func Find(nodes []Node, name string) (Node, bool) {
	i, found := slices.BinarySearchFunc(nodes, name, func(n Node, name string) int { return cmp.Compare(n.Name, name) })
	if !found {
		return Node{}, false
	}
	return nodes[i], true
}

// NodeOfPod returns "" if the pod is gone or the user may not see it.
func (f *Fleet) NodeOfPod(ctx context.Context, namespace, name string) string {
	return f.hint(ctx, "get", "pod", "--namespace="+namespace, "--output=jsonpath={.spec.nodeName}", "--", name)
}

// hint returns the output of a command that the plugin can do without, or "" if it fails.
func (f *Fleet) hint(ctx context.Context, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, f.Patience)
	defer cancel()
	text, err := f.Kubectl.Output(ctx, args...)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(text))
}
