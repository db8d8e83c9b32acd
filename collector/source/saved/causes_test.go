package saved

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestWhatFilledTheNodeOfALog(t *testing.T) {
	for name, want := range map[string]reading{
		"shmem-victim.log":       {outline: "larch oom_kill node unknown 107.scope kvm:2101", says: words("107.scope was using at least 23 GiB", `"usage_at_least":true`)},
		"shmem-victim-full.log":  {outline: "larch oom_kill node shared_memory 107.scope kvm:2101", says: words("RAM of a virtual machine"), never: words("Delete")},
		"zfs-arc.log":            {outline: "larch oom_kill node unknown 107.scope kvm:2101", says: words("16 of the node's 31 GiB", "ZFS's ARC the suspect", "arcstats")},
		"balloon-field.log":      {outline: "oom_kill node driver_memory mariadb.service mariadbd:1700", says: words("balloon held 6 of the node's 7.8 GiB", `"balloon_bytes":6396313600`)},
		"zram-zspages.log":       {outline: "oom_kill node compressed_swap scan.service scanworker:1700", says: words("1.6 GiB of the node's 2 GiB", "scanworker (pid 1700) had", "viewer (pid 1701) had")},
		"mostly-free.log":        {outline: "oom_kill node unknown ledger.service ledgerd:1700", says: words("memory was not short")},
		"build-15-compilers.log": {outline: "oom_kill node many_processes session-3.scope indexer:900", says: words("15 cc1plus processes held 3.2 of the node's 4 GiB")},
		"openwrt-logread.log":    {outline: atItsLimit, never: words("at_least")},
	} {
		want.check(t, name, sample(t, name))
	}
}

func TestVariantsOfThoseLogs(t *testing.T) {
	changed := func(name string, pairs ...string) string {
		return strings.NewReplacer(pairs...).Replace(sample(t, name))
	}
	const idle, kernelAllocation = "ledger.service ledgerd:1700", "gfp_mask=0xcc0(GFP_KERNEL)"
	movable := words("Node 0 Normal free:", "Node 0 Movable free:")
	for name, c := range map[string]struct {
		text string
		want reading
	}{
		"a GPU": {changed("balloon-field.log", "Balloon:", "Balloon:0kB gpu_active:"), reading{outline: "oom_kill node driver_memory mariadb.service mariadbd:1700", says: words("GPU's buffers held 6")}},
		"a balloon that is off the total": {
			changed("balloon-field.log", "16384 pages reserved", "1577984 pages reserved"),
			reading{outline: "oom_kill node driver_memory mariadb.service mariadbd:1700", says: words("6 of the node's 7.8 GiB", `"reserved_bytes":67108864`)},
		},
		"the same on an older kernel": {
			changed("balloon-field.log", "16384 pages reserved", "1577984 pages reserved", " Balloon:6246400kB", ""),
			reading{outline: "oom_kill node unknown mariadb.service mariadbd:1700", says: words("as a balloon's is")},
		},
		"the kernel's allocation, and a free Movable zone": {
			changed("mostly-free.log", append(movable, "gfp_mask=0x140cca(GFP_HIGHUSER_MOVABLE|__GFP_COMP)", kernelAllocation)...),
			reading{outline: "oom_kill node fragmentation " + idle, says: words("Movable")},
		},
		"a process's, which may use it": {changed("mostly-free.log", movable...), reading{outline: "oom_kill node unknown " + idle, says: words("not short")}},
		"kswapd": {
			changed("node.log", "quilld invoked", "kswapd0 invoked", "Comm: quilld", "Comm: kswapd0", "active_anon:955392", "active_anon:755392", "inactive_file:768", "inactive_file:200768"),
			reading{outline: onTheNode, says: words("min_ttl_ms")},
		},
		"15 of a program that may be 15 services": {changed("build-15-compilers.log", "cc1plus", "api"), reading{outline: "oom_kill node unknown session-3.scope indexer:900", says: words("15 api processes held")}},
		"paths that are cut outside a pod": {
			changed("pager-cut.log", "kubepods", "anything"), reading{outline: "larch oom_kill unknown heap tallyd:4242", says: words("raise the limit above 512 MiB")},
		},
		"no lines of swap": {
			changed("shmem-victim-full.log", "Free swap ", "", "Total swap ", ""), reading{outline: "larch oom_kill node unknown 107.scope kvm:2101"},
		},
	} {
		c.want.check(t, name, c.text)
	}
}

