// Package program knows how particular programs size their own memory. Each has a file, and a line in known.
package program

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

const mebibyte = 1 << 20

// Program is what is known of one.
type Program interface {
	// Names are those that its file and its process can have.
	Names() []string
	// HeapOption reads the program's own options from its arguments. They are not
	// complete if the line was cut before their end, or refers to a file of more.
	HeapOption(args []string) (option HeapOption, complete bool)
}

var known = []Program{java{}, node{}, dotnet{}}

// Named returns the program whose file or process has that name, or nil.
func Named(name string) Program {
	if i := slices.IndexFunc(known, func(p Program) bool { return slices.Contains(p.Names(), name) }); i >= 0 {
		return known[i]
	}
	return nil
}

// HeapOption is a runtime's largest heap as its command line sets it: in bytes, or as a percentage of its limit.
type HeapOption struct {
	// Name ends where the value begins, and Unit follows a number of MiB.
	Name, Unit     string
	Bytes, Percent float64
}

// String is built from the number, so that no text of a command line can reach a message.
func (o HeapOption) String() string {
	if o.Percent > 0 {
		return fmt.Sprintf("%s%.0f", o.Name, o.Percent)
	}
	return fmt.Sprintf("%s%.0f%s", o.Name, o.Bytes/mebibyte, o.Unit)
}

// HeapOptionOf is Program.HeapOption for a whole command line. A program that is not known has none.
func HeapOptionOf(cmdline string) (option HeapOption, complete bool) {
	args := strings.Fields(cmdline)
	if len(args) == 0 {
		return HeapOption{}, false
	}
	if p := Named(path.Base(args[0])); p != nil {
		return p.HeapOption(args[1:])
	}
	return HeapOption{}, true
}
