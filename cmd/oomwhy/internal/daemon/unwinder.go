package daemon

import (
	"errors"
	"fmt"
	"os"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/unwind"
)

// whyNoUnwinder is what to say while no socket is there, with the remedy for the way that the daemon was installed.
func whyNoUnwinder(socket string) error {
	switch {
	case socket == "":
		return errors.New("it is turned off by an empty --profile.unwinder")
	case os.Getenv("KUBERNETES_SERVICE_HOST") != "":
		return errors.New("it is not in this pod; set the Helm value profile.unwinder=true")
	case socket == unwind.Socket:
		return errors.New("it is not listening; install oomwhy-unwinder, and start oomwhy-unwinder.socket")
	}
	return fmt.Errorf("it is not listening; run oomwhy-unwinder --listen %s", socket)
}

// checkUnwinder does not start it, since that takes seconds and much memory. To do without one is a choice, and no failure.
func (r *Checkup) checkUnwinder(status *event.Status) {
	const lack = "profiles lack scripts' functions and some callers: "
	u := event.UnwinderStatus{State: event.UnwinderIdle}
	if status != nil && status.Profiles != nil && status.Profiles.Unwinder != nil {
		u = *status.Profiles.Unwinder
	} else if !unwind.IsAt(unwind.Socket) {
		u = event.UnwinderStatus{State: event.UnwinderAbsent, Cause: whyNoUnwinder(unwind.Socket).Error()}
	}
	switch {
	case u.State == event.UnwinderAbsent:
		r.add("unwinder", "none, so "+lack+u.Cause, nil)
	case u.Cause != "":
		r.add("unwinder", "", errors.New(lack+u.Cause))
	case u.State == event.UnwinderIdle:
		r.add("unwinder", "starts when it is needed", nil)
	default:
		r.add("unwinder", string(u.State), nil)
	}
}
