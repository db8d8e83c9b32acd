package proc

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// ClockTick is the unit of the times in /proc.
const ClockTick = 10 * time.Millisecond

// Stat is a part of /proc/PID/stat.
type Stat struct {
	// StartTicks is the process's start in clock ticks since boot, rounded down.
	StartTicks uint64
	// StackStart is 0 to one who may not trace the process, and once the process has let go of its memory.
	StackStart uint64
	Exiting    bool
}

// Started is the process's start as a time since boot.
func (s Stat) Started() time.Duration { return time.Duration(s.StartTicks) * ClockTick }

// ReadStat reads the stat of a process, and returns false if that is gone. It can block while the process is in exec.
func ReadStat(procfs string, pid int) (Stat, bool) {
	return parseStat(Read(procfs, pid, "stat"))
}

// IsExiting is also true of a process that is gone. It can block as ReadStat can.
func IsExiting(procfs string, pid int) bool {
	stat, ok := ReadStat(procfs, pid)
	return !ok || stat.Exiting
}

func parseStat(text string) (Stat, bool) {
	// Fields are counted from after the name, which can hold anything.
	const flagsField, startTimeField, startStackField = 6, 19, 25
	const pfExiting = 0x4
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= startStackField {
		return Stat{}, false
	}
	flags, flagsErr := strconv.ParseUint(fields[flagsField], 10, 64)
	start, startErr := strconv.ParseUint(fields[startTimeField], 10, 64)
	stack, stackErr := strconv.ParseUint(fields[startStackField], 10, 64)
	if errors.Join(flagsErr, startErr, stackErr) != nil {
		return Stat{}, false
	}
	return Stat{StartTicks: start, StackStart: stack, Exiting: flags&pfExiting != 0}, true
}
