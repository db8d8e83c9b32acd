package symbols

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

const hostileName = "a\x1b[2J\x1b]0;title\a\u009b\u202e\xff\rb"

// The tests here start children that are not confined, and the guest tests those that are.
const unconfinedFlag, unconfinableFlag, actingFlag = "--unconfined", "--unconfinable", "--acting"

// acts are what a child does in place of reading a file whose content is one of these names.
var acts = map[string]func() answer{
	"crash":   func() answer { panic("on purpose") },
	"hang":    func() answer { time.Sleep(time.Minute); return answer{Problem: "it was not ended"} },
	"garbage": func() answer { fmt.Println("{"); return answer{} },
	"flood":   func() answer { return answer{Names: []string{strings.Repeat("x", maxAnswer)}} },
	"lie": func() answer {
		return answer{Names: slices.Repeat([]string{hostileName + strings.Repeat("x", MaxName)}, MaxAddresses+1), Problem: hostileName}
	},
}

func act(file *io.SectionReader, q question) answer {
	name, _ := io.ReadAll(io.LimitReader(file, 16))
	if do := acts[string(name)]; do != nil {
		return do()
	}
	return lookUp(file, q)
}

func TestMain(m *testing.M) {
	ServeIfChild()
	switch {
	case slices.Contains(os.Args, unconfinedFlag):
		serve(func() error { return nil }, act)
	case slices.Contains(os.Args, unconfinableFlag):
		serve(func() error { return errors.New("no seccomp here") }, act)
	case slices.Contains(os.Args, actingFlag):
		serve(confine, act)
	default:
		os.Exit(m.Run())
	}
}

func expectPrintable(t *testing.T, text string) {
	t.Helper()
	if len(text) > MaxName || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Cf, r) }) {
		t.Errorf("%q is not short and printable", text)
	}
}

func fileOf(t *testing.T, content []byte) File {
	t.Helper()
	return File{File: opened(t, content), Path: "/app/server", Addresses: []uint64{codeStart}}
}

var unconfined = resolver{unconfinedFlag, fileTime}

func resolved(t *testing.T, r resolver, files ...File) []Result {
	t.Helper()
	results, err := r.resolve(t.Context(), files)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func TestWhatAFrameIsCalled(t *testing.T) {
	results := resolved(t, unconfined,
		File{File: opened(t, library()), Path: "/lib/libz.so.1", Addresses: []uint64{0x190, 0x110}},
		File{Path: "/lib/gone\n.so", Addresses: []uint64{0x10}},
		File{File: opened(t, []byte("1000 10 py::load:/a.py\n")), Path: "/tmp/perf-1.map", PerfMap: true, Addresses: []uint64{0x1000, 0x2000}},
		fileOf(t, program(hostileName)), fileOf(t, program("  ")), fileOf(t, program(strings.Repeat("漢", 9000))), fileOf(t, elfFile()))
	var got []Frame
	for _, result := range results {
		got = append(got, result.Frames...)
		if result.Err != nil {
			t.Error(result.Err)
		}
	}
	if want := []Frame{
		{"shop::Cache::add", true}, {"libz.so.1+0x110 (build id 5a1f)", false}, {"gone�.so+0x10", false}, {"py::load:/a.py", true}, {"0x2000", false},
		{"a�[2J�]0;title�����b", true}, {"server+0x100", false}, {strings.Repeat("漢", 84) + "…", true}, {"server+0x100", false},
	}; !slices.Equal(got, want) {
		t.Errorf("got\n%v, want\n%v", got, want)
	}
}

// expectOnlyItsNamesLost reads a file between two good ones.
func expectOnlyItsNamesLost(t *testing.T, r resolver, bad File, problem string) {
	t.Helper()
	results := resolved(t, r, fileOf(t, program("before")), bad, fileOf(t, program("after")))
	if got := results[0].Frames[0].Name + " " + results[1].Frames[0].Name + " " + results[2].Frames[0].Name; got != "before server+0x100 after" ||
		!strings.Contains(fmt.Sprint(results[1].Err), problem) || results[0].Err != nil || results[2].Err != nil {
		t.Errorf("got %+v, want the problem %q in the middle", results, problem)
	}
}

func TestABadFileLosesOnlyItsNames(t *testing.T) {
	for content, problem := range map[string]string{
		"": "not a whole ELF file", "#!/bin/sh\n": "not a whole ELF file",
		"crash": errNoAnswer.Error(), "garbage": errBadAnswer.Error(), "flood": errBadAnswer.Error(),
	} {
		expectOnlyItsNamesLost(t, unconfined, fileOf(t, []byte(content)), problem)
	}
	expectOnlyItsNamesLost(t, unconfined, File{File: openFile(t, "/dev/zero"), Path: "server", Addresses: []uint64{codeStart}}, "not a regular file")
}

func TestAChildsAnswerIsNotTrusted(t *testing.T) {
	result := resolved(t, unconfined, fileOf(t, []byte("lie")))[0]
	if len(result.Frames) != 1 || result.Err == nil {
		t.Fatalf("got %+v", result)
	}
	expectPrintable(t, result.Frames[0].Name)
	expectPrintable(t, result.Err.Error())
}

func TestWhatIsPastTheLimitsStaysUnresolved(t *testing.T) {
	// The longest answer that an honest child gives must not count as a flood.
	many := fileOf(t, program(strings.Repeat(`"`, MaxName)))
	many.Addresses = slices.Repeat(many.Addresses, MaxAddresses+1)
	files := []File{many}
	for range MaxFiles {
		files = append(files, File{File: many.File, Addresses: many.Addresses[:1]})
	}
	results := resolved(t, unconfined, files...)
	if frames := results[0].Frames; !frames[MaxAddresses-1].Resolved || frames[MaxAddresses].Resolved {
		t.Errorf("the last addresses are %+v, with %v", frames[MaxAddresses-1:], results[0].Err)
	}
	if last := results[MaxFiles-1:]; !last[0].Frames[0].Resolved || last[1].Frames[0].Resolved || last[1].Err == nil {
		t.Errorf("the last files are %+v", last)
	}
}

func TestNothingIsReadUnlessTheChildIsConfined(t *testing.T) {
	results, err := resolver{unconfinableFlag, fileTime}.resolve(t.Context(), []File{fileOf(t, program("name"))})
	if !strings.Contains(fmt.Sprint(err), "no seccomp here") || results[0].Frames[0].Name != "server+0x100" {
		t.Errorf("got %+v, %v", results, err)
	}
}

func TestAChildThatHangsIsEnded(t *testing.T) {
	c, err := unconfined.start(t.Context(), []*os.File{opened(t, []byte("hang"))})
	if err != nil {
		t.Fatal(err)
	}
	c.fileTime = 10 * time.Millisecond
	if _, err := c.ask(t.Context(), &question{}); !errors.Is(err, errTooSlow) {
		t.Errorf("got %v", err)
	}
	c.stop()
	select {
	case <-c.exited:
	case <-time.After(30 * time.Second):
		t.Error("the child still runs")
	}
}

func TestResolveEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	results, err := unconfined.resolve(ctx, []File{fileOf(t, []byte("hang")), fileOf(t, program("name"))})
	if !errors.Is(err, context.DeadlineExceeded) || results[1].Frames[0].Name != "server+0x100" {
		t.Errorf("got %+v, %v", results, err)
	}
}
