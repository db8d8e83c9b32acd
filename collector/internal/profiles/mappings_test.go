package profiles

import (
	"slices"
	"strings"
	"testing"
)

const someMaps = `00400000-00401000 r--p 00000000 fe:00 12                                 /data/my app (deleted)
00401000-00452000 r-xp 00001000 fe:00 12                                 /data/my app (deleted)
10000000-10001000 rwxp 00000000 00:00 0 
10001000-10002000 rw-p 00000000 00:00 0 
10005000-10006000 r-xs 00000000 00:01 77                                 /memfd:doublemapper (deleted)
7fff0000-7fff2000 r-xp 00000000 00:00 0                                  [vdso]
`

func TestReadMappings(t *testing.T) {
	all, err := readMappings(strings.NewReader(someMaps))
	want := mappings{
		{0x401000, 0x452000, 0x1000, fileID{"fe:00", 12}, "/data/my app (deleted)"},
		{start: 0x10000000, end: 0x10006000},
		{start: 0x7fff0000, end: 0x7fff2000, path: "[vdso]"},
	}
	if err != nil || !slices.Equal(all, want) {
		t.Fatalf("got %v, %v\nwant %v", all, err, want)
	}
	for address, want := range map[uint64]*mapping{0: nil, 0x400fff: nil, 0x401000: &all[0], 0x451fff: &all[0], 0x452000: nil, 0x7fff0001: &all[2], 1 << 63: nil} {
		if got := all.at(address); got != want {
			t.Errorf("at(%#x) = %v, want %v", address, got, want)
		}
	}
}

func FuzzReadMappings(f *testing.F) {
	f.Add(someMaps)
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := readMappings(strings.NewReader(text))
		for i, m := range all {
			if all.at(m.start) != &all[i] || all.at(m.end-1) != &all[i] {
				t.Errorf("%v is not found among %v", m, all)
			}
		}
	})
}
