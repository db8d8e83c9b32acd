package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/oomwhy/internal/job"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source"
)

func newExecCommand() *cobra.Command {
	var j job.Job
	var launchFD int
	var daemon clientFlags
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run a command in a cgroup of its own, and say why if it is OOM-killed",
		Long: "Run a command in a cgroup of its own, within the limits that bind the caller. No daemon is needed.\n" +
			"After an OOM kill it ends the whole job, says why and exits 137. Otherwise it prints the peak\n" +
			"memory and the CPU time, and exits as the command did. If exec itself fails it exits 125.",
		Example: "  oomwhy exec --memory-limit 2G --cpus 1.5 --report job.json -- make test",
	}
	resources := addResourceFlags(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&j.Name, "name", "", "the job's name, for resize and in events (default: exec's pid)")
	flags.StringVar(&j.Parent, "parent", "", "the `cgroup` to make the job's below (default: the caller's, or a systemd scope)")
	flags.StringVar(&j.ReportPath, "report", "", "write the outcome to this `file` as JSON")
	flags.StringVar(&daemon.socket, "socket", defaultSocket, "the socket of a daemon, which says if a failed job ran out of memory with no kill")
	flags.IntVar(&launchFD, job.LaunchFlag, 0, "")
	flags.Lookup(job.LaunchFlag).Hidden = true

	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return exitAs(cmd, job.StatusFailed, cli.ExplainFlagError(cmd, err))
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return exitAs(cmd, job.StatusFailed, errors.New("exec needs a command, as in: oomwhy exec --memory-limit 1G -- make"))
		}
		if flags.Changed(job.LaunchFlag) {
			return exitError(job.Launch(cmd.Context(), launchFD, args))
		}
		j.Command, j.Resources, j.Say = args, resources(), func(line string) { cli.Say(cmd.ErrOrStderr(), line) }
		j.OOMErrorOf = func(cgroup string, since time.Time) *event.Event {
			return daemon.finder(io.Discard).OOMErrorOf(context.WithoutCancel(cmd.Context()), cgroup, since)
		}
		status, err := j.Run()
		return exitAs(cmd, status, err)
	}
	return cmd
}

// exitAs keeps exec's own failures apart from the command's status 1.
func exitAs(cmd *cobra.Command, status int, err error) error {
	if err != nil {
		cli.Say(cmd.ErrOrStderr(), source.OneLine(err))
	}
	return exitError(status)
}

// addResourceFlags returns a function that gives those of the flags that were set.
func addResourceFlags(cmd *cobra.Command) func() job.Resources {
	var request, limit uint64
	var cpus float64
	flags := cmd.Flags()
	flags.Var((*cli.Size)(&request), "memory-request", "memory that the job is promised, such as 512M")
	flags.Var((*cli.Size)(&limit), "memory-limit", "memory at which the job is killed, such as 2G; it gets no swap")
	flags.Var((*cli.CPUs)(&cpus), "cpus", "CPUs' worth of time, as both weight and quota, such as 0.5 or 500m")
	cpuset := flags.String("cpuset", "", "the `list` of CPUs to run on, such as 0-3,8; or auto, for those that other jobs use least")
	return func() job.Resources {
		resources := job.Resources{Cpuset: *cpuset}
		if flags.Changed("memory-request") {
			resources.Request = &request
		}
		if flags.Changed("memory-limit") {
			resources.Limit = &limit
		}
		if flags.Changed("cpus") {
			resources.CPUs = &cpus
		}
		return resources
	}
}
