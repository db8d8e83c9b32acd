package exporter

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/oomwhy/oomwhy/collector/event"
)

// clean replaces with U+FFFD what would fail a scrape, invalid UTF-8, and what
// would drive a terminal. Each bad byte gets its own, as in encoding/json, so a
// series restored from disk has the labels of its live workload.
func clean(value string) string {
	for i := range len(value) {
		if value[i] < ' ' || value[i] > '~' {
			return strings.Map(cleanRune, value)
		}
	}
	return value
}

func cleanRune(r rune) rune {
	if r != '\n' && unicode.IsControl(r) { // the format has an escape for a newline
		return unicode.ReplacementChar
	}
	return r
}

func cleanLabels(l *event.Labels) {
	l.Workload, l.Namespace, l.Pod, l.Container = clean(l.Workload), clean(l.Namespace), clean(l.Pod), clean(l.Container)
}

func compareLabels(a, b *event.Labels) int {
	if order := strings.Compare(a.Workload, b.Workload); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Pod, b.Pod), strings.Compare(a.Container, b.Container))
}
