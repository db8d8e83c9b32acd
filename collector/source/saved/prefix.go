package saved

import (
	"cmp"
	"html"
	"strconv"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/source/oomlog"
	"github.com/oomwhy/oomwhy/internal/proc"
)

// longestHeader bounds what syslog, and grep's file name, can put before a message.
const longestHeader = 256

// message is a sentence of a report, with what its prefix said.
type message struct {
	// sentence is nil for any other line, which has no text.
	sentence *oomlog.Sentence
	text     string
	// whole is false if its end is missing.
	whole bool
	// continues marks a later line of a record.
	continues bool
	// tagged says that the prefix names the kernel, and so the host if it has one.
	tagged bool
	host   string
	// byProcess says that the form shows a process to have written it. writer is that process, as far as it is named.
	byProcess bool
	writer    event.Process
	// date is the wall clock as it was written.
	date      string
	uptime    time.Duration
	hasUptime bool
	// time is set if the source gave it in a form that needs no reading.
	time time.Time
}

func (m message) broken() bool { return m.sentence != nil && !m.whole }

func (m message) dated() bool { return m.hasUptime || m.date != "" || !m.time.IsZero() }

// markup is what a page's source has around the lines of a log.
var markup = strings.NewReplacer("<pre>", "", "</pre>", "", "<code>", "", "</code>", "", "<br>", "", "<br/>", "", "<br />", "", "<p>", "", "</p>", "")

// lineBreaks are the escapes that stand for a line break within one message.
var lineBreaks = strings.NewReplacer("#012", "\n", `\x0a`, "\n")

// parseMessage finds the sentence in a line. What comes before it gives the time, the host and the
// writer as far as it is understood, and is otherwise passed over.
func parseMessage(line string) (m message) {
	text := unquote(line)
	if text != "" && isDigit(text[0]) {
		if record, fromKernel, isRecord := proc.ParseKernelLine(text); isRecord {
			m = bareMessage(record.Text)
			m.uptime, m.hasUptime, m.byProcess = record.Stamp, true, !fromKernel
			return m
		}
	}
	if strings.Contains(text, "#012") || strings.Contains(text, `\x0a`) {
		text = lineBreaks.Replace(text)
	}
	sentence, at := oomlog.Find(text)
	if sentence == nil && strings.Contains(text, `"`) {
		// Some sentences are known by how they end.
		sentence, at = oomlog.Find(text[:strings.LastIndexByte(text, '"')])
	}
	if sentence == nil {
		return m
	}
	prefix, text := text[:at], text[at:]
	unknown, fromKernel := cutFacility(prefix)
	unknown, m.byProcess = m.cutStamps(m.cutHeader(unknown)), !fromKernel
	if sentence.AfterName {
		name := lastName(unknown, len(unknown) < len(prefix))
		unknown, text = unknown[:len(unknown)-len(name)], name+text
	}
	if unknown != "" {
		m.readUnknown(unknown)
		if strings.Count(unknown, `"`)%2 == 1 {
			text = endOfQuote(text)
		}
	}
	m.sentence, m.text, m.whole = sentence, text, sentence.Whole(text)
	return m
}

// bareMessage is for a text that is known to have no prefix.
func bareMessage(text string) message {
	text = strings.Trim(text, " ")
	sentence, at := oomlog.Find(text)
	if sentence == nil {
		return message{}
	}
	return message{sentence: sentence, text: text, whole: at > 0 && !sentence.AfterName || sentence.Whole(text)}
}

// lastName returns the process's name with which a prefix ends. A name can have spaces and colons in it.
func lastName(prefix string, restUnderstood bool) string {
	const longestName = 15
	if len(prefix) <= longestName && (restUnderstood && !strings.HasPrefix(prefix, ": ") || !strings.ContainsAny(prefix, `]|"=`) && !strings.Contains(prefix, ": ")) {
		return prefix
	}
	start := 0
	for _, end := range []string{": ", "] ", "| ", "  ", `"`, ",", "="} {
		if at := strings.LastIndex(prefix, end); at >= 0 {
			start = max(start, at+len(end))
		}
	}
	if len(prefix)-start > longestName {
		start = max(start, strings.LastIndexByte(prefix, ' ')+1, len(prefix)-longestName)
	}
	return prefix[start:]
}

// endOfQuote ends a sentence that is a quoted value, as in logfmt or in a row of CSV.
func endOfQuote(text string) string {
	quoted, err := strconv.QuotedPrefix(`"` + text)
	if err != nil {
		text, _, _ = strings.Cut(text, `"`)
		return text
	}
	text, _ = strconv.Unquote(quoted)
	return text
}

