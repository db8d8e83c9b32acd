package scene

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Node is a node that is a container, as kind makes one. It has its own cgroup, pid and
// mount namespaces, with its own /proc, cgroup mount and BPF file system.
type Node struct {
	// Root has the host's path.
	Root *Cgroup
	t    testing.TB
	init *Process
}

// MountOwnCgroups is a script that puts the tree of the caller's cgroup namespace in the usual place.
func MountOwnCgroups() string {
	if Unified() {
		return "umount /sys/fs/cgroup; mount -t cgroup2 cgroup2 /sys/fs/cgroup"
	}
	return "umount /sys/fs/cgroup/memory; mount -t cgroup -o memory cgroup /sys/fs/cgroup/memory"
}

// NewNode starts a node whose root is a new cgroup of the host.
func NewNode(t testing.TB, hostPath string, limits Limits) *Node {
	t.Helper()
	n := &Node{Root: NewCgroup(t, hostPath, limits), t: t}
	t.Cleanup((&Cgroup{t, hostPath + "/init.scope", n.Root.Dir + "/init.scope"}).Remove)
	n.init = n.Root.Start(fmt.Sprintf(`exec %s unshare-cgroup unshare -m sh -ec '%s; mount -t proc proc /proc; mount -t bpf bpf /sys/fs/bpf
		mkdir %[3]s/init.scope; echo 0 >%[3]s/init.scope/cgroup.procs; echo -1000 >/proc/self/oom_score_adj; echo up; exec sleep 100000'`,
		os.Args[0], MountOwnCgroups(), MemoryRoot()))
	Eventually(t, "the node's init", func() bool { return n.init.Stdout() != "" || !n.init.Running() })
	if !n.init.Running() {
		t.Fatalf("the node's init ended: %s", n.init.Stderr())
	}
	return n
}

// In returns the same node, with what it makes from now on belonging to a subtest.
func (n *Node) In(t testing.TB) *Node { return &Node{n.Root, t, n.init} }

// NewCgroup makes a cgroup at a path of the node. The result has the host's path.
func (n *Node) NewCgroup(nodePath string, limits Limits) *Cgroup {
	n.t.Helper()
	return NewCgroup(n.t, n.Root.Path+nodePath, limits)
}

// PathOf is a cgroup's path on the node.
func (n *Node) PathOf(c *Cgroup) string { return strings.TrimPrefix(c.Path, n.Root.Path) }

// AsService is a wrapper that enters the node's namespaces, and one of its cgroups.
func (n *Node) AsService(c *Cgroup) []string {
	return []string{
		"nsenter", "-t", fmt.Sprint(n.init.PID), "-m", "-p", os.Args[0], "join-cgroup-namespace",
		"sh", "-ec", "echo 0 >" + MemoryRoot() + n.PathOf(c) + `/cgroup.procs; exec "$@"`, "sh",
	}
}

// AsPod is AsService with namespaces of its own inside the node's. The node's cgroups
// are mounted at dir/cgroup, and its /proc at dir/proc.
func (n *Node) AsPod(c *Cgroup, dir string) []string {
	mounts := fmt.Sprintf("cd %s; mkdir -p cgroup proc; mount --bind %s cgroup; mount --bind /proc proc; mount -t proc proc /proc; %s", dir, MemoryRoot(), MountOwnCgroups())
	return slices.Concat(n.AsService(c), []string{os.Args[0], "unshare-cgroup", "unshare", "-p", "-f"}, After(mounts))
}

// Start runs a script in one of the node's cgroups, with an oom_score_adj of 0. The first
// line of its output is its pid on the node. Use "exec" to give a command that pid.
func (n *Node) Start(c *Cgroup, script string) *Process {
	n.t.Helper()
	command := append(n.AsService(c), "sh", "-c", "echo 0 >/proc/self/oom_score_adj; echo $$\n"+script)
	return Start(n.t, exec.Command(command[0], command[1:]...))
}

// NodeDaemon is a daemon in a Node.
type NodeDaemon struct {
	*Daemon
	home *Cgroup
}

// NewService prepares a daemon as a service of the node.
func (n *Node) NewService(flags ...string) *NodeDaemon {
	d := &NodeDaemon{NewDaemon(n.t, flags...), n.NewCgroup("/system.slice/oomwhy-"+ContainerID()[:8]+".service", Limits{})}
	d.Wrapper = n.AsService(d.home)
	return d
}

// NewPod prepares a daemon as the DaemonSet's pod on the node.
func (n *Node) NewPod(flags ...string) *NodeDaemon {
	dir := n.t.TempDir()
	pod, _ := PodPath()
	flags = append([]string{"--path.cgroupfs", dir + "/cgroup", "--path.procfs", dir + "/proc"}, flags...)
	d := &NodeDaemon{NewDaemon(n.t, flags...), n.NewCgroup(pod+"/"+ContainerID(), Limits{})}
	d.Wrapper = n.AsPod(d.home, dir)
	return d
}

// Crash kills the daemon. Its Process is only the wrapper that waits for it.
func (d *NodeDaemon) Crash() {
	d.t.Helper()
	for _, pid := range d.home.PIDs() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	d.Wait()
}

// joinCgroupNamespace enters the cgroup namespace of /proc's init, which busybox's nsenter cannot.
func joinCgroupNamespace() error {
	fd, err := unix.Open("/proc/1/ns/cgroup", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Setns(fd, unix.CLONE_NEWCGROUP)
}
