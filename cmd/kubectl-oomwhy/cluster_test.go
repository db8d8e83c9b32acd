package main

import (
	"strings"
	"testing"
)

func TestFindingTheDaemonsPods(t *testing.T) {
	c := newStandIn(t)
	c.run("tail").check(t, failed, "the cluster has no pod with the label", "install oomwhy")
	c.change(func() { c.add("a", kill("shop", "api-x", 1)).namespace = "monitoring" })
	c.run("tail --json").check(t, 0).lists(t, "a/1")
	c.run("tail --node b").check(t, failed, `--node cannot be "b"`, "-n monitoring")
	c.run("tail --daemon-namespace shop").check(t, failed, "the namespace shop has no pod")

	c.change(func() { c.addEmpty("b").namespace = "tenant" })
	c.run("tail").check(t, failed, "set --daemon-namespace to monitoring or tenant")

	c.change(func() { c.forbidden = []string{"get pods --all", "get pods --namespace=oomwhy", "get nodes"} })
	c.run("tail").check(t, failed, "name the daemon's with --daemon-namespace")
	t.Setenv("OOMWHY_DAEMON_NAMESPACE", "monitoring")
	c.run("tail --json").check(t, 0).lists(t, "a/1")

	c.change(func() { c.forbidden = append(c.forbidden, "exec", "logs") })
	c.run("tail").check(t, failed, "a: Error from server (Forbidden)", "cannot logs", "no node answered")
}

func TestEveryCallGoesToTheSameClusterAsTheSameUser(t *testing.T) {
	for flags, want := range map[string]string{
		"": " --context=the cluster",
		"--context prod --as ann --as-group dev --as-group ops": " --as=ann --as-group=dev --as-group=ops --context=prod",
	} {
		c := newStandIn(t)
		c.add("a", kill("shop", "api-x", 1))
		c.run("tail "+flags).check(t, 0)
		c.change(func() {
			for _, call := range c.calls[1:] {
				if !strings.HasSuffix(call, want) {
					t.Errorf("%q does not end with %q", call, want)
				}
			}
		})
	}
}

func TestARefusedExecIsNotTriedOnEveryNode(t *testing.T) {
	c := newStandIn(t)
	c.add("a", kill("shop", "api-x", 2))
	c.add("b", kill("shop", "api-y", 1))
	// One kubelet that refuses the API server says nothing about the user, or about the other nodes.
	c.nodes["a"].reply = failing("error: unable to upgrade connection: Forbidden (user=kube-apiserver, verb=create)", "exec")
	c.run("tail --json --concurrency 1").check(t, 0, "a: the pod's log is read instead").lists(t, "a/1 b/1")
	if tried := c.count("exec"); tried != 2 {
		t.Errorf("exec was tried %d times", tried)
	}
	c.change(func() { c.forbidden, c.calls = []string{"exec"}, nil })
	c.run("tail --json --concurrency 1").check(t, 0, "you may not exec", "a log lacks").lists(t, "a/1 b/1")
	if tried := c.count("exec"); tried != 1 {
		t.Errorf("exec was tried %d times", tried)
	}
}

func TestMistakesAreRefusedBeforeTheClusterIsAsked(t *testing.T) {
	c := newStandIn(t)
	for line, want := range map[string]string{
		"tial":                           "Did you mean this? tail",
		"tail --kind oom":                `--kind cannot be "oom"`,
		"tail --lines -2":                "use 0 or more, or -1 for all",
		"tail -f --until 1h":             "leave out one of them",
		"tail -n shop,bank":              "name one namespace",
		"tail -o yaml":                   `--output cannot be "yaml": use json`,
		"tail --via ssh":                 "use auto, exec or logs",
		"tail --concurrency 0":           "use 1 to 512",
		"tail --timeout 0":               "above 0",
		"tail --kubectl /no/such":        "put it on the PATH, or name it with --kubectl",
		"report --since 2999-01-01":      "still to come",
		"explain --format mesos":         "use text or pprof",
		"explain -o json --format pprof": "not both",
	} {
		c.run(line).check(t, failed, want)
	}
	if calls := c.count(""); calls != 0 {
		t.Errorf("kubectl ran %d times", calls)
	}
}
