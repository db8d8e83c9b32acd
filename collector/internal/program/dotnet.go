package program

import "github.com/oomwhy/oomwhy/collector/event"

type dotnet struct{}

func (dotnet) Runs(p event.ProcessUsage) bool { return p.Comm == "dotnet" }

// Advise has little to go by: .NET takes its largest heap from the environment or a file, and never from its arguments.
func (dotnet) Advise(in Incident) Advice {
	if _, seen := in.Processes[0].arguments(); !seen && in.oneLarge() {
		return uncheckedHeap(in, "dotnet")
	}
	return Advice{}
}
