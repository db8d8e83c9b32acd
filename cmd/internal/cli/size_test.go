package cli

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]uint64{
		"64M": 64 << 20, "64MB": 64 << 20, "64Mi": 64 << 20, "64MiB": 64 << 20, "64 mb": 64 << 20, " 64m ": 64 << 20,
		"1.5g": 3 << 29, ".5K": 512, "0.1k": 102, "010k": 10 << 10, "2T": 2 << 40, "4096": 4096, "7B": 7, "0": 0,
		"9223372036854775807": 1<<63 - 1,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestParseRefusesWithAnExample(t *testing.T) {
	for _, text := range []string{
		"", " ", "M", ".", ".M", "-1M", "+1M", "1.5", "1.2.3M", "1e3", "0x10", "1_000", "1,5G", "1/2G", "64X",
		"64iB", "64MBB", "64Mii", "64 M B", "6 4M", "64M64", "NaN", "max", "６４M",
	} {
		if got, err := ParseSize(text); err == nil || !strings.Contains(err.Error(), "such as 64M") {
			t.Errorf("Parse(%q) = %d, %v", text, got, err)
		}
	}
}

func TestParseRefusesOverflow(t *testing.T) {
	for _, text := range []string{"8388608T", "9223372036854775808", "99999999999999999999999G"} {
		if got, err := ParseSize(text); err == nil || !strings.Contains(err.Error(), "below 8388608T") {
			t.Errorf("Parse(%q) = %d, %v", text, got, err)
		}
	}
}

func TestFlagReadsItselfBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		want := Size(random.Uint64N(1<<12) << random.IntN(51))
		var got Size
		if err := got.Set(want.String()); err != nil || got != want {
			t.Fatalf("%d printed as %s and read as %d, %v", want, &want, got, err)
		}
	}
	kept := Size(64 << 20)
	if err := kept.Set("lots"); err == nil || kept.String() != "64M" {
		t.Errorf("after a bad value: %s, %v", &kept, err)
	}
}
