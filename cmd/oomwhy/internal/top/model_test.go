package top

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	goleak.VerifyTestMain(m)
}

// polled is a model after polls in which shop/api-0/app grew, to 30 MiB.
func polled(polls uint64) *model {
	m := &model{order: ByRisk}
	for i := range polls {
		status := screentest.Status()
		status.Workloads[3].Memory.WorkingSetBytes = screentest.MiB(30 - min(polls-1-i, 15)*2)
		status.Workloads[3].Pressure.Low = i
		m.update(status, nil, screentest.Time())
	}
	return m
}

func (m *model) typeIn(input string) (last action) {
	for _, k := range splitKeys(input) {
		last = m.press(k, 2)
	}
	return last
}

func (m *model) text(width, height int) string {
	return strings.Join(m.screen(render.Style{Width: width}, height), "\n")
}

func (m *model) names() string {
	var names []string
	for _, r := range m.visible {
		names = append(names, r.name[strings.LastIndex(r.name, "/")+1:])
	}
	return strings.Join(names, " ")
}

func TestGolden(t *testing.T) {
	screentest.Golden(t, "80x10", polled(12).text(80, 10)+"\n")
	screentest.Golden(t, "120x10", polled(12).text(120, 10)+"\n")
	screentest.Golden(t, "pipe", polled(1).snapshot(render.Style{}))
}

func TestSortAndFilter(t *testing.T) {
	for input, want := range map[string]string{
		"":              "postgres app 検索 cart 7",
		"r":             "7 cart 検索 app postgres",
		"s":             "検索 postgres cart app 7",
		"ss":            "app 検索 postgres cart 7",
		"sss":           "postgres app cart 検索 7",
		"ssss":          "app 7 検索 postgres cart",
		"sssss":         "7 app cart postgres 検索",
		"/SHOP\r":       "postgres app cart",
		"/docker":       "検索",
		"/検q\x7f\x1b[A": "検索",
		"/cart\r\x1b":   "postgres app 検索 cart 7",
		"/nothing\r\r":  "",
	} {
		m := polled(2)
		if got := m.typeIn(input); got != stay || m.names() != want {
			t.Errorf("after %q: action %d and %q, want %q", input, got, m.names(), want)
		}
	}
}

func TestCursorFollowsItsWorkloadAndStaysInView(t *testing.T) {
	m := polled(1)
	m.typeIn("\x1b[6~\x1b[Bs")
	if got := m.text(80, 5); !strings.Contains(got, "\n>shop/cart-0/cart") {
		t.Errorf("got:\n%s", got)
	}
	m.update(&event.Status{}, nil, screentest.Time())
	if m.typeIn("G\r") != stay || m.selected() != nil || len(m.rows) != 0 {
		t.Errorf("with no workloads, %d rows remain", len(m.rows))
	}
}

func TestHistoryIsBoundedAndStartsAnewAfterAnOutage(t *testing.T) {
	m := polled(100)
	if got := len(m.rows[3].samples); got != keptSamples {
		t.Errorf("%d samples are kept", got)
	}
	m.update(nil, errors.New("no daemon"), screentest.Time())
	if got := m.text(80, 24); !strings.Contains(got, "Stale, retrying: no daemon") || !strings.Contains(got, "shop/api-0/app") {
		t.Errorf("during an outage:\n%s", got)
	}
	m.update(screentest.Status(), nil, screentest.Time())
	if got := m.rows[3].samples; !slices.Equal(got, []uint64{30 << 20}) || strings.Contains(m.text(80, 24), "Stale") {
		t.Errorf("after it, the samples are %d and the screen is:\n%s", got, m.text(80, 24))
	}
}

func TestAPressureLevelFades(t *testing.T) {
	m := polled(2)
	var shown []string
	for range levelPolls + 1 {
		cell, _ := m.rows[3].pressure()
		shown = append(shown, cell.Text)
		m.update(m.status, nil, screentest.Time())
	}
	if got := fmt.Sprint(shown); got != "[low low low low low -]" {
		t.Error(got)
	}
}

func TestEveryScreenFitsAndIsSafe(t *testing.T) {
	for _, name := range []string{screentest.Hostile, strings.Repeat("漢x", 200)} {
		m := &model{order: ByRisk, filter: name[:2]}
		m.update(screentest.HostileStatus(name), nil, screentest.Time())
		screentest.Safe(t, m.snapshot(render.Style{}), 0)
		for _, m.opened = range []*event.Event{nil, screentest.HostileEvents(name)[1]} {
			for _, width := range []int{1, 2, 20, 59, 80, 100, 300} {
				for _, height := range []int{1, 2, 5, 24, 100} {
					got := m.text(width, height)
					screentest.Safe(t, got, width)
					if n := strings.Count(got, "\n") + 1; n != height {
						t.Fatalf("%d lines on a screen of %d", n, height)
					}
				}
			}
		}
	}
}
