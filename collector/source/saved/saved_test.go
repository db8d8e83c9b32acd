package saved

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// captured returns a guest's raw kernel log from the start of one scene to the end of another.
func captured(t testing.TB, machine, first, last string) string {
	t.Helper()
	text, err := os.ReadFile("../notify/testdata/" + machine + ".kmsg")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(text), ";begin "+first+"\n")
	rest, _, _ = strings.Cut(rest, ";end "+last)
	return rest[:strings.LastIndexByte(rest, '\n')+1]
}

// form writes a message of the kernel's as some tool does.
type form func(text string, uptime time.Duration) string

func rewrite(raw string, write form) string {
	var out strings.Builder
	for line := range strings.Lines(raw) {
		if record, fromKernel, ok := proc.ParseKernelLine(line); ok && fromKernel {
			out.WriteString(write(record.Text, record.Stamp) + "\n")
		}
	}
	return out.String()
}

// The captured kills come in the first seconds, so they lie on both sides of midnight.
var booted = time.Date(2026, 3, 4, 23, 59, 55, 0, time.UTC)

// prefixed puts a prefix before each line of a message. In it, {uptime} is dmesg's stamp, and the rest is a layout of a date.
func prefixed(layout string) form {
	return func(text string, uptime time.Duration) string {
		prefix := strings.ReplaceAll(booted.Add(uptime).Format(layout), "{uptime}", fmt.Sprintf("%12.6f", uptime.Seconds()))
		return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix)
	}
}

// breaking is prefixed, with something else in place of the line breaks within a message.
func breaking(layout, lineBreak string) form {
	return func(text string, uptime time.Duration) string {
		return prefixed(layout)("", uptime) + strings.ReplaceAll(text, "\n", lineBreak)
	}
}

var (
	dmesg  = breaking("[{uptime}] ", "\n               ")
	syslog = breaking("Jan _2 15:04:05 web kernel: ", "#012")
)

