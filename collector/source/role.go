package source

import "github.com/oomwhy/oomwhy/collector/event"

// Role says what a source is for. It does not change while the source lives.
type Role struct {
	// Kills and Pressure name the source in the events of each signal, and are empty if it does not watch that signal.
	Kills, Pressure event.Source
	// PressureCounts says what feeds its pressure counters.
	PressureCounts event.PressureSource
	// Infers says that its kills may come without the usage at the kill.
	Infers bool
}

// Described is a Source that says what it is for.
type Described interface{ Role() Role }
