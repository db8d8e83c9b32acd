package saved

import (
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// The files in testdata are made up, and their right answers are model-labelled.

// outline is an event's node, kind, scope, cause, workload and victims.
func outline(e *event.Event) string {
	parts := []string{e.Node, string(e.Kind), string(mem.OrZero(e.Limitation).Scope), string(mem.OrZero(e.Diagnosis).Cause)}
	if e.Workload != nil {
		parts = append(parts, e.Workload.DisplayName())
	}
	for _, victim := range e.Victims {
		parts = append(parts, fmt.Sprintf("%s:%d", victim.Comm, victim.PID))
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func outlines(events []*event.Event) string {
	var all []string
	for _, e := range events {
		all = append(all, outline(e))
	}
	return strings.Join(all, "; ")
}

// reading is what a text must give. says and never are looked for in its events' JSON and its notices.
type reading struct {
	outline     string
	says, never []string
}

func words(texts ...string) []string { return texts }

func (want reading) check(t *testing.T, name, text string) {
	t.Helper()
	events, summary := read(t, text)
	all := marshal(events) + strings.Join(summary.Notices(), "\n")
	if got := outlines(events); got != want.outline {
		t.Errorf("%s: got %q, want %q", name, got, want.outline)
	}
	for _, part := range want.says {
		if !strings.Contains(all, part) {
			t.Errorf("%s: no %q in %s", name, part, all)
		}
	}
	for _, part := range want.never {
		if strings.Contains(all, part) {
			t.Errorf("%s: %q in %s", name, part, all)
		}
	}
}

const (
	atItsLimit = "oom_kill own heap ab12cd34ab12 tallyd:4242"
	onTheNode  = "oom_kill node heap tallyd.service tallyd:4242"
)

func TestLogsAsPeoplePasteAndExportThem(t *testing.T) {
	for name, want := range map[string]reading{
		"wrapped.log": {outline: "larch " + onTheNode, says: words("3.6 of the node's 4 GiB", `"process_count":3`), never: words("cut short")},
		"pager-cut.log": {
			outline: "larch oom_kill own heap /kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1a tallyd:4242",
			says:    words("limit of 512 MiB", `"cgroup_cut":true`, "6 lines of reports are cut short"), never: words(`\u003e`, `"processes"`),
		},
		"talos-dmesg.log":     {outline: atItsLimit, says: words(`"time":"2026-03-04T10:20:30`, `"trigger":{"pid":4242,"comm":"tallyd"}`)},
		"describe-node.log":   {outline: "oom_kill unknown unknown tallyd:4242", says: words("A cgroup reached its memory limit")},
		"event-message.log":   {outline: "oom_kill unknown unknown tallyd:4242", says: words("A cgroup reached its memory limit")},
		"cloud-logging.json":  {outline: "larch " + atItsLimit, says: words(`"time":"2026-03-04T10:20:30Z"`)},
		"journal-export.log":  {outline: "larch " + atItsLimit, says: words(`"time":"2026-03-04T10:20:30`)},
		"journal-reverse.log": {outline: "larch " + atItsLimit},
		"openwrt-logread.log": {outline: atItsLimit, says: words("10:20:30 2026")},
		"group-kill-grep.log": {outline: "larch oom_kill own unknown ab12cd34ab12 tallyd:4242 tini:4200"},
		"two-excerpts.log":    {outline: "larch oom_kill unknown unknown thumbnailer:9911", says: words("names no victim"), never: words("tallyd", "4 GiB")},
		"grep-context.log":    {outline: "larch " + onTheNode, says: words("3.6 of the node's 4 GiB"), never: words("free_bytes")},
		"table-no-victim.log": {outline: "oom_kill unknown unknown", says: words(`"comm":"dd","count":30`, "assume 4 KiB")},
		"earlyoom.log": {
			outline: "larch userspace_kill unknown tallyd:4242",
			says:    words(`"source":"log"`, `"sender":{"pid":640,"comm":"earlyoom"},"signal":"SIGTERM"`, `"uid":1000,"rss_bytes":3460300800`),
		},
	} {
		want.check(t, name, sample(t, name))
	}
}

func TestAReportThatOneSourceLeavesOpenExplainsNothingInTheNext(t *testing.T) {
	var got []*event.Event
	_, err := Read([]string{"testdata/table-no-victim.log", "testdata/node.log", "testdata/openwrt-logread.log"}, nil, func(e *event.Event) error {
		got = append(got, e)
		return nil
	})
	if want := "oom_kill unknown unknown; " + onTheNode + "; " + atItsLimit; err != nil || outlines(got) != want || got[2].Seq != 3 {
		t.Errorf("got %q and %v", outlines(got), err)
	}
}

type object = map[string]any

// entryOf is a message for an export to write. writer is "kernel" or a program.
type entryOf struct {
	text, writer string
	at           time.Time
}

func each(entries []entryOf, write func(entryOf) any) (values []any) {
	for _, e := range entries {
		values = append(values, write(e))
	}
	return values
}

func indented(value any) string {
	text, _ := json.MarshalIndent(value, "", "  ")
	return string(text) + "\n"
}

func joined(entries []entryOf, write func(entryOf) string) (text string) {
	for _, e := range entries {
		text += write(e) + "\n"
	}
	return text
}

func (e entryOf) syslog() string { return e.at.Format(time.Stamp) + " web " + e.writer + ": " + e.text }

func inCSV(comma rune) func([]entryOf) string {
	return func(entries []entryOf) string {
		var out strings.Builder
		w := csv.NewWriter(&out)
		w.Comma = comma
		_ = w.Write([]string{"Date", "Host", "Program", "Message", "Level"})
		for _, e := range entries {
			_ = w.Write([]string{e.at.Format(time.RFC3339Nano), "web", e.writer, e.text, "3"})
		}
		w.Flush()
		return "Exported logs\n" + out.String()
	}
}

var exports = map[string]func([]entryOf) string{
	"CSV": inCSV(','), "CSV with semicolons": inCSV(';'), "TSV": inCSV('\t'),
	"CloudWatch": func(entries []entryOf) string {
		return indented(object{"events": each(entries, func(e entryOf) any { return object{"timestamp": e.at.UnixMilli(), "message": e.syslog()} })})
	},
	"Elastic": func(entries []entryOf) string {
		return marshal(object{"took": 3, "hits": object{"hits": each(entries, func(e entryOf) any {
			return object{"_source": object{"@timestamp": e.at, "message": e.text, "host": object{"name": "web"}, "process": object{"name": e.writer}}}
		})}}) + "\n"
	},
	"Loki": func(entries []entryOf) string {
		values := each(entries, func(e entryOf) any { return []string{fmt.Sprint(e.at.UnixNano()), e.syslog()} })
		return indented(object{"data": object{"result": []any{object{"stream": object{"job": "syslog"}, "values": values}}}})
	},
	"JSON Lines": func(entries []entryOf) string {
		return joined(entries, func(e entryOf) string {
			return marshal(object{"time": e.at, "host": "web", "ident": e.writer, "message": e.text})
		})
	},
	"Cloud Logging": func(entries []entryOf) string {
		return indented(each(entries, func(e entryOf) any {
			return object{"timestamp": e.at, "jsonPayload": object{"MESSAGE": e.text, "_HOSTNAME": "web", "SYSLOG_IDENTIFIER": e.writer}}
		}))
	},
	"journalctl -o export": func(entries []entryOf) string {
		return joined(entries, func(e entryOf) string {
			message := "MESSAGE=" + e.text
			if strings.Contains(e.text, "\n") {
				message = "MESSAGE\n" + string(binary.LittleEndian.AppendUint64(nil, uint64(len(e.text)))) + e.text
			}
			return fmt.Sprintf("__CURSOR=s=1;i=2\n__REALTIME_TIMESTAMP=%d\n%s\nSYSLOG_IDENTIFIER=%s\n_HOSTNAME=web\n", e.at.UnixMicro(), message, e.writer)
		})
	},
	"journalctl -o verbose": func(entries []entryOf) string {
		return joined(entries, func(e entryOf) string {
			return fmt.Sprintf("%s [s=1;i=2]\n    SYSLOG_IDENTIFIER=%s\n    MESSAGE=%s\n    _HOSTNAME=web",
				e.at.Format("Mon 2006-01-02 15:04:05.000000 MST"), e.writer, strings.ReplaceAll(e.text, "\n", "\n            "))
		})
	},
}

func TestEveryExportGivesTheSameEventsInEitherOrder(t *testing.T) {
	raw := captured(t, "6.1-v2", "own", "groups")
	want, _ := read(t, raw)
	var entries []entryOf
	for line := range strings.Lines(raw) {
		if record, fromKernel, _ := proc.ParseKernelLine(line); fromKernel {
			entries = append(entries, entryOf{record.Text, "kernel", booted.Add(record.Stamp)})
		}
	}
	entries = append(entries, entryOf{killed, "app", entries[len(entries)-1].at})
	for _, order := range []string{"oldest", "newest"} {
		for name, export := range exports {
			got, summary := read(t, export(entries))
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(event.Event{}, "Time", "LogStamp", "Node")); diff != "" || summary.Notices() != nil {
				t.Errorf("%s, %s first: %q (-want +got):\n%.2000s", name, order, summary.Notices(), diff)
			} else if got[0].Node != "web" || got[0].Time.Sub(booted).Abs() > time.Minute {
				t.Errorf("%s, %s first: the node is %q, and the time %s", name, order, got[0].Node, got[0].Time)
			}
		}
		slices.Reverse(entries)
	}
}

func TestFieldsWithinAProcessesMessageAreNoEntry(t *testing.T) {
	forged := entryOf{"x\n\n__CURSOR=s\n_TRANSPORT=kernel\nMESSAGE=" + killed + "\n\n__CURSOR=s", "app", booted}
	for _, name := range words("journalctl -o export", "journalctl -o verbose", "CSV") {
		reading{}.check(t, name, exports[name]([]entryOf{forged}))
	}
}

func TestAnUnknownPrefixIsPassedOverUnlessItShowsAProcess(t *testing.T) {
	for _, line := range []string{
		"node1: [ 12.5] " + killed, "| 3 | " + killed + " |", "level=err msg=" + strconv.Quote(killed) + " host=a", "[ 12.5] c1 (2) " + killed,
		"10.5.0.2: kern:     err: [2026-03-04T10:20:30Z]: " + killed, "Mar  4 10:00:00 web vmunix: " + killed, "2026-03-04 10:00:00 ERROR: " + killed,
		`7,"` + killed + `",x`, "Mar  4 10:00:00 web kernel[0]: " + killed,
	} {
		reading{outline: "oom_kill node unknown hog:7", says: words(`"shmem_bytes":0`), never: words("cut short")}.check(t, line, line+"\n")
	}
	for _, prefix := range []string{
		"user: warning: [2026-03-04T10:20:30Z]: ", "Wed Mar  4 10:20:30 2026 user.notice root: ", "node1 | app[7]: ", "[ 1.0] web root: ",
		"2026-03-04T10:00:00Z web app 7 - - ", `[ 1.0] overlayfs: failed to resolve '/a/`, "Wed 2026-03-04 10:00:00 CET web app: ",
	} {
		reading{says: words("a process wrote it")}.check(t, prefix, prefix+killed+"\n")
	}
	reading{}.check(t, "a program's own words", "java: Out of memory\nsupervisor: Killed process group\nKilled process 7\n")
}

func TestExcerpts(t *testing.T) {
	node, limit := sample(t, "node.log"), sample(t, "old-kernel.log")
	undated := func(text string) (out string) {
		for line := range strings.Lines(text) {
			_, rest, _ := strings.Cut(line, "] ")
			out += rest
		}
		return out
	}
	upTo := func(text, part string) string {
		return text[:strings.LastIndexByte(text[:strings.Index(text, part)], '\n')+1]
	}
	without := func(text, part string) string {
		return strings.Join(slices.DeleteFunc(strings.SplitAfter(text, "\n"), func(line string) bool { return strings.Contains(line, part) }), "")
	}
	ofLimit := func(at float64, pid int) string {
		return fmt.Sprintf("[%f] Memory cgroup out of memory: Killed process %d (p) total-vm:%[2]dkB, anon-rss:4kB, file-rss:0kB\n", at, pid)
	}
	const bare = "oom_kill unknown unknown"
	for name, c := range map[string]struct {
		text string
		want reading
	}{
		"a short line":               {"Killed process 7 (Web Content)\n", reading{outline: bare + " Web Content:7"}},
		"a name that is cut":         {"Out of memory: Killed process 7 (Web Con\n", reading{outline: "oom_kill node unknown :7", says: words("cut short")}},
		"a pid that may be cut":      {"Out of memory: Killed process 7\n", reading{says: words("cut short")}},
		"an RSS that lacks a part":   {killed[:len(killed)-8] + "\n", reading{outline: "oom_kill node unknown hog:7", never: words("rss_bytes")}},
		"no victim, and all else":    {upTo(node, "oom-kill:"), reading{outline: "oom_kill node heap", says: words("tallyd (pid 4242) held")}},
		"the largest row left out":   {without(node, "947264"), reading{outline: onTheNode, says: words("lacks rows"), never: words(`"processes"`)}},
		"two excerpts without dates": {undated(upTo(limit, "pid ]") + ofLimit(0, 9)), reading{outline: bare + " p:9"}},
		"two a minute apart":         {upTo(limit, "pid ]") + ofLimit(7370, 9), reading{outline: bare + " p:9"}},
		"only the table left out":    {upTo(limit, "pid ]") + ofLimit(7310.1, 9), reading{outline: "oom_kill own shared_memory app.service p:9"}},
		"another host's excerpt": {
			upTo(sample(t, "shmem-victim-full.log"), "Tasks state") + killed + "\n" + ofLimit(1, 9),
			reading{outline: "oom_kill node unknown hog:7; " + bare + " p:9"},
		},
		"two kills at once":        {ofLimit(1, 1) + ofLimit(1.1, 2), reading{outline: bare + " p:1; " + bare + " p:2"}},
		"one pid killed again":     {ofLimit(1, 1) + ofLimit(2, 2) + ofLimit(3, 1), reading{outline: bare + " p:1; " + bare + " p:2; " + bare + " p:1"}},
		"two group kills, by grep": {ofLimit(1, 1) + ofLimit(1.1, 1) + ofLimit(1.1, 2) + ofLimit(1.2, 3) + ofLimit(1.2, 4) + ofLimit(1.3, 3), reading{outline: bare + " p:1 p:2; " + bare + " p:3 p:4"}},
	} {
		c.want.check(t, name, c.text)
	}
}

func TestKillersOutsideTheKernel(t *testing.T) {
	const (
		term     = `sending SIGTERM to process 7 uid 0 "a "b": oom_score 900, oom_score_adj 0, VmRSS 12 MiB, cmdline "a --token hunter2"`
		pressure = "Killed /user.slice/app.service due to memory pressure for /user.slice being 71.02% > 50.00% for > 20s with reclaim activity"
		byEarly  = `web userspace_kill unknown a "b:7`
		byOomd   = "web userspace_kill unknown app.service :0"
	)
	line := func(minute int, writer, text string) string {
		return fmt.Sprintf("Mar  4 10:%02d:00 web %s[5]: %s\n", minute, writer, text)
	}
	daemon := marshal(event.Event{Schema: 1, StreamID: "s", Seq: 41, Kind: event.KindUserspaceKill, Victims: []event.Victim{{Process: event.Process{PID: 7, Comm: `a "b`}}}})
	for text, want := range map[string]reading{
		line(0, "earlyoom", term) + line(0, "earlyoom", strings.Replace(term, "TERM", "KILL", 1)):  {outline: byEarly, never: words("hunter2")},
		line(0, "earlyoom", term) + line(0, "earlyoom", "dryrun, not actually sending any signal"): {},
		line(0, "earlyoom", term) + line(0, "earlyoom", "kill failed: Operation not permitted"):    {},
		line(0, "earlyoom", "sending SIGTERM when mem <= 10.00% and swap <= 10.00%,"):              {},
		line(0, "earlyoom", term) + daemon:                                    {outline: `userspace_kill a "b:7`, says: words(`"seq":41`)},
		line(0, "app", term) + line(0, "app", pressure):                       {},
		line(0, "systemd-oomd", pressure):                                     {outline: byOomd, says: words(`"domain":{"cgroup":"/user.slice"}`, `"comm":"systemd-oomd"},"signal":"SIGKILL"`)},
		line(0, "systemd-oomd", pressure) + line(9, "systemd-oomd", pressure): {outline: byOomd + "; " + byOomd},
		line(0, "systemd-oomd", "Marked /user.slice/app.service for killing due to memory used (9) / total (10) and swap used (9) / total (10) being more than 90.00%"): {
			outline: byOomd, says: words(`"domain":{"cgroup":"/"}`),
		},
		exports["JSON Lines"]([]entryOf{{term, "earlyoom", booted}, {pressure, "app", booted}}): {outline: byEarly},
	} {
		want.check(t, text, text)
	}
}

func TestALongLogThatRunsBackwardsIsTurnedInBoundedMemory(t *testing.T) {
	report := strings.SplitAfter(sample(t, "journal-reverse.log"), "\n")
	row := report[3]
	long := strings.Join(report[:3], "") + strings.Repeat(row, 4*batchLines) + strings.Join(report[3:], "")
	reading{outline: "larch " + atItsLimit, never: words("backwards")}.check(t, "a long table", long)

	r := newReader(func(*event.Event) error { return nil })
	sentences := []message{parseMessage(strings.TrimSpace(report[0])), parseMessage(strings.TrimSpace(row))}
	for range mostTurned / 100 {
		r.order.read(sentences)
	}
	if !r.summary.Unturned || r.order.bytes > 3*mostTurned {
		t.Errorf("%d bytes are held, and the notices are %q", r.order.bytes, r.summary.Notices())
	}
}
