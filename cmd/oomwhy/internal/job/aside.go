package job

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// asideName is the cgroup that exec waits in when it has had to leave its own.
const asideName = "oomwhy-supervisor"

// holdsOnlySelf says whether a v2 cgroup can be emptied without moving anyone else.
func (d dir) holdsOnlySelf() bool {
	return slices.Equal(d.pids(), []int{os.Getpid()}) && len(d.children()) == 0
}

// delegated reads the mark that systemd puts on the cgroup of a Delegate=yes unit.
func (d dir) delegated() bool {
	return slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(attribute string) bool {
		_, err := unix.Getxattr(d.String(), attribute, nil)
		return err == nil
	})
}

// stepAside moves this process one level down, since a v2 cgroup that holds a
// process cannot have limits below it.
func (g *group) stepAside(home dir) error {
	aside := home.child(asideName)
	lock, err := aside.claim()
	if err != nil {
		return err
	}
	g.onClose(func() error {
		defer lock.Close()
		if len(home.children()) > 1 {
			// Others need the controllers now. A later exec clears this away.
			return nil
		}
		return errors.Join(aside.reopenParent(), home.write("cgroup.procs", os.Getpid()), aside.removeAll())
	})
	return aside.write("cgroup.procs", os.Getpid())
}

// reopenParent takes back the controllers that were enabled after stepping
// aside, so that the parent can hold processes again.
func (d dir) reopenParent() error {
	home := d.parent()
	enabled := strings.Fields(home.text("cgroup.subtree_control"))
	if len(enabled) == 0 || len(home.children()) > 1 {
		return nil
	}
	return home.write("cgroup.subtree_control", "-"+strings.Join(enabled, " -"))
}
