package job

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestLostReportFailsOnlyAJobThatPassed(t *testing.T) {
	for status, want := range map[int]int{0: StatusFailed, 3: 3} {
		full, err := openReport("/dev/full")
		if err != nil {
			t.Fatal(err)
		}
		var said []string
		j := Job{Say: func(line string) { said = append(said, line) }}
		report := &Report{Job: "a", ExitStatus: status, PeakSampled: true, CPUSeconds: 1, WallSeconds: 2}
		report.Memory.PeakBytes = mib(3)
		got, err := j.tell(report, full)
		if got != want || err == nil || strings.Join(said, "\n") != "job a: peak memory at least 3 MiB, CPU time 1.00 s in 2.00 s" {
			t.Errorf("status %d gives %d, %v, %q", status, got, err, said)
		}
	}
}

func modeAfterOpening(t *testing.T, path string) os.FileMode {
	t.Helper()
	file, err := openReport(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		t.Fatal(err)
	}
	return info.Mode().Perm()
}

func TestAReportIsPrivateUnlessItIsAStream(t *testing.T) {
	path := t.TempDir() + "/report.json"
	if mode := modeAfterOpening(t, path); mode != 0o600 {
		t.Errorf("a new report has mode %o", mode)
	}
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	log, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	stdout := os.Stdout
	os.Stdout = log
	mode := modeAfterOpening(t, fmt.Sprint("/dev/fd/", log.Fd()))
	os.Stdout = stdout
	if mode != 0o644 {
		t.Errorf("the file behind stdout has mode %o", mode)
	}
	if mode := modeAfterOpening(t, path); mode != 0o600 {
		t.Errorf("a report over an older one has mode %o", mode)
	}
	if mode := modeAfterOpening(t, os.DevNull); mode != 0o666 {
		t.Errorf("a device has mode %o", mode)
	}
}
