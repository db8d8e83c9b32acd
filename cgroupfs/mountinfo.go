package cgroupfs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Mount is one mount of a cgroup file system.
type Mount struct {
	Dir string
	// Root is the mounted cgroup, relative to the reader's cgroup namespace. It
	// starts with "/.." when the mount reaches above the namespace.
	Root    string
	Version int
	// Options name the controllers of a v1 mount.
	Options []string
}

// ReadMounts lists the cgroup mounts of this process.
func ReadMounts(procfs string) ([]Mount, error) {
	text, err := os.ReadFile(filepath.Join(procfs, "self/mountinfo"))
	if err != nil {
		return nil, fmt.Errorf("%w; mount proc, or name its mount", err)
	}
	return parseMounts(string(text)), nil
}

// parseMounts passes over lines it cannot read: one odd mount must not hide the others. That is why prometheus/procfs
// is not used: it refuses the whole file for one mount whose source is "-", and does not undo the escapes in a path.
func parseMounts(text string) (mounts []Mount) {
	for line := range strings.Lines(text) {
		// Splitting on single spaces keeps the place of an empty source.
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		dash := slices.Index(fields, "-")
		if dash < 6 || len(fields) < dash+4 {
			continue
		}
		mount := Mount{Root: unescapeOctal(fields[3]), Dir: unescapeOctal(fields[4]), Options: strings.Split(fields[dash+3], ",")}
		switch fields[dash+1] {
		case "cgroup":
			mount.Version = 1
		case "cgroup2":
			mount.Version = 2
		default:
			continue
		}
		mounts = append(mounts, mount)
	}
	return mounts
}

// unescapeOctal undoes the kernel's \040 for a space, and the like.
func unescapeOctal(field string) string {
	var out strings.Builder
	for i := 0; i < len(field); i++ {
		if field[i] == '\\' && i+4 <= len(field) {
			if b, err := strconv.ParseUint(field[i+1:i+4], 8, 8); err == nil {
				out.WriteByte(byte(b))
				i += 3
				continue
			}
		}
		out.WriteByte(field[i])
	}
	return out.String()
}