func read(t testing.TB, text string) (events []*event.Event, summary Summary) {
	t.Helper()
	summary, err := Read([]string{Stdin}, strings.NewReader(text), func(e *event.Event) error {
		events = append(events, e)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return events, summary
}

func gist(events []*event.Event) (lines []string) {
	for _, e := range events {
		line := fmt.Sprintf("%s/%d %s %s", e.Node, e.Seq, e.Kind, e.Limitation.Scope)
		for _, victim := range e.Victims {
			line += " " + victim.Comm
		}
		lines = append(lines, line)
	}
	return lines
}

func expectGist(t *testing.T, events []*event.Event, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, gist(events)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestEveryFormOfALogGivesTheSameEvents(t *testing.T) {
	forms := map[string]form{
		"dmesg": dmesg, "syslog": syslog, "no prefix": prefixed(""),
		"dmesg -T":             breaking("[Mon Jan _2 15:04:05 2006] ", "\n   "),
		"dmesg -T in Japanese": prefixed("[水  1月 _2 15:04:05 2006] "),
		"dmesg -T in French":   prefixed("[mer. févr. _2 15:04:05 2006] "),
		"dmesg -x":             prefixed("kern  :warn  : [{uptime}] "),
		"dmesg -r":             prefixed("<6>[{uptime}] "),
		"dmesg -H":             prefixed("[  +0.7777] "),
		"dmesg in ISO":         prefixed("2006-01-02T15:04:05,000000-07:00 "),
		"dmesg in colour":      prefixed("\x1b[m\x1b[99m[{uptime}] \x1b[m"),
		"caller ids":           prefixed("[{uptime}][ T789] "),
		"journalctl":           breaking("Jan 02 15:04:05 web kernel: ", "\n         "),
		"journalctl in ISO":    prefixed("2006-01-02T15:04:05-0700 web kernel: "),
		"journalctl in full":   prefixed("Mon 2006-01-02 15:04:05 MST web kernel: "),
		"journalctl monotonic": prefixed("[{uptime}] web kernel: "),
		"kern.log":             prefixed("Jan _2 15:04:05 web kernel: [{uptime}] "),
		"BusyBox":              prefixed("Jan _2 15:04:05 web kern.warn kernel: [{uptime}] "),
		"RFC 5424":             prefixed("2006-01-02T15:04:05Z web kernel - - - "),
		"grep in files":        prefixed("/var/log/syslog:Jan _2 15:04:05 web kernel: "),
		"grep in dmesg":        prefixed("789:[{uptime}] "),
		"a mail":               prefixed("> > [{uptime}] "),
		"a page":               breaking("&gt;&nbsp;\t[{uptime}]\u00a0", "<br>\n"),
		"other programs": func(text string, uptime time.Duration) string {
			return syslog(text, uptime) + "\nMar  4 11:00:00 web cron[7]: kernel: Out of memory: Killed process 1 (x) total-vm:4kB\n2020-01-01T11:00:00Z hello"
		},
		"journalctl in JSON": func(text string, uptime time.Duration) string {
			line, _ := json.Marshal(map[string]string{"MESSAGE": text, "_TRANSPORT": "kernel", "_SOURCE_MONOTONIC_TIMESTAMP": fmt.Sprint(uptime.Microseconds())})
			return string(line)
		},
	}
	for machine, last := range map[string]string{"5.10-v1": "sysrq", "6.1-v2": "groups", "newest-v2": "groups"} {
		raw := captured(t, machine, "own", last)
		want, _ := read(t, raw)
		expectGist(t, slices.Delete(slices.Clone(want[:5]), 1, 2), "/1 oom_kill own hog", "/3 oom_kill node dd", "/4 oom_kill numa dd", "/5 oom_kill manual sleep")
		if last == "groups" {
			expectGist(t, want[5:], "/6 oom_kill own hog sleep sleep", "/7 oom_kill own hog sleep sleep", "/8 oom_kill own hog sleep sleep")
		}
		plain := rewrite(raw, dmesg)
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
		texts := map[string]string{
			"CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "CR": strings.ReplaceAll(plain, "\n", "\r"), "BOM": "\ufeff" + plain, "UTF-16": utf16,
			"gzip": gzipped(plain), "no last newline": strings.TrimSpace(plain), "blank lines": strings.ReplaceAll(plain, "\n", " \n\n"),
			"read twice": plain + plain,
		}
		for name, write := range forms {
			texts[name] = rewrite(raw, write)
		}
		for name, text := range texts {
			got, summary := read(t, text)
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(event.Event{}, "Time", "LogStamp", "Node")); diff != "" || summary.Notices() != nil {
				t.Errorf("%s of %s: %q (-want +got):\n%s", name, machine, summary.Notices(), diff)
			}
		}
	}
}

const killed = "Out of memory: Killed process 7 (hog) total-vm:8kB, anon-rss:4kB, file-rss:0kB, shmem-rss:0kB"

func TestATimeIsGivenOnlyWithItsYearAndZone(t *testing.T) {
	known := time.Date(2026, 3, 4, 9, 0, 0, 0, time.UTC)
	for prefix, want := range map[string]event.Event{
		"":                                   {},
		"[   12.500000] ":                    {LogStamp: &event.LogStamp{UptimeSeconds: new(12.5)}},
		"[Mi Mär  4 10:00:00 2026] ":         {LogStamp: &event.LogStamp{Text: "Mi Mär  4 10:00:00 2026"}},
		"Mar  4 10:00:00 web kernel: [1.0] ": {Node: "web", LogStamp: &event.LogStamp{Text: "Mar  4 10:00:00", UptimeSeconds: new(1.0)}},
		"Wed 2026-03-04 10:00:00 CST web kernel: ":  {Node: "web", LogStamp: &event.LogStamp{Text: "Wed 2026-03-04 10:00:00 CST"}},
		"2026-03-04T10:00:00+0100 kernel: ":         {Time: known, LogStamp: &event.LogStamp{Text: "2026-03-04T10:00:00+0100"}},
		"<3>1 2026-03-04T09:00:00Z a kernel - - - ": {Time: known, Node: "a", LogStamp: &event.LogStamp{Text: "2026-03-04T09:00:00Z"}},
		"1772614800.000000 web kernel: ":            {Time: known, Node: "web", LogStamp: &event.LogStamp{Text: "1772614800.000000"}},
	} {
		events, _ := read(t, prefix+killed)
		if len(events) != 1 {
			t.Fatalf("%q gave %d events", prefix, len(events))
		}
		if diff := cmp.Diff(want, event.Event{Time: events[0].Time, Node: events[0].Node, LogStamp: events[0].LogStamp}); diff != "" {
			t.Errorf("%q (-want +got):\n%s", prefix, diff)
		}
	}
}

func TestAKillDoesNotBorrowAnEarlierOnesTime(t *testing.T) {
	events, _ := read(t, "2026-03-04T10:00:00Z kernel: "+killed+"\n"+strings.Replace(killed, "7", "8", 1))
	if len(events) != 2 || !events[1].Time.IsZero() || events[1].LogStamp != nil {
		t.Errorf("got %s", marshal(events))
	}
}

func TestEveryClueFitsInTheSieve(t *testing.T) {
	if !clues.finds([]byte("a "+eventMark)) || clues.finds([]byte("a schem, Kil l, oo m")) {
		t.Error("the last word is lost, or a near miss is found")
	}
}

func TestLinesThatAProcessWroteAreNoKills(t *testing.T) {
	for _, prefix := range []string{
		"12,5,100,-;", "<12>[1.0] ", "user  :warn  : [1.0] ", "Mar  4 10:00:00 web root: ", "Mar  4 10:00:00 web app[7]: kernel: ",
		"[1.0] Memory cgroup stats for /a kernel: ", "2026-03-04T10:00:00Z web app: ",
	} {
		if events, _ := read(t, prefix+killed); len(events) != 0 {
			t.Errorf("%q gave a kill", prefix)
		}
	}
}

func TestHostsOfOneSyslogAreReadApart(t *testing.T) {
	a := strings.SplitAfter(rewrite(captured(t, "6.1-v2", "host", "host"), syslog), "\n")
	b := strings.SplitAfter(strings.ReplaceAll(rewrite(captured(t, "6.1-v2", "own", "own"), syslog), " web ", " db "), "\n")
	var mixed string
	for i, line := range a {
		mixed += line + strings.Join(b[min(i, len(b)):min(i+1, len(b))], "")
	}
	events, _ := read(t, mixed)
	expectGist(t, events, "db/1 oom_kill own hog", "web/2 oom_kill node dd")
}

func TestAReportWithoutItsEnd(t *testing.T) {
	whole := rewrite(captured(t, "6.1-v2", "host", "host"), dmesg)
	upTo := func(text string) string {
		return whole[:strings.LastIndexByte(whole[:strings.Index(whole, text)], '\n')+1]
	}
	for _, c := range []struct{ text, gist, message string }{
		{upTo("Killed process"), "/1 oom_kill node dd", "node"},
		{upTo("oom-kill:"), "/1 oom_kill node", "ends before it names a victim"},
		{upTo("oom-kill:") + "Kernel panic - not syncing: Out of memory: compulsory panic_on_oom is enabled", "/1 oom_panic node", "vm.panic_on_oom"},
	} {
		events, _ := read(t, c.text)
		expectGist(t, events, c.gist)
		if !strings.Contains(events[0].Limitation.Message, c.message) {
			t.Errorf("%s says %q", c.gist, events[0].Limitation.Message)
		}
	}
}

func TestOneProcessOfAContainerDoesNotShowThatItsPodIsShared(t *testing.T) {
	const pod = "/kubepods/burstable/pod11111111-2222-3333-4444-555555555555"
	for domain, want := range map[string]string{pod: "unknown", "/kubepods/burstable": "parent", "/kubepods": "node"} {
		events, _ := read(t, fmt.Sprintf("memory: usage 64000kB, limit 64000kB, failcnt 1\n"+
			"oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg=%s,task_memcg=%s/%064d,task=app,pid=7,uid=0\n"+
			"Memory cgroup out of memory: Killed process 7 (app) total-vm:30000kB, anon-rss:20000kB, file-rss:0kB", domain, pod, 1))
		expectGist(t, events, "/1 oom_kill "+want+" app")
	}
}

func TestWhatIsSkippedIsCounted(t *testing.T) {
	long := strings.Repeat("x", 3*event.LongestLine) + killed + "\n"
	events, summary := read(t, long+killed+"\n"+strings.TrimSpace(long))
	if len(events) != 1 || !slices.Equal(summary.Notices(), []string{"skipped 2 lines longer than 1 MiB"}) {
		t.Errorf("got %d events and %q", len(events), summary.Notices())
	}
	packed := gzipped(killed + "\n")
	events, summary = read(t, packed[:len(packed)-4])
	if len(events) != 1 || summary.Cut == nil {
		t.Errorf("a cut gzip file gave %d events and %q", len(events), summary.Notices())
	}
}

func TestSourcesThatCannotBeRead(t *testing.T) {
	dir := t.TempDir()
	for source, want := range map[string]string{"": "name a file", dir: "is a directory", filepath.Join(dir, "none"): "there is no file", Stdin: "xzcat"} {
		if _, err := Read([]string{source}, strings.NewReader("\xfd7zXZ\x00\x00\x04"), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestReadStopsAtYieldsError(t *testing.T) {
	calls, enough := 0, errors.New("enough")
	_, err := Read([]string{Stdin}, strings.NewReader(strings.Repeat(killed+"\n", 3*queueLength)), func(*event.Event) error {
		calls++
		return enough
	})
	if !errors.Is(err, enough) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

// FuzzRead shows that any text gives events that can be printed, and no more of them than it has room for.
func FuzzRead(f *testing.F) {
	for _, scene := range []string{"parent", "numa", "group"} {
		raw := captured(f, "6.1-v2", scene, scene)
		f.Add(raw)
		f.Add(rewrite(raw, syslog))
	}
	f.Add("[1.0] Task in /a/b killed as a result of limit of /a\nMemory cgroup stats for /a/b: cache:0KB rss:4KB\n" +
		"Memory cgroup out of memory: Kill process 7 (a) score 1 or sacrifice child\nKilled process 7, UID 1, (a) total-vm:8kB")
	f.Add(`2026-03-04T09:00:00Z stdout F {"log":"{\"schema\":1,\"stream_id\":\"a\",\"seq\":1,\"kind\":\"gap\"}"}`)
	f.Fuzz(func(t *testing.T, text string) {
		summary, _ := Read([]string{Stdin}, strings.NewReader(text), func(e *event.Event) error {
			if _, err := json.Marshal(e); err != nil || e.Kind == "" {
				t.Errorf("%v in %+v", err, e)
			}
			return nil
		})
		if summary.Events > len(text) {
			t.Errorf("%d events from %d bytes", summary.Events, len(text))
		}
	})
}
