package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/cmd/kubectl-oomwhy/internal/fleet"
)

const (
	// The concurrency is bounded because each node that is being asked takes a kubectl process.
	defaultConcurrency, mostConcurrency = 32, 512
	// defaultTimeout has to cover kubectl's own start and login, as well as the node's answer.
	defaultTimeout = 15 * time.Second
)

// notReadyTimeout is shorter, since such a pod is most often on a dead node. Tests shrink it.
var notReadyTimeout = 5 * time.Second

// namespaceName matches what Kubernetes allows, and patterns of that.
var namespaceName = regexp.MustCompile(`^[a-z0-9*?\[][-a-z0-9*?\[\]^]*$`)

// clusterFlags say which cluster to ask, and how.
type clusterFlags struct {
	// passed are kubectl's own flags, which go to it as they were given.
	passed                              *pflag.FlagSet
	kubectl, namespace, daemonNamespace string
	allNamespaces                       bool
	nodes                               []string
	via                                 string
	concurrency                         int
	timeout                             time.Duration
	json                                bool
	output                              string
}

func ways() []fleet.Via { return []fleet.Via{fleet.Auto, fleet.Exec, fleet.Logs} }

func (c *clusterFlags) register(root *cobra.Command) {
	c.passed = pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	c.passed.StringArray("kubeconfig", nil, "the kubeconfig `file` to use")
	c.passed.StringArray("context", nil, "the `name` of the kubeconfig's context to use")
	c.passed.StringArray("cluster", nil, "the `name` of the kubeconfig's cluster to use")
	c.passed.StringArray("user", nil, "the `name` of the kubeconfig's user to use")
	c.passed.StringArray("as", nil, "the `user` to impersonate")
	c.passed.StringArray("as-group", nil, "a `group` to impersonate")
	flags := root.PersistentFlags()
	flags.AddFlagSet(c.passed)
	flags.StringVarP(&c.namespace, "namespace", "n", "", "the workloads' `namespace`, by default the context's")
	flags.BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "all namespaces, and what runs on the nodes outside pods")
	flags.Var(cli.NewList(&c.nodes), "node", "ask only the nodes of this `name`, or of a pattern such as 'gpu-*'")
	flags.StringVar(&c.daemonNamespace, "daemon-namespace", os.Getenv("OOMWHY_DAEMON_NAMESPACE"), "the `namespace` of the oomwhy pods, if it is not found")
	flags.StringVar(&c.via, "via", string(fleet.Auto), "exec, logs, or auto for logs where exec fails")
	flags.IntVar(&c.concurrency, "concurrency", defaultConcurrency, "ask at most `N` nodes at once")
	flags.Var(cli.NewDuration(&c.timeout, defaultTimeout), "timeout", "give up on a node that is silent for so long")
	flags.StringVar(&c.kubectl, "kubectl", "kubectl", "the `program` to run as kubectl")
	flags.BoolVar(&c.json, "json", false, "print JSON")
	flags.StringVarP(&c.output, "output", "o", "", "`json` is the same as --json")
	cli.CompleteChoices(root, "via", ways())
}

// check refuses bad flags before the cluster is asked anything.
func (c *clusterFlags) check(cmd *cobra.Command) error {
	c.namespace, c.daemonNamespace = strings.TrimSpace(c.namespace), strings.TrimSpace(c.daemonNamespace)
	if cmd.Flags().Changed("output") {
		if _, err := cli.CheckChoices("output", []string{"json"}, c.output); err != nil {
			return err
		}
		c.json = true
	}
	switch {
	case c.namespace != "" && !namespaceName.MatchString(c.namespace):
		return fmt.Errorf("--namespace cannot be %q: name one namespace, in lower case, or use -A for all", c.namespace)
	case c.concurrency < 1 || c.concurrency > mostConcurrency:
		return fmt.Errorf("--concurrency cannot be %d: use 1 to %d", c.concurrency, mostConcurrency)
	case c.timeout <= 0 || c.timeout > time.Hour:
		return fmt.Errorf("--timeout cannot be %v: use a time above 0 and up to 1h, such as 30s", c.timeout)
	}
	_, err := cli.CheckChoices("via", ways(), c.via)
	return err
}

// cluster is a fleet whose nodes have been found.
type cluster struct {
	*fleet.Fleet
	nodes []fleet.Node
	// namespaces holds the one that was asked about, or nothing for all.
	namespaces []string
}

func (c *clusterFlags) connect(cmd *cobra.Command) (*cluster, error) {
	if err := c.check(cmd); err != nil {
		return nil, err
	}
	k := &fleet.Kubectl{Path: c.kubectl, Stdin: cmd.InOrStdin(), Stderr: cmd.ErrOrStderr()}
	c.passed.VisitAll(func(flag *pflag.Flag) {
		for _, value := range flag.Value.(pflag.SliceValue).GetSlice() {
			k.Flags = append(k.Flags, "--"+flag.Name+"="+value)
		}
	})
	found := &cluster{Fleet: &fleet.Fleet{
		Kubectl: k, Namespace: c.daemonNamespace, OnlyNodes: c.nodes, Via: fleet.Via(c.via), Concurrency: c.concurrency,
		Patience: c.timeout, NotReadyPatience: notReadyTimeout, Notice: func(text string) { cli.Say(cmd.ErrOrStderr(), text) },
	}}
	if cmd.Flags().Changed("timeout") {
		found.NotReadyPatience = c.timeout
	}
	namespace := c.namespace
	// Without a kubeconfig, as in a pod, this fails. Whatever else is wrong shows when the pods are listed.
	view, err := k.Output(cmd.Context(), "config", "view", "--minify", "--output=jsonpath={.current-context} {.contexts[0].context.namespace}")
	if i := strings.LastIndexByte(string(view), ' '); err == nil && i > 0 {
		namespace = cmp.Or(namespace, strings.TrimSpace(string(view[i:])))
		// A change of context in another terminal must not move a running command to another cluster.
		if !cmd.Flags().Changed("context") {
			k.Flags = append(k.Flags, "--context="+string(view[:i]))
		}
	}
	if !c.allNamespaces {
		found.namespaces = []string{cmp.Or(namespace, "default")}
	}
	found.nodes, err = found.Nodes(cmd.Context())
	return found, err
}

// askAll asks every node. If none answers, it says why and fails.
func (c *cluster) askAll(ctx context.Context, request pick.Request, take func(*fleet.Answer) error) (*fleet.Round, error) {
	c.SayUnwatched(ctx, c.nodes)
	round, err := c.Ask(ctx, c.nodes, request, take)
	if err == nil && len(round.Missing) == round.Asked {
		c.Say(round)
		err = errors.New("no node answered")
	}
	return round, err
}

// finish comes after the answer, so that what is missing from it is the last thing on the screen.
func (c *cluster) finish(round *fleet.Round) error {
	c.Say(round)
	if len(round.Missing) > 0 {
		return errIncomplete
	}
	return nil
}

// where ends a sentence that says that nothing was found.
func (c *cluster) where() string {
	if len(c.namespaces) == 0 {
		return ""
	}
	return " in the namespace " + c.namespaces[0] + "; -n names another, and -A looks in all"
}
