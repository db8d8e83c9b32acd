package profiles

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"
)

// maxMappings bounds what is kept of one process. A runtime that compiles can have thousands.
const maxMappings = 2048

// fileID tells files apart across containers. It is zero for memory that no file backs.
type fileID struct {
	device string
	inode  uint64
}

// mapping is a range of a process's addresses that holds code.
type mapping struct {
	start, end, offset uint64
	file               fileID
	// path ends in deletedSuffix once the file is gone.
	path string
}

const deletedSuffix = " (deleted)"

// compiled says that the code was made at run time, so that only a perf map can name it.
func (m *mapping) compiled() bool { return m.file == fileID{} && m.path != "[vdso]" }

// hasFile says that a file may name the code: the mapped one, or a perf map.
func (m *mapping) hasFile() bool { return m.file != fileID{} || m.compiled() }

type mappings []mapping

// at returns the mapping that holds an address, or nil.
func (all mappings) at(address uint64) *mapping {
	i, _ := slices.BinarySearchFunc(all, address, func(m mapping, address uint64) int {
		if m.end <= address {
			return -1
		}
		return 1
	})
	if i == len(all) || address < all[i].start {
		return nil
	}
	return &all[i]
}

// readMappings returns the executable ranges in /proc/PID/maps, in order.
func readMappings(maps io.Reader) (all mappings, err error) {
	lines := bufio.NewScanner(maps)
	for lines.Scan() && len(all) < maxMappings {
		m, ok := parseMapping(lines.Text())
		switch last := len(all) - 1; {
		case !ok, last >= 0 && m.start < all[last].end:
			// The file is no snapshot, so a range can come twice.
		case last >= 0 && m.compiled() && all[last].compiled():
			// Runtimes make and drop such ranges all the time, so the space between two counts as code too.
			all[last].end = m.end
		default:
			all = append(all, m)
		}
	}
	return all, lines.Err()
}

// parseMapping reads a line such as "00400000-00452000 r-xp 00000000 08:02 173521   /usr/bin/app".
func parseMapping(line string) (m mapping, ok bool) {
	fields := strings.SplitN(line, " ", 6)
	if len(fields) < 5 || !strings.Contains(fields[1], "x") {
		return m, false
	}
	ok = true
	number := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return n
	}
	start, end, _ := strings.Cut(fields[0], "-")
	m.start, m.end, m.offset = number(start, 16), number(end, 16), number(fields[2], 16)
	if len(fields) == 6 {
		m.path = strings.TrimLeft(fields[5], " ")
	}
	// .NET and others map the code that they compile through a memfd.
	if inode := number(fields[4], 10); inode != 0 && !strings.HasPrefix(m.path, "/memfd:") && !strings.HasPrefix(m.path, "/dev/zero") {
		m.file = fileID{fields[3], inode}
	}
	return m, ok && m.start < m.end
}
