package saved

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

// BenchmarkSyslog reads 1 GiB of syslog. Each MiB has one kill of a full node with its
// report, and a fifth of the other lines are the kernel's too.
func BenchmarkSyslog(b *testing.B) {
	const blocks, blockSize = 1024, 1 << 20
	var filler strings.Builder
	for i := 0; filler.Len() < blockSize; i++ {
		fmt.Fprintf(&filler, `Mar  4 10:00:00 web sshd[%d]: Accepted publickey for deploy from 192.0.2.7 port 50022 ssh2
Mar  4 10:00:00 web systemd[1]: Started session-%[1]d.scope - Session %[1]d of User deploy.
Mar  4 10:00:00 web nginx[812]: 192.0.2.9 - - "GET /api/v1/items/%[1]d HTTP/1.1" 200 1534 "-" "Mozilla/5.0 (X11; Linux x86_64)"
Mar  4 10:00:00 web app[990]: {"level":"info","request":%[1]d,"message":"served from the cache"}
Mar  4 10:00:00 web kernel: [  812.%06[1]d] [UFW BLOCK] IN=eth0 OUT= SRC=192.0.2.1 DST=192.0.2.2 LEN=40 TTL=243 PROTO=TCP DPT=23
`, i)
	}
	report := rewrite(captured(b, "6.1-v2", "host", "host"), syslog)
	b.SetBytes(int64(blocks * (filler.Len() + len(report))))
	for b.Loop() {
		var input []io.Reader
		for i := range blocks {
			// Each kill has a victim of its own, or they would be taken for one.
			unique := strings.Replace(report, "Killed process ", fmt.Sprint("Killed process ", i+1), 1)
			input = append(input, strings.NewReader(filler.String()), strings.NewReader(unique))
		}
		summary, err := Read([]string{Stdin}, io.MultiReader(input...), func(*event.Event) error { return nil })
		if err != nil || summary.Events != blocks {
			b.Fatalf("got %d events: %v", summary.Events, err)
		}
	}
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-RSS-MiB")
	b.ReportMetric(float64(b.N*blocks*filler.Len())/1e6/(float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9), "MB/CPU-s")
}
