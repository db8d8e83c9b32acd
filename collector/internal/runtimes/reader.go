// Package runtimes reads what the JVM and Node say of themselves, while they live and as they die. It never stops or
// changes a process, and keeps none of its files open. A workload writes all that is read here, so only numbers leave.
package runtimes

import (
	"bufio"
	"io"
	"os"
	"path"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/program"
	"github.com/oomwhy/oomwhy/internal/proc"
)

const (
	// HotSpot's file of counters has 32 or 64 KiB, of which it fills the start.
	countersSize = 32 << 10
	maxMaps      = 4 << 20
	maxEnviron   = 256 << 10
	// A JVM maps its counters as it starts, or never.
	mostSearches = 3
)

// Reader reads what one live runtime says of itself. It is not safe for concurrent use, and it can block on the process's memory lock.
type Reader struct {
	Procfs string
	PID    int
	Comm   string
	// Options is false where command lines must not be read.
	Options bool

	searches     int
	countersPath string
	keeper       keeper
}

// Read returns nil if it learned nothing new. anon is the process's anonymous memory now.
func (r *Reader) Read(anon uint64) (p *event.Program) {
	if r.Comm == "java" {
		p = r.readJava(anon)
	} else {
		p = r.readNode()
	}
	if p == nil {
		return nil
	}
	if p.PID = r.PID; !r.Options {
		p.HeapOptions = nil
	}
	return p
}

func (r *Reader) readJava(anon uint64) *event.Program {
	c := r.counters()
	p := c.heap(anon)
	if p != nil {
		p.HeapKeptBytes = r.keeper.follow(c)
	}
	return p
}

// counters are empty if the JVM has no file of them.
func (r *Reader) counters() counters {
	if r.countersPath == "" && r.searches < mostSearches {
		r.countersPath = r.search("maps", maxMaps, '\n', func(line string) string {
			// The path is as the daemon sees it, and the file is always in the process's own /tmp.
			if dir := path.Base(path.Dir(line)); strings.HasPrefix(dir, "hsperfdata_") {
				return path.Join("tmp", dir, path.Base(line))
			}
			return ""
		})
	}
	if r.countersPath == "" {
		return counters{}
	}
	file := proc.OpenInRoot(proc.Path(r.Procfs, r.PID, ""), r.countersPath)
	if file == nil {
		return counters{}
	}
	defer file.Close()
	data := make([]byte, countersSize)
	n, _ := file.Read(data)
	return parseCounters(data[:n])
}

// readNode keeps the heap options of NODE_OPTIONS, and nothing else of the environment. That is read once, since it does not change.
func (r *Reader) readNode() *event.Program {
	if !r.Options || r.searches > 0 {
		return nil
	}
	variable := r.search("environ", maxEnviron, 0, func(variable string) string {
		if value, ok := strings.CutPrefix(variable, "NODE_OPTIONS="); ok {
			return value
		}
		return ""
	})
	options := program.NodeHeapOptions(variable)
	if len(options) == 0 {
		return nil
	}
	return &event.Program{Name: "node", HeapOptions: options}
}

// search returns the first thing that find makes of a record in a file of the process. Such a
// read holds on to the process's memory as that of a command line does, so it keeps the same reserve.
func (r *Reader) search(name string, limit int64, end byte, find func(record string) string) string {
	file, err := os.Open(proc.Path(r.Procfs, r.PID, name))
	if err != nil {
		return ""
	}
	defer file.Close()
	if proc.FirstRead.Missing(r.Procfs) {
		return ""
	}
	r.searches++
	for records := bufio.NewReader(io.LimitReader(file, limit)); ; {
		record, err := records.ReadString(end)
		if err != nil {
			return ""
		}
		if found := find(record[:len(record)-1]); found != "" {
			return found
		}
	}
}
