package diagnosis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// These checks need no guest, so the unit tests show that they can fail.

const mib = scene.MiB

type between = scene.Between

// sized is a range in MiB.
func sized(least, most int) between { return between{float64(least) * mib, float64(most) * mib} }

// fallbackAgrees says whether the fallback's cause will do for a row.
func fallbackAgrees(got, cause string, mayNotKnow bool) bool {
	return got == cause || mayNotKnow && got == "unknown"
}

// holdings is what an incident put into the parts of the account. A key names one part, or several that are added up.
type holdings map[string]between

const (
	allParts = "workload root left_behind unplaced outside huge_page page_table slab socket zswap kernel balloon gpu zfs_arc zram free other"
	// The small guest's kernel has about 18 MiB that it counts nowhere, and its log gives no slab for one NUMA node.
	mostOtherOnNode = 48 * mib
)

// accountFaults compares a kill's account with what was arranged, which by default is a domain full of its workloads' pages.
// The sum alone shows little, because other_bytes is the remainder, so that is bounded too. It may also hold that many MiB that the kernel counts nowhere, such as swap cache.
func accountFaults(kill scene.JSON, arranged holdings, uncounted int) (faults []string) {
	size := float64(kill.Int("domain.account.size_bytes"))
	expect := func(parts string, limits between) {
		var sum float64
		for part := range strings.FieldsSeq(parts) {
			sum += float64(kill.Int("domain.account." + part + "_bytes"))
		}
		if size == 0 || sum < limits[0] || sum > limits[1] {
			faults = append(faults, fmt.Sprintf("%s: %.1f MiB, want %.1f to %.1f", parts, sum/mib, limits[0]/mib, limits[1]/mib))
		}
	}
	expect(allParts, between{size, size})
	// A cgroup's statistics lag behind its usage by what each CPU has yet to add.
	mostOther := 2*mib + size/20
	if kill.Text("domain.cgroup") == "/" {
		mostOther = mostOtherOnNode
	}
	expect("other", between{0, mostOther + float64(uncounted)*mib})
	if arranged == nil {
		arranged = holdings{"workload": {size * 7 / 8, size}}
	}
	for parts, limits := range arranged {
		expect(parts, limits)
	}
	return faults
}

func TestTheCheckOfTheFallback(t *testing.T) {
	for _, c := range []struct {
		got                string
		mayNotKnow, agrees bool
	}{
		{"heap", false, true}, {"unknown", false, false}, {"unknown", true, true}, {"page_tables", true, false}, {"", true, false},
	} {
		if fallbackAgrees(c.got, "heap", c.mayNotKnow) != c.agrees {
			t.Errorf("wrong for %+v", c)
		}
	}
}

func TestTheCheckOfTheAccount(t *testing.T) {
	pipes, tenant := holdings{"slab kernel": sized(44, 64)}, holdings{"workload": sized(168, 512)}
	for name, c := range map[string]struct {
		domain    string
		account   map[string]int
		arranged  holdings
		uncounted int
		// fault is the parts that the one fault names.
		fault string
	}{
		"a heap":                   {"/a", map[string]int{"size": 64, "workload": 63, "other": 1}, nil, 0, ""},
		"a heap called slab":       {"/a", map[string]int{"size": 64, "slab": 63, "other": 1}, nil, 0, "workload"},
		"parts that exceed it":     {"/a", map[string]int{"size": 64, "workload": 63, "slab": 2}, nil, 0, allParts},
		"pipes":                    {"/a", map[string]int{"size": 64, "workload": 3, "kernel": 59, "slab": 2}, pipes, 0, ""},
		"pipes called sockets":     {"/a", map[string]int{"size": 64, "workload": 3, "socket": 59, "slab": 2}, pipes, 0, "slab kernel"},
		"a part left in the rest":  {"/a", map[string]int{"size": 64, "kernel": 58, "other": 6}, pipes, 0, "other"},
		"a node":                   {"/", map[string]int{"size": 470, "workload": 452, "other": 18}, tenant, 0, ""},
		"a node much unexplained":  {"/", map[string]int{"size": 470, "workload": 386, "other": 84}, tenant, 0, "other"},
		"the same, but swap cache": {"/", map[string]int{"size": 470, "workload": 386, "other": 84}, tenant, 80, ""},
	} {
		var fields []string
		for part, size := range c.account {
			fields = append(fields, fmt.Sprintf(`"%s_bytes": %d`, part, size*mib))
		}
		kill := scene.ParseJSON(t, fmt.Sprintf(`{"domain": {"cgroup": %q, "account": {%s}}}`, c.domain, strings.Join(fields, ",")))
		faults := accountFaults(kill, c.arranged, c.uncounted)
		if parts, _, _ := strings.Cut(strings.Join(faults, ""), ":"); parts != c.fault || len(faults) > 1 {
			t.Errorf("%s: the faults are %q, want only %q", name, faults, c.fault)
		}
	}
	if len(accountFaults(scene.ParseJSON(t, "{}"), nil, 0)) == 0 {
		t.Error("a kill without an account passes")
	}
}
