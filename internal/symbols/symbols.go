// Package symbols names the frames of a stack from a workload's ELF files and perf maps.
//
// A workload writes those files and the daemon is root, so they are parsed only
// in a short-lived copy of this program that has given up its privileges. A
// program that calls Resolve or Check must begin with ServeIfChild, in main or TestMain.
package symbols

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxName is the most bytes in a name.
	MaxName = 256
	// MaxAddresses is the most addresses of one file that are looked up. The rest stay unresolved.
	MaxAddresses = 4096
	// MaxFiles is the most files that one call reads. The rest stay unresolved.
	MaxFiles = 256

	maxBuildID = 32 // bytes
	// fileTime is how long a child may take to start, and then over each file.
	fileTime = 10 * time.Second
)

// File is a file that names code, and the places in it that need names.
type File struct {
	// File is open for reading only, and the caller closes it. With nil, every frame is unresolved.
	File *os.File
	// Path is the file's name in the workload. It is shown, and never opened.
	Path string
	// PerfMap says that this is a /tmp/perf-PID.map, and not an ELF file.
	PerfMap bool
	// Addresses are offsets into an ELF file, or a process's addresses for a perf map, in any order.
	// Subtract one from a return address: it can lie past the end of the function that made the call.
	Addresses []uint64
}

// Frame is the name of one address.
type Frame struct {
	// Name is printable text of at most MaxName bytes, and never empty. Unless it is resolved, it reads
	// "libz.so.1+0x2f1c (build id 5a1f…)" in an ELF file, and "0x7f3a5c0012f4" in a perf map.
	Name string
	// Resolved says that Name is a function's.
	Resolved bool
}

// Result is what one file gave.
type Result struct {
	// Frames has one frame for each of the file's Addresses, whatever went wrong.
	Frames []Frame
	// Err says why the file could not be read, or not all of it. A file without symbols is no error.
	Err error
}

// Resolve returns a result for each file, always. A file that is broken, or that takes
// too much memory or time, loses its own names only. The error says that no child could be
// started and confined, or that ctx ended: the files not read by then are left unresolved.
func Resolve(ctx context.Context, files []File) ([]Result, error) {
	return resolver{childFlag, fileTime}.resolve(ctx, files)
}

// Check starts a child that reads nothing, and returns what kept it from being confined.
// It costs a few milliseconds, and its answer holds for the life of the process.
func Check(ctx context.Context) error {
	c, err := resolver{childFlag, fileTime}.start(ctx, nil)
	if err == nil {
		c.stop()
	}
	return err
}

// resolver says how children are run.
type resolver struct {
	flag     string
	fileTime time.Duration
}

func (r resolver) resolve(ctx context.Context, files []File) ([]Result, error) {
	results := make([]Result, len(files))
	var waiting []int
	for i, f := range files {
		results[i] = f.result(answer{})
		switch {
		case f.File == nil || len(f.Addresses) == 0:
		case len(waiting) == MaxFiles:
			results[i].Err = fmt.Errorf("only %d files are read at a time", MaxFiles)
		default:
			waiting = append(waiting, i)
		}
	}
	// A file that ends its child is left behind, and a new child takes up the rest.
	for len(waiting) > 0 {
		var open []*os.File
		for _, i := range waiting {
			open = append(open, files[i].File)
		}
		c, err := r.start(ctx, open)
		if err != nil {
			return results, err
		}
		for n := 0; err == nil && len(waiting) > 0; n++ {
			i, f := waiting[0], files[waiting[0]]
			waiting = waiting[1:]
			var a answer
			a, err = c.ask(ctx, &question{File: n, PerfMap: f.PerfMap, Addresses: f.Addresses[:min(len(f.Addresses), MaxAddresses)]})
			results[i] = f.result(a)
			if err != nil {
				results[i].Err = err
			}
		}
		c.stop()
		if err != nil && ctx.Err() != nil {
			return results, ctx.Err()
		}
	}
	return results, nil
}

// result turns a child's answer, which is as untrusted as the file, into frames.
func (f File) result(a answer) Result {
	r := Result{Frames: make([]Frame, len(f.Addresses))}
	if a.Problem != "" {
		r.Err = errors.New(Printable(a.Problem, MaxName))
	}
	shownPath, buildID := f.Path, ""
	if f.PerfMap {
		shownPath = ""
	}
	if len(a.BuildID) > 0 && len(a.BuildID) <= maxBuildID {
		buildID = fmt.Sprintf(" (build id %x)", a.BuildID)
	}
	for i, address := range f.Addresses {
		if i < len(a.Names) && strings.TrimSpace(a.Names[i]) != "" {
			r.Frames[i] = Frame{Name: Printable(a.Names[i], MaxName), Resolved: true}
		} else {
			r.Frames[i].Name = Unresolved(shownPath, address).Name + buildID
		}
	}
	return r
}

// Unresolved is the frame at an offset into the file at a path, or with no path at an address, if nothing names it.
func Unresolved(filePath string, address uint64) Frame {
	if filePath == "" {
		return Frame{Name: fmt.Sprintf("%#x", address)}
	}
	return Frame{Name: fmt.Sprintf("%s+%#x", Printable(path.Base(filePath), MaxName/2), address)}
}

// Printable replaces what a terminal would act on with U+FFFD, and cuts the text to limit bytes.
func Printable(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return utf8.RuneError
	}, text[:min(len(text), limit+utf8.UTFMax)])
	if len(text) <= limit {
		return text
	}
	const ellipsis = "…"
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
