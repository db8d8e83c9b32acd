package top

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

// key is one character, or one whole escape sequence.
type key string

const (
	keyInterrupt key = "\x03"
	keyEscape    key = "\x1b"
	keyEnter     key = "\r"
	keyBackspace key = "\x7f"
)

const longestFilter = 256

// splitKeys divides what one read returned. A terminal sends an escape
// sequence in one piece, which is how it differs from the Esc key.
func splitKeys(input string) []key {
	var keys []key
	for input != "" {
		_, size := utf8.DecodeRuneInString(input)
		if strings.HasPrefix(input, "\x1b[") || strings.HasPrefix(input, "\x1bO") {
			size = len(input)
			if final := strings.IndexFunc(input[2:], func(r rune) bool { return r >= '@' && r <= '~' }); final >= 0 {
				size = final + 3
			}
		}
		keys, input = append(keys, key(input[:size])), input[size:]
	}
	return keys
}

// motion is how many lines k moves by, or 0.
func (k key) motion(page int) int {
	switch k {
	case "k", "\x1b[A", "\x1bOA":
		return -1
	case "j", "\x1b[B", "\x1bOB":
		return 1
	case "\x1b[5~":
		return -page
	case " ", "\x1b[6~":
		return page
	case "g", "\x1b[H", "\x1bOH", "\x1b[1~":
		return math.MinInt32
	case "G", "\x1b[F", "\x1bOF", "\x1b[4~":
		return math.MaxInt32
	}
	return 0
}

// action is what a key asks of the world outside the model.
type action int

const (
	stay action = iota
	quit
	openSelected
	explainSelected
)

func (m *model) press(k key, page int) action {
	m.notice = ""
	switch {
	case k == keyInterrupt:
		return quit
	case m.covered() && (k == keyEscape || k == keyEnter || k == "q"):
		m.live, m.opened = nil, nil
	case m.covered():
		m.openScroll = clamp(m.openScroll+k.motion(page), math.MaxInt32)
	case m.typing:
		m.editFilter(k)
	case k.motion(page) != 0:
		m.cursor = clamp(m.cursor+k.motion(page), len(m.visible)-1)
		m.anchored = m.cursor > 0
	default:
		return m.command(k)
	}
	return stay
}

func (m *model) command(k key) action {
	switch k {
	case "q":
		return quit
	case keyEnter:
		return m.open(openSelected)
	case "e":
		return m.open(explainSelected)
	case "a":
		m.all = !m.all
	case "s":
		m.order = m.order.next()
	case "r":
		m.reverse = !m.reverse
	case "/":
		m.typing = true
	case keyEscape:
		m.filter = ""
	}
	m.arrange()
	return stay
}

func (m *model) open(how action) action {
	r := m.selected()
	if r == nil {
		return stay
	}
	m.notice = "Looking up " + r.name + "…"
	return how
}

func (m *model) editFilter(k key) {
	switch r, _ := utf8.DecodeRuneInString(string(k)); {
	case k == keyEnter:
		m.typing = false
	case k == keyEscape:
		m.typing, m.filter = false, ""
	case k == keyBackspace || k == "\b":
		_, size := utf8.DecodeLastRuneInString(m.filter)
		m.filter = m.filter[:len(m.filter)-size]
	case unicode.IsPrint(r) && len(m.filter) < longestFilter:
		m.filter += string(r)
	}
	m.arrange()
}
