package screentest

import "github.com/oomwhy/oomwhy/collector/event"

// Profile is the profile of Leak: two functions of a Go program, three to one.
func Profile() *event.Event {
	stack := func(mebibytes uint64, frames ...string) event.Stack {
		return event.Stack{Bytes: mebibytes << 20, PID: 812, Comm: "api", Frames: append(frames, "main.handleRequest", "main.main", "runtime.main", "runtime.goexit")}
	}
	e := Event(2, event.KindProfile)
	e.Workload = Leak().Workload
	e.Profile = &event.Profile{
		KillSeq: 1, Seconds: 12, TotalBytes: 48 << 20, Message: "app took 48 MiB of new memory in 12 s.",
		Stacks: []event.Stack{
			stack(30, "main.cacheImage"),
			stack(11, "main.keepSession"),
			stack(6, "runtime.memclrNoHeapPointers", "runtime.mallocgc", "runtime.makeslice", "main.cacheImage"),
		},
	}
	return e
}

// HostileProfile is Profile with name wherever a workload chooses the text.
func HostileProfile(name string) *event.Event {
	e := Profile()
	e.Workload = &event.Workload{Cgroup: "/" + name}
	e.Profile.Message, e.Profile.Notes = name, []string{name, name, name}
	for i, frame := range []string{name, "py::" + name + ":" + name, "JS:*" + name + " " + name} {
		e.Profile.Stacks[i].Comm, e.Profile.Stacks[i].Frames, e.Profile.Stacks[i].CutShort = name, []string{frame, frame}, true
	}
	return e
}
