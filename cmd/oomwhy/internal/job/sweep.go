package job

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// sweep clears away the cgroups of every exec that was killed.
func (h *host) sweep(say func(string)) {
	for _, top := range h.tops.distinct() {
		for _, d := range top.subtree() {
			if !strings.HasPrefix(d.name(), namePrefix) && d.name() != asideName {
				continue
			}
			if err := d.clearIfLeft(); err != nil {
				say("warning: cannot clear away what an earlier exec left: " + err.Error())
			}
		}
	}
}

// clearIfLeft does nothing to a cgroup that is not ours, is live, has a live job
// or this process inside it, or is not this user's to remove.
func (d dir) clearIfLeft() error {
	if !d.ours() || unix.Access(d.parent().String(), unix.W_OK) != nil {
		return nil
	}
	if lock, err := d.lock(unix.LOCK_EX); err == nil {
		defer lock.Close()
		if !slices.ContainsFunc(d.subtree()[1:], dir.live) && !slices.Contains(d.allPIDs(), os.Getpid()) {
			return d.clear()
		}
	}
	return nil
}

func (d dir) clear() error {
	if d.name() == asideName {
		if err := d.reopenParent(); err != nil {
			return err
		}
	}
	return d.destroy(briefly)
}

// destroy kills what is in a locked cgroup, and removes it.
func (d dir) destroy(limit time.Duration) (err error) {
	held, err := os.Stat(d.String())
	if os.IsNotExist(err) {
		return nil
	}
	patiently(limit, func() bool {
		// systemd removes a scope whatever locks it, and may make another of that name.
		if now, gone := os.Stat(d.String()); gone != nil || !os.SameFile(held, now) {
			err = nil
			return true
		}
		d.kill()
		if strings.HasSuffix(d.name(), scopeSuffix) {
			err = fmt.Errorf("systemd has not removed %s", d)
		} else {
			err = d.removeAll()
		}
		return err == nil
	})
	return err
}

// kill sends SIGKILL to everything in and below d. Without cgroup.kill (v2 from
// Linux 5.14) a process that forks meanwhile is left for the next call.
func (d dir) kill() {
	if d.write("cgroup.kill", 1) == nil {
		return
	}
	// A pidfd taken between two listings is a member's, even if a pid was reused.
	found := map[int]*os.Process{}
	for _, pid := range d.allPIDs() {
		if process, err := os.FindProcess(pid); err == nil {
			found[pid] = process
			defer func() { _ = process.Release() }()
		}
	}
	for _, pid := range d.allPIDs() {
		if process := found[pid]; process != nil {
			_ = process.Kill()
		}
	}
}
