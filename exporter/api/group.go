package api

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// share opens the socket to a group.
func share(path, group string) error {
	gid, err := groupID(group, user.LookupGroup)
	if err != nil {
		return err
	}
	if err := checkPassable(filepath.Dir(path), gid); err != nil {
		return err
	}
	if err := os.Lchown(path, -1, gid); err != nil {
		return fmt.Errorf("give it to group %s, which takes membership or CAP_CHOWN: %w", group, err)
	}
	return os.Chmod(path, 0o660)
}

func groupID(group string, lookup func(string) (*user.Group, error)) (int, error) {
	// To chown, the highest number means "no change".
	if gid, err := strconv.ParseUint(group, 10, 32); err == nil && gid != math.MaxUint32 {
		return int(gid), nil
	}
	found, err := lookup(group)
	if errors.As(err, new(user.UnknownGroupError)) {
		return 0, fmt.Errorf("there is no group %q in /etc/group: add it, or give its number (--socket-group)", group)
	}
	if err != nil {
		return 0, fmt.Errorf("look up group %q: %w; give its number instead (--socket-group)", group, err)
	}
	return strconv.Atoi(found.Gid)
}

// checkPassable refuses a directory that would keep the group out. Opening it
// up is left to the operator, since it may hold other things.
func checkPassable(dir string, gid int) error {
	var stat syscall.Stat_t
	if err := syscall.Stat(dir, &stat); err != nil {
		return &os.PathError{Op: "stat", Path: dir, Err: err}
	}
	class, bit := "o", uint32(syscall.S_IXOTH)
	if int(stat.Gid) == gid {
		class, bit = "g", syscall.S_IXGRP
	}
	if stat.Mode&bit == 0 {
		return fmt.Errorf("group %d cannot enter the directory: run chmod %s+x %s, or choose another socket (--socket)", gid, class, dir)
	}
	return nil
}