// unquote takes off the indentation and the quotation marks of a mail, a ticket or a page.
func unquote(text string) string {
	if strings.Contains(text, "&gt;") || strings.Contains(text, "&nbsp;") {
		text = html.UnescapeString(text)
	}
	if strings.HasPrefix(text, "<") || strings.HasSuffix(text, ">") {
		text = markup.Replace(text)
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\u00a0", " "), "\t", " ")
	text = strings.TrimRight(strings.TrimLeft(text, " >|`"), " `|")
	// grep puts a file's name or a line's number first.
	if word, _, _ := strings.Cut(text, " "); !strings.HasPrefix(word, "[") && !strings.Contains(word, "=") {
		if at := strings.Index(word, ":["); at > 0 {
			return text[at+1:]
		}
	}
	return text
}

// cutFacility takes off "<3>" or "kern  :err   : ", and says whether the line can be the kernel's.
func cutFacility(text string) (rest string, fromKernel bool) {
	if strings.HasPrefix(text, "<") {
		digits, rest, _ := strings.Cut(text[1:], ">")
		if priority, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return rest, priority>>3 == 0
		}
	}
	if facility, rest, _ := strings.Cut(text, ":"); strings.TrimRight(facility, " ") == "kern" {
		_, rest, _ = strings.Cut(rest, ":")
		return strings.TrimLeft(rest, " "), true
	}
	return text, true
}

// cutHeader takes off a syslog header, "DATE [HOST] kernel: ", if the line has one.
func (m *message) cutHeader(text string) string {
	start := text[:min(len(text), longestHeader)]
	header, _, found := strings.Cut(start, "kernel:")
	rest := len(header) + len("kernel:")
	if !found {
		// RFC 5424 has three empty fields after the program's name.
		header, _, found = strings.Cut(start, "kernel - - -")
		rest = len(header) + len("kernel - - -")
	}
	if !found || header != "" && !strings.HasSuffix(header, " ") {
		return text
	}
	date, names := cutDate(header)
	words := strings.Fields(names)
	// BusyBox adds the facility, and journalctl can add the time zone.
	if n := len(words); n > 0 && strings.HasPrefix(words[n-1], "kern.") {
		words = words[:n-1]
	}
	if len(words) > 0 && date != "" && len(words[0]) == len("2006") && strings.Trim(words[0], "0123456789") == "" {
		date, words = date+" "+words[0], words[1:]
	}
	if len(words) == 2 && date != "" && words[0] == strings.ToUpper(words[0]) && isName(words[0]) {
		date, words = date+" "+words[0], words[1:]
	}
	// Anything more is another program's line, or a workload's name, that merely has the word in it.
	if len(words) > 1 || len(words) == 1 && !isName(words[0]) {
		return text
	}
	m.tagged, m.host = true, strings.Join(words, "")
	if m.cutStamps(date) != "" {
		m.date = date
	}
	return strings.TrimLeft(text[rest:], " ")
}

// cutDate splits a header after its first time of day or bracketed stamp.
func cutDate(header string) (date, rest string) {
	if end := strings.IndexByte(header, ']') + 1; strings.HasPrefix(header, "[") && new(message).cutStamps(header[:end]) == "" {
		return header[:end], header[end:]
	}
	at := findClock(header)
	if at < 0 {
		// journalctl can print seconds since 1970.
		if word, rest, _ := strings.Cut(header, " "); isUnixTime(word) {
			return word, rest
		}
		return "", header
	}
	end := at + strings.IndexByte(header[at:]+" ", ' ')
	date = header[:end]
	// What comes before such a mark is grep's, or another unknown prefix.
	if mark := strings.LastIndexAny(header[:at], `:|"=,]`); mark >= 0 {
		date = strings.TrimLeft(date[mark+1:], " ")
	}
	if last := date[strings.LastIndexByte(date, ' ')+1:]; isISO(last) {
		date = last
	}
	if strings.Contains(header[:at], ": ") {
		return "", header
	}
	return date, header[end:]
}

// cutStamps takes off what dmesg puts first: the uptime, a date, a delta or a caller's id.
func (m *message) cutStamps(text string) string {
	if isISO(text) {
		m.date = cmp.Or(isoDate().FindString(text), text[:len(time.DateTime)])
		text = strings.TrimLeft(text[len(m.date):], " ")
	}
	for strings.HasPrefix(text, "[") {
		inside, rest, closed := strings.Cut(text[1:], "]")
		inside, _, _ = strings.Cut(inside, "<")
		inside = strings.TrimSpace(inside)
		switch {
		case !closed || len(inside) > longestHeader || inside == "" && !strings.HasPrefix(text, "[< "):
			return text
		case strings.Contains(inside, ":"):
			m.date = cmp.Or(m.date, inside)
		case strings.Contains(inside, ".") && isDigit(inside[0]):
			seconds, err := strconv.ParseFloat(inside, 64)
			if err != nil || seconds > 1e9 {
				return text
			}
			m.uptime, m.hasUptime = time.Duration(seconds*float64(time.Second)).Round(time.Microsecond), true
		case inside == "", inside[0] == '+', len(inside) > 1 && (inside[0] == 'T' || inside[0] == 'C') && isDigit(inside[1]):
		default:
			return text
		}
		text = strings.TrimLeft(rest, " ")
	}
	return strings.TrimLeft(text, " ")
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// isName says whether a word could be a host's name or address.
func isName(word string) bool {
	return !strings.HasSuffix(word, ":") && !strings.ContainsAny(word, `=/[]"'`)
}
