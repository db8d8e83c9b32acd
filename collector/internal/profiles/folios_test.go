package profiles

import (
	"testing"
	"testing/fstest"
)

func TestLargestFault(t *testing.T) {
	const always, inherit, never = "[always] inherit madvise never\n", "always [inherit] madvise never\n", "always inherit madvise [never]\n"
	for name, test := range map[string]struct {
		files map[string]string
		want  uint64
	}{
		"before Linux 6.8": {map[string]string{"enabled": always}, 4 << 10},
		"the default":      {map[string]string{"enabled": always, "hugepages-2048kB/enabled": inherit, "hugepages-64kB/enabled": never}, 4 << 10},
		"two sizes":        {map[string]string{"enabled": never, "hugepages-16kB/enabled": always, "hugepages-64kB/enabled": always}, 64 << 10},
		"inherited":        {map[string]string{"enabled": always, "hugepages-32kB/enabled": inherit}, 32 << 10},
		"inherited as off": {map[string]string{"enabled": never, "hugepages-32kB/enabled": inherit}, 4 << 10},
	} {
		settings := fstest.MapFS{}
		for path, text := range test.files {
			settings[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := largestFault(settings, 4<<10); got != test.want {
			t.Errorf("%s: %d bytes, want %d", name, got, test.want)
		}
	}
}
