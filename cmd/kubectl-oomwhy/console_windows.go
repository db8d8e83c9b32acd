package main

import (
	"os"

	"golang.org/x/sys/windows"
)

// A Windows console prints the codes for colours as text, unless it is told to obey them.
func prepareConsole() {
	console := windows.Handle(os.Stdout.Fd())
	var mode uint32
	if windows.GetConsoleMode(console, &mode) == nil && windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) != nil {
		os.Setenv("NO_COLOR", "1")
	}
}
