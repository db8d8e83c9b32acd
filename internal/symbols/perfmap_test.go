package symbols

import (
	"io"
	"slices"
	"strings"
	"testing"
)

// afterZeros is a file that starts with a hole.
type afterZeros struct {
	zeros int64
	text  string
}

func (f afterZeros) ReadAt(p []byte, offset int64) (int, error) {
	hole := int(min(max(f.zeros-offset, 0), int64(len(p))))
	clear(p[:hole])
	n, _ := strings.NewReader(f.text).ReadAt(p[hole:], max(offset-f.zeros, 0))
	return hole + n, nil
}

func (f afterZeros) names(t *testing.T, addresses ...uint64) []string {
	t.Helper()
	names, err := perfMapNames(io.NewSectionReader(f, 0, f.zeros+int64(len(f.text))), addresses)
	if err != nil {
		t.Fatal(err)
	}
	return names
}

var perfMaps = map[string]string{
	"1000 10 JS:*load /app/my a.js:3:1\n":                                     "JS:*load /app/my a.js:3:1",
	"0x0000000000001000 0x0000000000000010 void A.main(java.lang.String[])\n": "void A.main(java.lang.String[])",
	"  1000   10  py::load:/a.py \r\n":                                        "py::load:/a.py",
	"1000 10 dropped\nff0 20 new\n":                                           "new",
	"1000 10 whole\n1000 10 cut by the ki":                                    "whole",
	"1000 10 good\n\n1000 10\n1000 zz bad\n-1 10 bad\n1000 10 \n":             "good",
	"ff8 10 before\n1009 10 after\n1008 0 empty\n":                            "",
	"ffffffffffffffff ffff wraps\n":                                           "",
	"":                                                                        "",
}

func TestPerfMap(t *testing.T) {
	for text, want := range perfMaps {
		if got := (afterZeros{text: text}).names(t, 0x9000, 0x1008, 0x1008); !slices.Equal(got, []string{"", want, want}) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestTheRestOfALongLineIsNoEntry(t *testing.T) {
	const start = "1000 10 "
	text := start + strings.Repeat("x", maxPerfLine-len(start)) + "2000 10 within\n3000 10 next\n"
	if got := (afterZeros{text: text}).names(t, 0x1000, 0x2000, 0x3000); !slices.Equal(got, []string{strings.Repeat("x", 2*MaxName), "", "next"}) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheEndOfAHugeMapIsRead(t *testing.T) {
	if got := (afterZeros{1 << 40, "\n1000 10 last\n"}).names(t, 0x1000); got[0] != "last" {
		t.Errorf("got %q", got)
	}
}

func FuzzPerfMap(f *testing.F) {
	for text := range perfMaps {
		f.Add(text, uint64(0x1008))
	}
	f.Add("1000 10 "+hostileName+"\n", uint64(0x1000))
	f.Fuzz(func(t *testing.T, text string, address uint64) {
		expectSafeAnswer(t, []byte(text), question{PerfMap: true, Addresses: []uint64{address, 0x1008}})
		if name := (afterZeros{text: text}).names(t, address)[0]; !strings.Contains(text, name) || strings.Contains(name, "\n") {
			t.Errorf("%q is not from one line", name)
		}
		// Nothing that comes before a whole entry can hide it.
		if name := (afterZeros{text: text + "\n1000 10 last\n"}).names(t, address, 0x1008)[1]; name != "last" {
			t.Errorf("the last entry is lost to %q", name)
		}
	})
}
