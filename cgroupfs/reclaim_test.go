package cgroupfs

import (
	"errors"
	"os"
	"testing"
)

const reclaimVmstat = "workingset_refault_anon 1\nworkingset_refault_file 2\nworkingset_restore_file 4\nallocstall_normal 10\n" +
	"allocstall_movable 20\npgmajfault 5\npgsteal_kswapd 100\npgsteal_direct 200\npgsteal_file 9000\n"

func TestParseHostReclaim(t *testing.T) {
	checkParser(t, parseHostReclaim, map[string]HostReclaim{
		reclaimVmstat:        {Shortages: 130, Reclaimed: 300, Refaults: known(3), Restored: known(4), MajorFaults: known(5)},
		"pgsteal_kswapd 0\n": {},
	}, "", "pgsteal_kswapd x\n")
}

func TestOnlyMGLRUMissesRefaults(t *testing.T) {
	for enabled, want := range map[string]uint64{"0x0007\n": 2, "0x0001\n": 2, "0x0000\n": 0, "0x0006\n": 0, "": 0} {
		sysfs := t.TempDir()
		var err error
		for _, dir := range []string{"kernel/mm/lru_gen", "devices/system/node/node0", "devices/system/node/node1", "devices/system/node/power"} {
			err = errors.Join(err, os.MkdirAll(sysfs+"/"+dir, 0o755))
		}
		err = errors.Join(err, os.WriteFile(sysfs+"/kernel/mm/lru_gen/enabled", []byte(enabled), 0o644))
		if got := readRefaultSampling(sysfs); err != nil || got != want {
			t.Errorf("%q gives %d, want %d; %v", enabled, got, want, err)
		}
	}
}
