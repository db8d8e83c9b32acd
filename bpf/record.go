package bpf

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/oomwhy/oomwhy/internal/mem"
)

// Kind says which hook made a Record.
type Kind uint32

const (
	// OOM is one decision of the OOM killer that killed something.
	OOM Kind = iota + 1
	// Mark is the mark_victim tracepoint, which also fires with no kill.
	Mark
	// Signal is one process signalled by a userspace memory killer.
	Signal
	// Sigkill is a workload's main process ended by any other SIGKILL from a process.
	Sigkill
	// Exit is a process that ended with signs of having run out of memory.
	Exit
	// JVM is a process that has mapped the JVM. It has only MarkedTID, which is its pid.
	JVM
)

// Role is a task's place in its workload.
type Role uint32

// The roles.
const (
	RoleUnknown Role = iota
	RoleMain
	RoleWorker
)

const (
	entryVictim = iota + 1
	entryActor
	entryLevel
	entryMemory
	entryDetail
	entryMoreMemory
	entryDecision
	entryProcess
	entryGroup
	entryNode
	entrySigterm
	entryExit
	entryRefusal
	entryStartedAs
	entryNodeOptions
)

// Record is one entry of the kill ring.
type Record struct {
	Kind Kind
	// Uptime is CLOCK_BOOTTIME when the hook ran.
	Uptime time.Duration
	Cause  mem.Cause
	// DomainID is the cgroup whose limit was hit, for mem.CauseLimit.
	DomainID uint64
	// Visits is by how much the kernel's oom_kill counters rose: at most one more than the victims.
	Visits int
	// Victims holds each process once, the chosen one first; Omitted did not fit.
	Victims []Task
	Omitted int
	// Actor is the task that allocated, or that sent the signal.
	Actor     *Task
	Signal    unix.Signal
	MarkedTID int
	// Scan and Node are for an OOM, from layout 2 on. Node is nil if a cgroup's limit was hit.
	Scan *Scan
	Node *mem.Node
	// Sigterm is for a Sigkill, if one came before it. Ending is for an Exit.
	Sigterm *Sigterm
	Ending  *Ending
}

// Task is a process as it was at the hook.
type Task struct {
	PID, NSPID  int
	Comm        string
	UID         uint32
	OOMScoreAdj int
	RSSBytes    uint64
	Role        Role
	Started     time.Duration
	CgroupID    uint64
	// Detail is for a victim, from layout 2 on, and for the sender of a Sigkill. The last few hundred of a huge group kill have none.
	Detail *Detail
	// Levels is the path of its memory cgroup, the root first.
	Levels []Level
}

// Level is one cgroup on a path.
type Level struct {
	ID   uint64
	Path string
	// Memory is set for the chosen victim, except of a Signal.
	Memory *Memory
}

// Memory is a cgroup's counters in bytes. A limit or protection that is not set is nil.
type Memory struct {
	Usage, Peak               uint64
	Max, High, Low, Min, Soft *uint64
	Stats                     mem.Stat
	// SwapMax is the cgroup's own limit on swap, from layout 2 on.
	SwapMax *uint64
	// NeverSwaps is v1's memory.swappiness of 0. It means nothing for the root, which goes by vm.swappiness.
	NeverSwaps bool
}

// Cgroup returns the task's cgroup. A path that was too long or too deep is cut at its end.
func (t *Task) Cgroup() (path string, cut bool) {
	if len(t.Levels) == 0 {
		return "", true
	}
	last := t.Levels[len(t.Levels)-1]
	return last.Path, last.ID != t.CgroupID
}

var errShortRecord = errors.New("record ends inside an entry")

// take copies a T off the front of raw.
func take[T any](raw *[]byte) (value T, err error) {
	size := int(unsafe.Sizeof(value))
	if len(*raw) < size {
		return value, errShortRecord
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&value)), size), *raw)
	*raw = (*raw)[size:]
	return value, nil
}

// decode reads every layout that a release has pinned, since each only adds to the one before.
func decode(raw []byte) (*Record, error) {
	whole := raw
	header, err := take[killsHeader](&raw)
	if err != nil {
		return nil, err
	}
	record := &Record{
		Kind: Kind(header.Kind), Uptime: time.Duration(header.BootNs),
		DomainID: header.DomainId, Visits: int(header.Visits), Omitted: int(header.Omitted),
		Signal: unix.Signal(header.Signal), MarkedTID: int(header.MarkedTid),
	}
	if cause := mem.Cause(header.Cause); cause <= mem.CauseSysRq {
		record.Cause = cause
	}
	var excerpt []byte
	if headerSize := len(whole) - len(raw); record.Kind == Exit && len(whole) > excerptOffset && int(header.Size) >= headerSize && header.Size <= excerptOffset {
		raw, excerpt = whole[headerSize:header.Size], whole[excerptOffset:]
	}
	var previous Task
	for len(raw) > 0 {
		tag := peekTag(raw)
		if decodeEntry := evidenceDecoders[tag]; decodeEntry != nil {
			if err := decodeEntry(&raw, record); err != nil {
				return nil, err
			}
			continue
		}
		task, err := decodeTask(&raw)
		if err != nil {
			return nil, err
		}
		if task.CgroupID == previous.CgroupID {
			task.Levels = previous.Levels
		}
		previous = task
		switch tag {
		case entryVictim:
			record.Victims = append(record.Victims, task)
		case entryActor:
			record.Actor = &task
		default:
			return nil, fmt.Errorf("entry %d where a task belongs", tag)
		}
	}
	if record.Kind != Mark && record.Kind != JVM && len(record.Victims) == 0 || record.Kind == Exit && record.Ending == nil {
		return nil, errors.New("record has no victim, or not how it ended")
	}
	if record.Ending != nil {
		record.Ending.Excerpt = slices.Clone(excerpt)
	}
	return record, nil
}

