package saved

import (
	"cmp"
	"html"
	"strconv"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/internal/proc"
)

// longestHeader bounds what syslog, and grep's file name, can put before a message.
const longestHeader = 256

// message is a line of the kernel's, with what its prefix said.
type message struct {
	text string
	// tagged says that the prefix names the kernel, and so the host if it has one.
	tagged bool
	host   string
	// date is the wall clock as it was written.
	date      string
	uptime    time.Duration
	hasUptime bool
	// time is set if the source gave it in a form that needs no reading.
	time time.Time
}

// markup is what a page's source has around the lines of a log.
var markup = strings.NewReplacer("<pre>", "", "</pre>", "", "<code>", "", "</code>", "", "<br>", "", "<br/>", "", "<br />", "", "<p>", "", "</p>", "")

// lineBreaks are the escapes that stand for a line break within one message.
var lineBreaks = strings.NewReplacer("#012", "\n", `\x0a`, "\n")

// parseMessage takes the prefixes off a line. ok is false if they show that a process wrote it. Another
// program's syslog line keeps its prefix, and so matches nothing that the parser looks for.
func parseMessage(line string) (m message, ok bool) {
	text := unquote(line)
	if text != "" && isDigit(text[0]) {
		if record, fromKernel, isRecord := proc.ParseKernelLine(text); isRecord {
			return message{text: strings.TrimLeft(record.Text, " "), uptime: record.Stamp, hasUptime: true}, fromKernel
		}
	}
	text, ok = cutFacility(text)
	if !ok {
		return m, false
	}
	text = m.cutStamps(m.cutHeader(text))
	if strings.Contains(text, "#012") || strings.Contains(text, `\x0a`) {
		text = lineBreaks.Replace(text)
	}
	m.text = text
	return m, true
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
	text = strings.TrimRight(strings.TrimLeft(text, " >|`"), " `")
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
	if strings.HasPrefix(header, "[") {
		end := strings.IndexByte(header, ']') + 1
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
	end := at + strings.IndexByte(header[at:], ' ')
	date = header[:end]
	// What comes before a colon here is grep's, or RFC 5424's version.
	if colon := strings.LastIndexByte(header[:at], ':'); colon >= 0 {
		date = date[colon+1:]
	}
	if version, dated := strings.CutPrefix(date, "1 "); dated && isISO(version) {
		date = version
	}
	if strings.Contains(header[:at], ": ") {
		return "", header
	}
	return date, header[end:]
}

// cutStamps takes off what dmesg puts first: the uptime, a date, a delta or a caller's id.
func (m *message) cutStamps(text string) string {
	if isISO(text) {
		m.date, text, _ = strings.Cut(text, " ")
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
			// A row of the task table starts with a pid in brackets.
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
