package saved

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// wholeReports are the lines of reports without prefixes, from three real kernels and from the made-up files.
func wholeReports(t *testing.T) map[string][]string {
	reports := map[string][]string{}
	for _, machine := range []string{"5.10-v1", "6.1-v2", "newest-v2"} {
		for _, scene := range []string{"own", "parent", "host", "numa", "sysrq", "group"} {
			for line := range strings.Lines(captured(t, machine, scene, scene)) {
				if record, fromKernel, _ := proc.ParseKernelLine(line); fromKernel {
					name := scene + " on " + machine
					reports[name] = append(reports[name], strings.Split(strings.TrimRight(record.Text, "\n"), "\n")...)
				}
			}
		}
	}
	for _, name := range []string{"openwrt-logread", "shmem-victim-full", "zfs-arc", "balloon-field", "zram-zspages", "mostly-free", "build-15-compilers", "node", "old-kernel"} {
		for line := range strings.Lines(sample(t, name+".log")) {
			_, text, found := strings.Cut(line, "] ")
			if !found || !strings.Contains(line, "[ 7310.") {
				_, text, _ = strings.Cut(line, "kernel: ")
			}
			reports[name] = append(reports[name], strings.TrimSuffix(text, "\n"))
		}
	}
	return reports
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// answer is what must not change. An empty part is unknown.
type answer struct {
	pid                int
	comm, scope, cause string
}

func answerOf(e *event.Event) (a answer) {
	if len(e.Victims) > 0 {
		a.pid, a.comm = e.Victims[0].PID, e.Victims[0].Comm
	}
	a.scope = strings.TrimPrefix(string(e.Limitation.Scope), "unknown")
	a.cause = strings.TrimPrefix(string(mem.OrZero(e.Diagnosis).Cause), "unknown")
	return a
}

func sameOrUnknown[T comparable](got, whole T) bool { return got == whole || got == *new(T) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// withPrefix puts a known prefix before each line, or one that is made of random parts.
func withPrefix(random *rand.Rand, lines []string, at time.Duration) []string {
	layout := pick(random, "", "[{uptime}] ", "Jan _2 15:04:05 web kernel: ", "Jan _2 15:04:05 web kernel: [{uptime}] ", "[Mon Jan _2 15:04:05 2006] ")
	if random.IntN(2) == 0 {
		layout = ""
		for range 1 + random.IntN(3) {
			layout += pick(random, "node-a | ", "(console) ", "WARN  ", "<web> ", "2006-01-02T15:04:05Z ", "x=y ", "Warning  OOMKilling  ", "[serial] ", "=> ", "ttyS\t")
		}
	}
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = prefixed(layout)(line, at+time.Duration(i)*time.Microsecond)
	}
	return out
}

// wrapped breaks lines as a mail does, at spaces, or as a terminal does, anywhere.
func wrapped(lines []string, width int, atSpaces bool) (out []string) {
	for _, line := range lines {
		for len(line) > width {
			end := width
			if atSpaces {
				if end = strings.LastIndexByte(line[:width+1], ' '); end <= 0 {
					end = strings.IndexByte(line+" ", ' ')
				}
				out, line = append(out, strings.TrimRight(line[:end], " ")), strings.TrimLeft(line[end:], " ")
			} else {
				out, line = append(out, line[:end]), line[end:]
			}
		}
		out = append(out, line)
	}
	return out
}

func cutAt(lines []string, width int, mark string) (out []string) {
	for _, line := range lines {
		if len(line) > width {
			line = line[:width-len(mark)] + mark
		}
		out = append(out, line)
	}
	return out
}

// excerptOf leaves out the start, the end or a part of the middle, or keeps what grep finds with some context.
func excerptOf(random *rand.Rand, lines []string) (out []string) {
	from := random.IntN(len(lines))
	to := from + 1 + random.IntN(len(lines)-from)
	switch random.IntN(5) {
	case 0:
		return lines[from:]
	case 1:
		return lines[:to]
	case 2:
		return lines[from:to]
	case 3:
		return slices.Concat(lines[:from], []string{pick(random, "", "[...]", "--")}, lines[to:])
	}
	word, context := pick(random, "oom", "kill", "memory", "anon", "pages"), pick(random, 0, 0, 2, 10)
	for i, line := range lines {
		if strings.Contains(strings.ToLower(strings.Join(lines[max(0, i-context):min(len(lines), i+context+1)], "\n")), word) {
			out = append(out, line)
		}
	}
	return out
}

// disguised changes how lines look, and loses nothing of them.
func disguised(random *rand.Rand, lines []string) []string {
	lines = withPrefix(random, lines, 0)
	if random.IntN(4) == 0 {
		slices.Reverse(lines)
	}
	if random.IntN(3) > 0 {
		lines = wrapped(lines, 72+random.IntN(90), random.IntN(2) == 0)
	}
	return lines
}

func TestAPrefixedWrappedOrReversedReportGivesTheSameAnswer(t *testing.T) {
	random, reports := rand.New(rand.NewPCG(30, 1)), wholeReports(t)
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		whole, _ := read(t, strings.Join(reports[name], "\n")+"\n")
		for range rounds(8) {
			text := strings.Join(disguised(random, reports[name]), "\n") + "\n"
			if got, _ := read(t, text); len(got) != 1 || answerOf(got[0]) != answerOf(whole[0]) {
				t.Errorf("%s is %+v, and gave %s from\n%s", name, answerOf(whole[0]), answers(got), text)
				break
			}
		}
	}
}

