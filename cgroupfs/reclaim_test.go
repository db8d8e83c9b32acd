package cgroupfs

import "testing"

const reclaimVmstat = "workingset_refault_anon 1\nworkingset_refault_file 2\nworkingset_restore_file 4\nallocstall_normal 10\n" +
	"allocstall_movable 20\npgmajfault 5\npgsteal_kswapd 100\npgsteal_direct 200\npgsteal_file 9000\n"

func TestParseHostReclaim(t *testing.T) {
	checkParser(t, parseHostReclaim, map[string]HostReclaim{
		reclaimVmstat:        {Shortages: 130, Reclaimed: 300, Refaults: known(3), Restored: known(4), MajorFaults: known(5)},
		"pgsteal_kswapd 0\n": {},
	}, "", "pgsteal_kswapd x\n")
}
