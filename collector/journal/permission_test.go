package journal

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestNoPermissionSaysWhatToDo(t *testing.T) {
	dir := fixtureCopy(t).Dir
	must(t, os.Chmod(dir, 0))
	t.Cleanup(func() { must(t, os.Chmod(dir, dirMode)) })
	result := make(chan error)
	go func() {
		// Modes do not stop root, so this thread, which ends with the goroutine,
		// opens files as nobody. For any other user the call changes nothing.
		runtime.LockOSThread()
		_ = unix.Setfsuid(65534)
		result <- SearchDir(t.Context(), dir, 0, Sieve{}, new(stream).take)
	}()
	if err := <-result; !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "run as root") {
		t.Errorf("got %v, want a permission error with the fix", err)
	}
}