func peekTag(raw []byte) uint32 {
	tag, _ := take[uint32](&raw)
	return tag
}

func decodeTask(raw *[]byte) (Task, error) {
	entry, err := take[killsTaskEntry](raw)
	task := Task{
		PID: int(entry.Pid), NSPID: int(entry.NsPid), Comm: unix.ByteSliceToString(entry.Comm[:]),
		UID: entry.Uid, OOMScoreAdj: int(entry.OomScoreAdj), RSSBytes: inBytes(entry.RssPages),
		Role: Role(entry.Role), Started: time.Duration(entry.StartNs), CgroupID: entry.CgroupId,
	}
	if err == nil && peekTag(*raw) == entryDetail {
		task.Detail, err = decodeDetail(raw)
	}
	var level Level
	for err == nil && peekTag(*raw) == entryLevel {
		level, err = decodeLevel(raw, level.Path)
		task.Levels = append(task.Levels, level)
	}
	return task, err
}

// takeText takes a text that is padded to 8 bytes.
func takeText(raw *[]byte, size uint32) (string, error) {
	padded := (int(size) + 7) &^ 7
	if len(*raw) < padded {
		return "", errShortRecord
	}
	text := string((*raw)[:size])
	*raw = (*raw)[padded:]
	return text, nil
}

func decodeLevel(raw *[]byte, parent string) (Level, error) {
	entry, err := take[killsLevelEntry](raw)
	if err != nil {
		return Level{}, err
	}
	name, err := takeText(raw, entry.NameSize)
	level := Level{ID: entry.Id, Path: "/"}
	if parent != "" {
		level.Path = strings.TrimSuffix(parent, "/") + "/" + name
	}
	if err == nil && peekTag(*raw) == entryMemory {
		level.Memory, err = decodeMemory(raw)
	}
	return level, err
}

func decodeMemory(raw *[]byte) (*Memory, error) {
	entry, err := take[killsMemoryEntry](raw)
	var more killsMoreMemoryEntry
	if err == nil && peekTag(*raw) == entryMoreMemory {
		more, err = take[killsMoreMemoryEntry](raw)
	}
	stats := rawStats{read: entry.StatsRead | more.StatsRead<<statCount}
	copy(stats.values[copy(stats.values[:], entry.Stats[:]):], more.Stats[:])
	memory := &Memory{
		Usage: inBytes(entry.Usage), Peak: inBytes(entry.Peak),
		Max: limitBytes(entry.Max), High: limitBytes(entry.High), Stats: stats.decode(1),
		Low: protectedBytes(entry.Low), Min: protectedBytes(entry.Min), Soft: protectedBytes(entry.Soft),
	}
	if more.Tag != 0 {
		memory.addCounters(&more, &entry)
	}
	return memory, err
}

// addCounters puts page counters, which are exact, in place of the statistics, which can be late.
func (m *Memory) addCounters(more *killsMoreMemoryEntry, entry *killsMemoryEntry) {
	m.SwapMax = limitBytes(more.SwapMax)
	if more.IsV1 == 0 {
		m.Stats.SwapBytes = new(inBytes(more.Swap))
		return
	}
	m.Stats.KernelBytes = new(inBytes(more.Kmem))
	// v1 charges sockets to a counter of their own, outside the usage.
	m.Stats.SocketBytes = nil
	m.NeverSwaps = more.NeverSwaps != 0
	if m.SwapMax != nil {
		m.SwapMax = new(inBytes(more.SwapMax - min(more.SwapMax, entry.Max)))
	}
}

func inBytes(pages uint64) uint64 { return pages * uint64(os.Getpagesize()) }

// limitBytes is nil for PAGE_COUNTER_MAX.
func limitBytes(pages uint64) *uint64 {
	page := uint64(os.Getpagesize())
	if pages >= math.MaxInt64/page {
		return nil
	}
	return new(pages * page)
}

func protectedBytes(pages uint64) *uint64 {
	if pages == 0 {
		return nil
	}
	return limitBytes(pages)
}
