package testenv

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Job is what every kind of guest is given.
type Job struct {
	// Cmdline is more kernel arguments.
	Cmdline   string
	MemoryMiB int
	Limit     time.Duration
	// SingleThread is slower, and safe for a job in which hooks come and go under load.
	SingleThread bool
	// Programs are static programs, by the name they get on the guest's PATH.
	Programs map[string]string
	Command  []string
}

// ParseFlags fills in the job from the command line, after any flags that the caller has defined.
func (j *Job) ParseFlags(memoryMiB int) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	flag.StringVar(&j.Cmdline, "append", "", "more kernel arguments")
	flag.IntVar(&j.MemoryMiB, "memory", memoryMiB, "RAM in MiB")
	flag.DurationVar(&j.Limit, "limit", 10*time.Minute, "time limit")
	flag.BoolVar(&j.SingleThread, "single-thread", false, "emulate both CPUs in one thread: slower, but safe where hooks come and go under load")
	oomwhy := flag.String("oomwhy", filepath.Join(filepath.Dir(self), "oomwhy"), "the binary under test")
	script := flag.String("sh", "", "a shell script to run instead of a program")
	flag.Parse()

	j.Programs = map[string]string{"oomwhy": *oomwhy}
	switch {
	case *script != "":
		j.Command = []string{"sh", "-c", *script}
	case flag.NArg() == 0:
		return errors.New("name a static program to run, or give -sh")
	default:
		name := filepath.Base(flag.Arg(0))
		j.Programs[name] = flag.Arg(0)
		// go test's log of opened files is at a path that only the host has.
		args := slices.DeleteFunc(flag.Args()[1:], func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile") })
		j.Command = append([]string{name}, args...)
	}
	return nil
}

// FileFlag defines -file, and returns the map that it fills: the host's paths by their names in the guest.
func FileFlag() map[string]string {
	files := map[string]string{}
	flag.Func("file", "`NAME=PATH` brings a file or directory in as /payload/NAME; bin/ is on the PATH (repeatable)", func(value string) error {
		name, path, ok := strings.Cut(value, "=")
		if !ok || !filepath.IsLocal(name) {
			return errors.New("want NAME=PATH, with a relative NAME")
		}
		files[name] = path
		return nil
	})
	return files
}

// Exit ends a launcher with the guest's status, or with 125 if there is none.
func Exit(status int, err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		status = 125
	}
	os.Exit(status)
}
