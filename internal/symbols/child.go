package symbols

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
)

const (
	// childFlag looks like a flag so that a program that forgot ServeIfChild refuses it, and does not run as usual.
	childFlag = "--resolve-symbols"
	// self is this program, even after an upgrade has replaced its file.
	self = "/proc/self/exe"
	// firstFile is the descriptor that follows stdin, stdout and stderr.
	firstFile = 3
)

// ServeIfChild does a child's work and exits, if Resolve or Check started this process. Otherwise it returns at once.
func ServeIfChild() {
	if len(os.Args) > 1 && os.Args[1] == childFlag {
		serve(confine, lookUp)
		os.Exit(0)
	}
}

// serve answers questions until its input ends. It reads nothing unless it is confined.
func serve(confine func() error, answerFor func(*io.SectionReader, question) answer) {
	questions, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	answers.SetEscapeHTML(false)
	if err := confine(); err != nil {
		_ = answers.Encode(answer{Problem: err.Error()})
		return
	}
	for reply := (answer{}); answers.Encode(reply) == nil; {
		var q question
		if questions.Decode(&q) != nil {
			return
		}
		file, err := inherited(firstFile + q.File)
		if err != nil {
			reply = answer{Problem: err.Error()}
			continue
		}
		reply = answerFor(file, q)
	}
}

// inherited reads a descriptor without moving the position that it shares with the parent.
func inherited(fd int) (*io.SectionReader, error) {
	file := os.NewFile(uintptr(fd), "the file")
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return io.NewSectionReader(file, 0, info.Size()), nil
}

func lookUp(file *io.SectionReader, q question) (a answer) {
	var err error
	if q.PerfMap {
		a.Names, err = perfMapNames(file, q.Addresses)
	} else {
		a.Names, a.BuildID, err = elfNames(file, q.Addresses)
	}
	if err != nil {
		a.Problem = Printable(err.Error(), MaxName)
	}
	for i, name := range a.Names {
		a.Names[i] = Printable(name, MaxName)
	}
	return a
}

// addressSet is the addresses that need names, sorted and each once. Tables are
// read past it an entry at a time, so memory does not grow with the size of a file.
type addressSet []uint64

func newAddressSet(addresses []uint64) addressSet {
	return slices.Compact(slices.Sorted(slices.Values(addresses)))
}

// within returns the positions, from first up to end, of the addresses in the size bytes at start.
func (s addressSet) within(start, size uint64) (first, end int) {
	first = s.index(start)
	for end = first; end < len(s) && s[end]-start < size; {
		end++
	}
	return first, end
}

func (s addressSet) index(address uint64) int {
	i, _ := slices.BinarySearch(s, address)
	return i
}