func TestADamagedReportGivesTheSameAnswerOrUnknown(t *testing.T) {
	random, reports := rand.New(rand.NewPCG(30, 2)), wholeReports(t)
	var tried, decided int
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		whole, _ := read(t, strings.Join(reports[name], "\n")+"\n")
		want := answerOf(whole[0])
		for range rounds(30) {
			lines := reports[name]
			if random.IntN(4) > 0 {
				lines = excerptOf(random, lines)
			}
			if random.IntN(3) == 0 {
				lines = cutAt(withPrefix(random, lines, 0), 60+random.IntN(140), pick(random, "", ">"))
			} else {
				lines = disguised(random, lines)
			}
			text := strings.Join(lines, "\n") + "\n"
			if random.IntN(8) == 0 {
				text = text[:random.IntN(len(text))]
			}
			got, _ := read(t, text)
			tried++
			if len(got) == 0 {
				continue
			}
			a := answerOf(got[0])
			if a.cause != "" {
				decided++
			}
			// The kernel ends these two with the words of a full node, and only other lines tell them from one.
			if a.scope == "node" && (want.scope == "numa" && !strings.Contains(text, "CONSTRAINT_CPUSET,") || want.scope == "manual" && !strings.Contains(text, "order=-1, ")) {
				a.scope = ""
			}
			// A group kill's later lines look like the chosen victim's.
			if slices.ContainsFunc(whole[0].Victims, func(v event.Victim) bool { return v.PID == a.pid && sameOrUnknown(a.comm, v.Comm) }) {
				a.pid, a.comm = 0, ""
			}
			if a.pid != 0 || a.comm != "" || !sameOrUnknown(a.scope, want.scope) || !sameOrUnknown(a.cause, want.cause) || len(got) > len(whole[0].Victims) {
				t.Errorf("%s is %+v, and gave %s from\n%s", name, want, answers(got), text)
				break
			}
		}
	}
	t.Logf("%d of %d damaged reports still have a cause", decided, tried)
	if decided < tried/5 {
		t.Errorf("only %d of %d damaged reports still have a cause", decided, tried)
	}
}

func TestALaterKillInheritsNothingOfAnEarlierExcerpt(t *testing.T) {
	random, reports := rand.New(rand.NewPCG(30, 3)), wholeReports(t)
	names := slices.Sorted(maps.Keys(reports))
	for range rounds(150) {
		first, second := reports[pick(random, names...)], reports[pick(random, names...)]
		layout := pick(random, "[{uptime}] ", "Jan _2 15:04:05 web kernel: ")
		write := func(lines []string, at time.Duration) string {
			return prefixed(layout)(strings.Join(lines, "\n"), at) + "\n"
		}
		head := write(first[:random.IntN(len(first))], time.Hour)
		tail := write(second[random.IntN(len(second)):], time.Hour+pick(random, 3*time.Minute, 15*day))
		want, _ := read(t, tail)
		if got, _ := read(t, head+tail); len(want) > 0 {
			last, alone := got[len(got)-1], want[len(want)-1]
			if last.Seq = alone.Seq; marshal(last) != marshal(alone) {
				t.Fatalf("alone it is\n%s\nand here\n%s\nin\n%s", marshal(alone), marshal(last), head+tail)
			}
		}
	}
}

func answers(events []*event.Event) (text string) {
	for _, e := range events {
		text += fmt.Sprintf("%+v", answerOf(e))
	}
	return text
}

var moreRounds = flag.Int("rounds", 1, "how many times as many random cases to try")

func rounds(n int) int { return n * *moreRounds }
