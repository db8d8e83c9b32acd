package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/oomwhy/oomwhy/cmd/internal/cli"
	"github.com/oomwhy/oomwhy/cmd/internal/explain"
	"github.com/oomwhy/oomwhy/cmd/internal/pick"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/workload"
	"github.com/oomwhy/oomwhy/exporter/render"
)

type profileOptions struct {
	clientFlags
	seconds, output string
	json            bool
}

func newProfileCommand() *cobra.Command {
	var o profileOptions
	cmd := &cobra.Command{
		Use:   "profile NAME",
		Short: "Show which code in a live workload is taking new memory",
		Long: "Sample the live workload NAME, and show which of its code first touched new\n" +
			"memory that was not given back. That need not be the code that keeps it. Only\n" +
			"root may ask.",
		Example: "  oomwhy profile shop/api-0\n  oomwhy profile build.service --seconds 30 --output build.pprof",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("profile takes the name of one live workload; oomwhy status lists them")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	o.register(cmd)
	cmd.Flags().StringVar(&o.seconds, "seconds", "10", "sample for this `time`: a number of seconds, or a duration such as 2m")
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "also write the profile to this `file` for go tool pprof; - is stdout alone")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the profile as JSON")
	return cmd
}

func (o *profileOptions) run(cmd *cobra.Command, name string) error {
	out := cmd.OutOrStdout()
	duration, err := samplingTime(o.seconds)
	if err != nil {
		return err
	}
	// Before the wait, so that a mistake does not cost a profile.
	if err := o.checkOutput(out); err != nil {
		return err
	}
	status, err := o.client().Status(cmd.Context())
	if err != nil {
		return err
	}
	target, err := liveWorkload(status, name)
	if err != nil {
		return err
	}
	if err := o.startUnwinder(cmd, status, target.Cgroup); err != nil {
		return err
	}
	progress(cmd, fmt.Sprintf("sampling %s for %g s", target.DisplayName(), duration.Seconds()))
	e, err := o.client().Profile(cmd.Context(), target.Cgroup, duration)
	switch {
	case err != nil:
		return err
	case e.Profile == nil:
		return errors.New("the daemon answered without a profile")
	case o.output == "-":
		return explain.WritePprof(out, e)
	case o.json:
		err = cli.PrintJSON(out, e)
	default:
		_, err = fmt.Fprintln(out, strings.Join(explain.Lines(e, render.StyleOf(out)), "\n"))
	}
	if o.output == "" {
		return err
	}
	var file bytes.Buffer
	return errors.Join(err, explain.WritePprof(&file, e), os.WriteFile(o.output, file.Bytes(), 0o666))
}

func progress(cmd *cobra.Command, text string) {
	if render.Terminal(cmd.ErrOrStderr()) != nil {
		cli.Say(cmd.ErrOrStderr(), text)
	}
}

// startUnwinder has the daemon start it, by a profile of a moment. A request waits for it only briefly, and a slow node takes longer.
func (o *profileOptions) startUnwinder(cmd *cobra.Command, status *event.Status, cgroup string) error {
	state := func() event.UnwinderState {
		if status.Profiles == nil || status.Profiles.Unwinder == nil {
			return event.UnwinderAbsent
		}
		return status.Profiles.Unwinder.State
	}
	if state() != event.UnwinderIdle && state() != event.UnwinderStarting {
		return nil
	}
	progress(cmd, "waiting for the unwinder to start")
	// The daemon gives up on an unwinder that does not start, which ends this.
	for {
		_, err := o.client().Profile(cmd.Context(), cgroup, time.Millisecond)
		if err == nil {
			status, err = o.client().Status(cmd.Context())
		}
		if err != nil || state() != event.UnwinderStarting {
			return err
		}
	}
}

func samplingTime(text string) (time.Duration, error) {
	withUnit := text
	if strings.Trim(text, "0123456789. ") == "" {
		withUnit += "s"
	}
	duration, err := cli.ParseDuration(withUnit)
	if err != nil || duration <= 0 || duration > event.MaxProfileTime {
		return 0, fmt.Errorf("--seconds cannot be %q: use a number above 0 and up to %.0f, or a duration such as 2m", text, event.MaxProfileTime.Seconds())
	}
	return duration, nil
}

// checkOutput refuses an output that cannot be written, and leaves any file as it is.
func (o *profileOptions) checkOutput(stdout io.Writer) error {
	switch {
	case o.output == "":
		return nil
	case o.output == "-" && o.json:
		return errors.New("give --json or --output -, not both")
	case o.output == "-" && render.Terminal(stdout) != nil:
		return errors.New("--output - is not text: name a file, or send stdout to one")
	case o.output == "-":
		return nil
	}
	file, err := os.OpenFile(o.output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		return errors.Join(file.Close(), os.Remove(o.output))
	}
	if errors.Is(err, fs.ErrExist) {
		return checkPath("output", o.output, false, "a file")
	}
	return fmt.Errorf("--output cannot be %q: %w", o.output, errors.Unwrap(err))
}

// liveWorkload returns the one live workload of that name. A name that is exactly as oomwhy shows it goes before the other forms.
func liveWorkload(status *event.Status, name string) (*event.Workload, error) {
	const shownChoices = 3
	var fitting, exact []*event.Workload
	var gone bool
	for i := range status.Workloads {
		switch w := &status.Workloads[i].Workload; {
		case !pick.Named(w, name):
		case status.Workloads[i].Gone:
			gone = true
		case w.DisplayName() == name || w.Cgroup == name:
			exact = append(exact, w)
		default:
			fitting = append(fitting, w)
		}
	}
	if len(exact) > 0 {
		fitting = exact
	}
	// A pod's pause container takes no memory, and would make the name of every pod ambiguous.
	if working := slices.DeleteFunc(slices.Clone(fitting), workload.IsSandbox); len(working) > 0 {
		fitting = working
	}
	switch {
	case len(fitting) == 1:
		return fitting[0], nil
	case len(fitting) == 0 && gone:
		return nil, fmt.Errorf("the workload %q has ended; oomwhy explain shows the profile of its kill, if one was taken", name)
	case len(fitting) == 0:
		return nil, fmt.Errorf("no live workload is named %q; oomwhy status lists them", name)
	}
	var choices []string
	for _, w := range fitting[:min(len(fitting), shownChoices)] {
		choice := w.DisplayName()
		if slices.ContainsFunc(fitting, func(other *event.Workload) bool { return other != w && other.DisplayName() == choice }) {
			choice = w.Cgroup
		}
		choices = append(choices, choice)
	}
	return nil, fmt.Errorf("%q fits %d live workloads: name one, such as %s", name, len(fitting), render.Choices(choices))
}
