package program

type dotnet struct{}

func (dotnet) Names() []string { return []string{"dotnet"} }

// .NET takes its largest heap from the environment or a file, and never from its arguments.
func (dotnet) HeapOption([]string) (HeapOption, bool) { return HeapOption{}, true }
