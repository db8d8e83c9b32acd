package scene

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// Storm is a command that reads container ids. For each it has a container die
// of its own limit, and removes it at once. It needs cgroup v2, and /docker with
// the memory controller enabled for its children.
func Storm() *exec.Cmd { return exec.Command(os.Args[0], "storm") }

func storm() error {
	// The victims inherit it.
	err := os.WriteFile("/proc/self/oom_score_adj", []byte("0"), 0)
	for ids := bufio.NewScanner(os.Stdin); err == nil && ids.Scan(); {
		err = killIn("/sys/fs/cgroup/docker/" + ids.Text())
	}
	return err
}

func killIn(dir string) error {
	if err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(dir+"/memory.max", []byte("1M"), 0)); err != nil {
		return err
	}
	cgroup, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer cgroup.Close()
	hog := exec.Command("/bin/busybox", "dd", "if=/dev/zero", "of=/dev/null", "bs=16M", "count=1")
	hog.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
	if err := hog.Run(); hog.ProcessState == nil || hog.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		return errors.Join(fmt.Errorf("the hog in %s was not killed", dir), err)
	}
	for err = syscall.EBUSY; errors.Is(err, syscall.EBUSY); {
		err = syscall.Rmdir(dir)
	}
	return err
}