// pool is the report of a node of 16 GiB, from a kernel that gives only each process's RSS. It has 200 small processes, and
// workers that each have some MiB of their own, some in swap, and some that all of them share.
func pool(comm string, workers, own, swapped, shared int) string {
	const pages = 256
	var out strings.Builder
	anon := (workers*own + 200*4) * pages
	fmt.Fprintf(&out, "%s invoked oom-killer: gfp_mask=0x100cca(GFP_HIGHUSER_MOVABLE), order=0, oom_score_adj=0\nMem-Info:\n", comm)
	fmt.Fprintf(&out, "active_anon:%d inactive_anon:%d isolated_anon:0\n active_file:0 inactive_file:0\n unevictable:0 dirty:0 writeback:0\n"+
		" slab_reclaimable:0 slab_unreclaimable:9000\n mapped:0 shmem:%[2]d pagetables:9000\n free:9000\n", anon, shared*pages)
	fmt.Fprintf(&out, "Free swap  = 0kB\nTotal swap = %dkB\n%d pages RAM\n0 pages reserved\n", workers*swapped<<10, anon+shared*pages+27000)
	out.WriteString("[  pid  ]   uid  tgid total_vm      rss pgtables_bytes swapents oom_score_adj name\n")
	for i := range 200 {
		fmt.Fprintf(&out, "[%7d] 0 %[1]d 9000 %d 4096 0 0 daemon%d\n", 100+i, 4*pages, i%10)
	}
	for i := range workers {
		fmt.Fprintf(&out, "[%7d] 0 %[1]d 2000000 %d 4096 %d 0 %s\n", 1000+i, (own+shared)*pages, swapped*pages, comm)
	}
	fmt.Fprintf(&out, "oom-kill:constraint=CONSTRAINT_NONE,nodemask=(null),cpuset=/,mems_allowed=0,global_oom,task_memcg=/system.slice/a.service,task=%s,pid=1000,uid=0\n", comm)
	fmt.Fprintf(&out, "Out of memory: Killed process 1000 (%s) total-vm:8000000kB, anon-rss:%dkB, file-rss:0kB, shmem-rss:%dkB\n", comm, own<<10, shared<<10)
	return out.String()
}

func TestAPoolThatHoldsMostOfTheNode(t *testing.T) {
	for text, want := range map[string]reading{
		pool("cc1plus", 12, 1200, 0, 0):       {outline: "oom_kill node many_processes a.service cc1plus:1000"},
		pool("php-fpm8.2", 100, 60, 100, 128): {outline: "oom_kill node many_processes a.service php-fpm8.2:1000"},
		pool("postgres", 20, 500, 0, 5000):    {outline: "oom_kill node many_processes a.service postgres:1000", says: words("at least 5.4 GiB")},
		pool("postgres", 20, 100, 0, 12000):   {outline: "oom_kill node shared_memory a.service postgres:1000", says: words("shared_buffers"), never: words("Delete")},
		pool("postgres", 2, 6000, 0, 2000):    {outline: "oom_kill node unknown a.service postgres:1000"},
		pool("kvm", 12, 1200, 0, 0):           {outline: "oom_kill node unknown a.service kvm:1000"},
	} {
		want.check(t, want.outline, text)
	}
}

func TestEventsOfDamagedLogsFitTheSchema(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../../docs/event.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob("testdata/*.*")
	texts := []string{strings.ReplaceAll(sample(t, "pager-cut.log"), "kubepods", "anything"), "Killed /a.service due to memory pressure for / being 9% > 5%\n"}
	for _, file := range files {
		texts = append(texts, sample(t, filepath.Base(file)))
	}
	for _, text := range texts {
		events, _ := read(t, text)
		if len(events) != 1 {
			t.Fatalf("%d events in %s", len(events), text)
		}
		value, _ := jsonschema.UnmarshalJSON(strings.NewReader(marshal(events[0])))
		if err := schema.Validate(value); err != nil {
			t.Errorf("%v\nin %s", err, marshal(events[0]))
		}
	}
}
