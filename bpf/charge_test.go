package bpf

import (
	"encoding/binary"
	"strings"
	"testing"
)

func TestLinkOfNeedsACallBeforeIt(t *testing.T) {
	const address = 0x401000
	for name, test := range map[string]struct {
		arch, code string
		want       Link
	}{
		"a direct call":      {"amd64", "\x90\x90\x90\xe8\x00\xff\xff\xff", Link{Address: address, Callee: address - 0x100, AtEntry: true}},
		"through a register": {"amd64", "\x90\x90\x90\x90\x90\x90\xff\xd0", Link{Address: address, AtEntry: true}},
		"through the GOT":    {"amd64", "\x90\x90\xff\x15\x10\x20\x00\x00", Link{Address: address, AtEntry: true}},
		"a jump":             {"amd64", "\x90\x90\x90\x90\x90\x90\xff\xe0", Link{}},
		"bl":                 {"arm64", "\x00\x00\x00\x00\x10\x00\x00\x94", Link{Address: address, InRegister: true}},
		"b":                  {"arm64", "\x00\x00\x00\x00\x10\x00\x00\x14", Link{}},
	} {
		if got := linkOf(test.arch, address, binary.LittleEndian.Uint64([]byte(test.code)), 0x7ff8); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestPurposesFromKallsyms(t *testing.T) {
	functions, err := readFunctions(strings.NewReader(
		"1000 T __add_to_page_cache_locked\n1100 t do_anonymous_page\n1200 T obj_cgroup_charge\n1300 t shmem_getpage_gfp.isra.0\n1400 T _etext\n"))
	if err != nil {
		t.Fatal(err)
	}
	for want, frames := range map[Purpose][]uint64{ForHeap: {0x1110}, ForKernel: {0x1210, 0x1110}, ForCache: {0x1210, 0x1100}, ForShared: {0x1310}} {
		if got, _ := (&purposes{functions: functions}).of(frames); got != want {
			t.Errorf("%x is for %d, want %d", frames, got, want)
		}
	}
	if _, err := readFunctions(strings.NewReader("0 T __add_to_page_cache_locked\n0 T _etext\n")); err == nil || !strings.Contains(err.Error(), "CAP_SYSLOG") {
		t.Errorf("hidden addresses gave %v", err)
	}
}
