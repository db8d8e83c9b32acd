package scene

import "testing"

// failureSpy notes a failure instead of ending the test.
type failureSpy struct {
	testing.TB
	failed bool
}

func (s *failureSpy) Fatalf(string, ...any) { s.failed = true }

func TestSumTellsAbsentFromZero(t *testing.T) {
	const metrics = "# HELP gone Nothing.\nkills{cause=\"a b\"} 2\nkills{cause=\"c\"} 3\nkills_more 7\nidle 0\nodd x\n"
	for _, c := range []struct {
		name, holding string
		sum           float64
		fails         bool
	}{
		{"kills", "", 5, false}, {"kills", "a b", 2, false}, {"idle", "", 0, false},
		{"gone", "", 0, true}, {"kill", "", 0, true}, {"kills", "other", 0, true}, {"odd", "", 0, true},
	} {
		spy := &failureSpy{TB: t}
		if sum := Sum(spy, metrics, c.name, c.holding); sum != c.sum || spy.failed != c.fails {
			t.Errorf("%+v: got %v, failed %t", c, sum, spy.failed)
		}
	}
}
