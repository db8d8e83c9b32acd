package explain

import (
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// The daemon's notes give the advice for every language, in these words.
const (
	forCallers = "Build it with -fno-omit-frame-pointer, or for Rust -C force-frame-pointers=yes; run Java with -XX:+PreserveFramePointer."
	forNames   = "Run Node with --perf-basic-prof --interpreted-frames-native-stack; for Java, run jcmd PID Compiler.perfmap."
)

// languages are known by a process's name or by the start of a frame. The last is for any other.
var languages = []struct {
	comms, frames  []string
	callers, names string
}{
	{[]string{"java"}, []string{"libjvm.so", "JavaCalls::"}, "Run Java with -XX:+PreserveFramePointer.", "Run jcmd PID Compiler.perfmap while it grows."},
	{[]string{"node", "nodejs"}, []string{"libnode.so", "v8::", "node::"}, "", "Run Node with --perf-basic-prof --interpreted-frames-native-stack."},
	{nil, []string{"alloc::", "<alloc::", "core::ops::", "std::rt::", "__rust"}, "Build it with -C force-frame-pointers=yes.", ""},
	{nil, []string{""}, "Build it with -fno-omit-frame-pointer, or for Rust -C force-frame-pointers=yes.", forNames},
}

// notesOf returns at most that many of a profile's notes, with only the advice for the process that has its largest stack.
func notesOf(profile *event.Profile, most int) []string {
	notes := slices.Clone(profile.Notes[:min(len(profile.Notes), most)])
	for _, l := range languages {
		if slices.ContainsFunc(profile.Stacks, func(s event.Stack) bool {
			return s.PID == profile.Stacks[0].PID &&
				(slices.Contains(l.comms, s.Comm) || slices.ContainsFunc(s.Frames, func(frame string) bool { return hasAnyPrefix(frame, l.frames) }))
		}) {
			for i, note := range notes {
				notes[i] = strings.NewReplacer(forCallers, l.callers, forNames, l.names).Replace(note)
			}
			break
		}
	}
	return notes
}
