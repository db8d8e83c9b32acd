package job

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func mib(n uint64) *uint64 { return new(n << 20) }

func TestBadResources(t *testing.T) {
	for want, r := range map[string]Resources{
		"48 B is too small":       {Limit: new(uint64(48))},
		"above the limit":         {Request: mib(9), Limit: mib(8)},
		"--cpus must be":          {CPUs: new(0.0)},
		"from 0.01":               {CPUs: new(math.NaN())},
		"to 8192":                 {CPUs: new(math.Inf(1))},
		`"3-1" is not a list`:     {Cpuset: "3-1"},
		`"0," is not a list`:      {Cpuset: "0,"},
		`"0-60000" is not a list`: {Cpuset: "0-60000"},
	} {
		if err := r.check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNames(t *testing.T) {
	for name, good := range map[string]bool{
		"build-7_a.b": true, "42": true,
		"": false, "a/b": false, "a\nb": false, "a b": false, "é": false, "a.scope": false, strings.Repeat("a", maxName+1): false,
	} {
		if err := checkName(name); (err == nil) != good {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestCPUListsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		a, b := random.Uint64(), random.Uint64()
		text := func(bits uint64) string { return cpuList{new(big.Int).SetUint64(bits)}.String() }
		if got := intersect(text(a), text(b)); got != text(a&b) || !covers(text(a), got) || covers(got, text(a)) != (a&b == a) {
			t.Fatalf("%s and %s share %s", text(a), text(b), got)
		}
	}
	if got := intersect("8,0,1-3", "0-63"); got != "0-3,8" {
		t.Errorf("got %s", got)
	}
}
