package job

import (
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
