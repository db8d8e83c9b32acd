package cmdline

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const propertySeeds = 5000

var (
	anyProgram = rapid.OneOf(rapid.SampledFrom(slices.Sorted(maps.Keys(programs))), rapid.StringMatching(`(/usr/bin/)?[a-y]{1,8}`))
	anyOption  = rapid.StringMatching(`-[a-yA-Y]|--?[a-y]{2,8}(-[a-y]{2,5})?`)
	anyWord    = rapid.OneOf(anyOption, rapid.StringMatching(`[a-y]{0,5}|[0-6]{1,3}|-[a-y][a-y=]{1,4}|--[a-y]{1,4}=[a-y]{0,3}|[A-C]=[a-c ]{0,3}`),
		rapid.SampledFrom([]string{"--", "-", "-c", "-m", "-jar", "-Xmx1g", "-Da=b", "@a", "--queue", "--token", "app.py", "a.jar", "a.c", "/a", "worker", "sh", "a; b"}))
	// Every marker has one of these, which nothing else does. Some are plain words, and some are numbers.
	markerCores = []string{"zzz", "ZZZ", "987"}
	anyMarker   = rapid.StringMatching(`[a-y]{0,4}zzz[a-y]{0,4}|[0-9]{0,2}987[0-9]{0,3}|[A-Za-z0-9+/_]{0,8}ZZZ[ -~]{0,8}`)
)

// hiddenMarker draws the arguments of a program with a marker where no allowed value is: in an option
// that the program is not known to have, or in an argument after the first.
func hiddenMarker(t *rapid.T, name string) []string {
	p, marker := programNamed(name), anyMarker.Draw(t, "marker")
	option := anyOption.Filter(func(option string) bool {
		return p.valueOf(option) == nil && p.valueOf(option[:2]) == nil && !p.harmless.fits(option) && !shellOptions.fits(option)
	}).Draw(t, "option")
	glued := "-y"
	if p.singleDash {
		// There, what follows the letter is more of the name.
		glued = "-y="
	}
	return rapid.SampledFrom([][]string{
		{option, marker}, {option + "=" + marker}, {glued + option[2:] + marker}, {glued + marker}, {option, "user:" + marker},
		{option, "Header: " + marker}, {"https://host/" + marker}, {"KEY=" + marker}, {"a:b:1", marker + "x"}, {"scott/" + marker + "@db"},
	}).Draw(t, "arguments")
}

func TestAMarkerInArbitraryOptionsAndArgumentsNeverShows(t *testing.T) {
	lines := rapid.Custom(func(t *rapid.T) string {
		name := anyProgram.Draw(t, "program")
		before := rapid.SliceOfN(rapid.StringMatching(`--x[a-y]{1,5}(=[a-y]{1,3})?`), 0, 2).Draw(t, "before")
		args := slices.Concat([]string{name}, before, hiddenMarker(t, name), rapid.SliceOfN(anyWord, 0, 3).Draw(t, "after"))
		if rapid.IntRange(0, 4).Draw(t, "in a shell") == 4 {
			for i := 1; i < len(args); i++ {
				args[i] = "'" + strings.ReplaceAll(args[i], "'", `'\''`) + "'"
			}
			args = []string{"sh", "-c", "true && " + strings.Join(args, " ") + " | cat"}
		}
		raw := strings.Join(args, "\x00") + "\x00"
		return raw[:len(raw)-rapid.OneOf(rapid.Just(0), rapid.IntRange(0, len(raw))).Draw(t, "cut")]
	})
	for seed := range propertySeeds {
		raw := lines.Example(seed)
		got := Redacted.Text(raw)
		if slices.ContainsFunc(markerCores, func(core string) bool { return strings.Contains(got, core) }) {
			t.Fatalf("seed %d: %q shows its marker: %q", seed, raw, got)
		}
	}
}

func TestMaskingTwiceIsMaskingOnce(t *testing.T) {
	lines := rapid.Custom(func(t *rapid.T) []string {
		return append([]string{anyProgram.Draw(t, "program")}, rapid.SliceOfN(anyWord, 0, 6).Draw(t, "arguments")...)
	})
	for seed := range propertySeeds {
		args := lines.Example(seed)
		if once := Mask(args); len(once) != len(args) || !slices.Equal(Mask(once), once) {
			t.Fatalf("seed %d: %q is %q, and then %q", seed, args, once, Mask(once))
		}
		if once := Redacted.Text(strings.Join(args, "\x00") + "\x00"); Redacted.Text(once) != once {
			t.Fatalf("seed %d: %q is %q, and then %q", seed, args, once, Redacted.Text(once))
		}
	}
}
