package saved

import (
	"strings"
	"unicode/utf8"

	"github.com/oomwhy/oomwhy/internal/proc"
)

// This file joins the lines that a mail or a terminal has wrapped, and marks those that a pager has cut.

const (
	// longestWrapped is more than the kernel prints in one message.
	longestWrapped = 4 << 10
	// longestPlain is more than it prints without line breaks. Joining takes quadratic time up to these.
	longestPlain = 1200
	// widestGap is the most spaces that a table has between two columns. Wrapping at a space drops them all.
	widestGap = 14
)

// mend returns the messages of the batch's lines. Where some are not whole, it tries joining
// them at spaces and within words, and keeps the reading that has the most whole sentences.
func (b *batch) mend() []message {
	plain := make([]message, len(b.lines))
	for i, line := range b.lines {
		plain[i] = parseMessage(line)
	}
	best, lines := plain, b.lines
	score, broken := wholeness(plain)
	if broken > 0 || hasBarePrefix(lines, plain) {
		lines = withoutMargin(lines)
		w := wrapping{lines: lines, plain: plain, width: widest(lines, plain, false)}
		atSpaces := w.join()
		w.width, w.withinWords = widest(lines, plain, true), true
		inWords := w.join()
		// Where both read as well, the lines were wrapped within words if most of them have the same width.
		readings := [][]message{atSpaces, inWords}
		if w.full > w.short {
			readings = [][]message{inWords, atSpaces}
		}
		for _, joined := range readings {
			if n, _ := wholeness(joined); n > score {
				best, score = joined, n
			}
		}
	}
	if len(best) == len(plain) {
		b.markCut(lines, best)
	}
	// A last line that stops within a number or a name looks whole, unless the sentence has a fixed end.
	if n := len(best); b.unended && n > 0 && best[n-1].sentence != nil && best[n-1].sentence.OpenEnded {
		best[n-1].whole = false
	}
	return best
}

// wholeness scores a reading. A list of figures earns nothing, since any part of one looks whole.
func wholeness(messages []message) (score, broken int) {
	for _, m := range messages {
		switch {
		case m.sentence == nil || !m.trusted():
		case !m.whole && m.dated():
			score, broken = score-1, broken+1
		case !m.whole:
			score, broken = score-2, broken+1
		case m.sentence.Figures:
		case m.dated():
			score += 3
		default:
			score += 2
		}
	}
	return score, broken
}

// hasBarePrefix says whether a sentence of one long word has been wrapped away from its prefix, which breaks nothing.
func hasBarePrefix(lines []string, messages []message) bool {
	for i, m := range messages[min(1, len(messages)):] {
		if m.sentence != nil && !m.dated() && messages[i].sentence == nil && hasOwnPrefix(lines[i]) {
			return true
		}
	}
	return false
}

// markCut finds the width at which lines were cut. A line of that width may look whole, and have lost the end of a name or a number.
func (b *batch) markCut(lines []string, messages []message) {
	width := widest(lines, messages, true)
	for i, m := range messages {
		if m.sentence != nil && columns(lines[i]) == width && (!m.whole || strings.HasSuffix(m.text, ">")) {
			b.cutAt = width
		}
	}
	for i := range messages {
		if width == b.cutAt && columns(lines[i]) == width {
			messages[i].whole = false
		}
	}
}

func columns(line string) int { return utf8.RuneCountInString(line) }

// widest measures the lines that have a sentence. Wrapping at spaces leaves a single long word as it is.
func widest(lines []string, messages []message, evenOneWord bool) (width int) {
	for i, line := range lines {
		if messages[i].sentence != nil && (evenOneWord || strings.Contains(strings.TrimSpace(line), " ")) {
			width = max(width, columns(line))
		}
	}
	return width
}

// withoutMargin takes off the indentation and the quotation marks that all lines share.
func withoutMargin(lines []string) []string {
	margin := lines[0][:len(lines[0])-len(strings.TrimLeft(lines[0], " \t>|"))]
	for _, line := range lines {
		for !strings.HasPrefix(line, margin) {
			margin = margin[:len(margin)-1]
		}
	}
	trimmed := make([]string, len(lines))
	for i, line := range lines {
		trimmed[i] = line[len(margin):]
	}
	return trimmed
}

// hasOwnPrefix says whether a line starts a message, as shown by a time near its start.
func hasOwnPrefix(line string) bool {
	start := line[:min(len(line), longestHeader)]
	_, _, isRecord := proc.ParseKernelLine(start)
	return isRecord || findClock(start) >= 0 || uptimeStamp().MatchString(start) || strings.Contains(start, "kernel: ")
}

// wrapping is one way in which lines may have been wrapped.
type wrapping struct {
	lines       []string
	plain       []message
	width       int
	withinWords bool
	// full and short count the joins after a line of that width, and after a shorter one.
	full, short int
}

func (w *wrapping) join() (messages []message) {
	w.full, w.short = 0, 0
	var text string
	for i, line := range w.lines {
		if i > 0 && mayGoOn(text, line) && (w.hadNoRoom(w.lines[i-1], line) || messages[len(messages)-1].broken()) {
			last, isFull := &messages[len(messages)-1], columns(w.lines[i-1]) == w.width
			longer := strings.TrimRight(text, " ") + " " + strings.TrimLeft(line, " >|")
			if w.withinWords && isFull {
				longer = text + line
			}
			if joined := parseMessage(longer); continues(*last, w.plain[i], joined, line, w.withinWords && isFull && columns(line) == w.width) {
				if isFull {
					w.full++
				} else if last.broken() {
					w.short++
				}
				text, *last = longer, joined
				continue
			}
		}
		text, messages = line, append(messages, w.plain[i])
	}
	return messages
}

// mayGoOn says whether a text can have a line as its rest. Two that start alike both have a prefix, even if it is unknown.
func mayGoOn(text, line string) bool {
	const alike = 6
	if start := strings.TrimLeft(text, " >|"); len(start) >= alike && strings.HasPrefix(strings.TrimLeft(line, " >|"), start[:alike]) {
		return false
	}
	return (len(text) < longestPlain || len(text) < longestWrapped && strings.Contains(text, "#012")) && !hasOwnPrefix(line)
}

// hadNoRoom says whether the start of a line would not have fitted on the one before it.
func (w *wrapping) hadNoRoom(before, line string) bool {
	first, _, _ := strings.Cut(strings.TrimLeft(line, " >|"), " ")
	return columns(before)+widestGap+columns(first) > w.width
}

var sizesAlone = pattern(`^[ >|]*(?: ?[\w-]+:-?\d+(?:[kK]B)?,?)+ *$`)

// continues says whether a line is better read as the rest of the message before it than by itself.
// goesOn says that both it and the line before it fill the width.
func continues(before, alone, joined message, line string, goesOn bool) bool {
	standsAlone := alone.sentence != nil && !alone.sentence.Figures
	switch {
	case before.sentence == nil:
		return !standsAlone || joined.sentence != nil && (joined.whole || !alone.whole) && (joined.sentence != alone.sentence || joined.dated() || joined.writer.PID != 0 || len(joined.text) > len(alone.text))
	case before.whole && alone.text == strings.TrimSpace(line):
		return false
	case before.whole:
		return !standsAlone && (joined.whole || sizesAlone().MatchString(line) || goesOn)
	}
	return !standsAlone || joined.whole && joined.sentence == before.sentence || !alone.whole && strings.HasPrefix(strings.TrimLeft(line, " "), "Kill")
}
