package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/internal/mem"
)

func TestDrivers(t *testing.T) {
	pages := func(n int) *uint64 { return new(uint64(n * os.Getpagesize())) }
	for name, c := range map[string]struct {
		files map[string]string
		want  mem.Drivers
	}{
		"no files":              {},
		"none in use":           {files: map[string]string{"vmstat": "nr_balloon_pages 0\nnr_gpu_active 0\nballoon_inflate 7\nballoon_deflate 7\n"}},
		"a balloon before 6.15": {map[string]string{"vmstat": "balloon_inflate 70\nballoon_deflate 20\nballoon_migrate 5\n"}, mem.Drivers{BalloonBytes: pages(50)}},
		"a balloon and a GPU":   {map[string]string{"vmstat": "nr_balloon_pages 9\nnr_gpu_active 4\nnr_gpu_reclaim 99\n"}, mem.Drivers{BalloonBytes: pages(9), GPUBytes: pages(4)}},
		"ZFS": {
			map[string]string{"spl/kstat/zfs/arcstats": "9 1 0x01 147 39984 11 22\nname type data\nc_max  4  9000\nsize   4  8192\nl2_size 4 77\n"},
			mem.Drivers{ARCBytes: new(uint64(8192))},
		},
		"zram, with one device damaged": {
			map[string]string{"block/zram0/mm_stat": " 9000 3000 4096 0 8192 1 0 0 0\n", "block/zram1/mm_stat": "1 2 8192 0\n", "block/zram2/mm_stat": "1 2"},
			mem.Drivers{ZramBytes: new(uint64(12288))},
		},
	} {
		root := t.TempDir()
		for path, text := range c.files {
			path = filepath.Join(root, path)
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
				t.Fatal("cannot write", path)
			}
		}
		if diff := cmp.Diff(c.want, Drivers(root, root)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
