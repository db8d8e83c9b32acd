package cmdline

import "strings"

const (
	mask   = "***"
	quotes = `"'`
	blanks = " \t\r\n\x00"
)

// redactor marks the bytes to hide. Each rule reads the unmasked line, so that none can hide another's cue.
type redactor struct {
	raw    string
	hidden []bool
	// option is the password option of the latest program that has one.
	option   string
	attached bool
}

func redact(raw string) string {
	r := redactor{raw: raw, hidden: make([]bool, len(raw))}
	for start := 0; start < len(raw); {
		end := start
		for end < len(raw) && isNameByte(raw[end]) {
			end++
		}
		if end > start {
			r.namedValue(start, end)
			r.shortOption(start, end)
		}
		if r.is(end, ":") {
			r.credentials(end)
		}
		start = end + 1
	}
	var text strings.Builder
	for i, hidden := range r.hidden {
		switch {
		case !hidden:
			text.WriteByte(raw[i])
		case i == 0 || !r.hidden[i-1]:
			text.WriteString(mask)
		}
	}
	return text.String()
}

func isNameByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' || b == '_' || b == '.'
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }

// namedValue hides what follows the name at raw[start:end], if that names a secret.
func (r *redactor) namedValue(start, end int) {
	name := r.raw[start:end]
	if !isSecret(name) {
		return
	}
	// In JSON a quote, perhaps escaped, closes the name.
	sign := r.skip(r.skip(end, `\`+quotes), " ")
	switch {
	case r.is(sign, "=") && r.is(start-1, "?&") && !r.is(sign+1, quotes):
		r.hide(sign+1, r.find(sign+1, "&"+quotes+blanks))
	case r.is(sign, "=") && r.is(start-1, ";") && !r.is(sign+1, quotes+"{"):
		r.hide(sign+1, r.find(sign+1, ";\x00"))
	case r.is(sign, "=") && sign == end:
		r.hideValue(sign+1, r.isArgument(start) || r.is(start-1, "=") && r.isArgument(r.wordStart(start)))
	case r.is(sign, "=:") && (sign > end || !r.is(sign+1, " ")) && !strings.EqualFold(name, "authorization"):
		r.hideValue(r.skip(sign+1, " "), false)
	case r.is(sign, ":"):
		r.hideHeader(r.skip(sign+1, " "))
	case r.is(end, blanks) && strings.EqualFold(name, "bearer"):
		r.hide(end+1, r.find(end+1, quotes+blanks))
	case r.is(end, blanks) && r.startsWord(start) && !isSwitch(name) && (name[0] == '-' || strings.Contains(name, "_")):
		if next := r.nextWord(end); !strings.HasPrefix(r.raw[next:], "--") {
			r.hideValue(next, r.is(next-1, "\x00"))
		}
	}
}

// shortOption handles the options whose names do not show that they take a password.
func (r *redactor) shortOption(start, end int) {
	name := r.raw[start:end]
	if option, attached := passwordOption(name); option != "" && r.is(end, blanks) {
		r.option, r.attached = option, attached
	}
	switch {
	case !r.startsWord(start):
	case r.option != "" && strings.HasPrefix(name, r.option):
		value := start + len(r.option)
		if !r.attached && r.is(value, blanks) {
			value = r.nextWord(value)
			// A later -p is the option of the program that this one runs.
			r.option = ""
		}
		r.hideValue(value, r.is(start-1, "\x00"))
	case name == "--user" || name == "--proxy-user" || strings.HasPrefix(name, "-u") || name == "-U":
		user := end + 1
		if r.is(end, ":") {
			user = start + len("-u")
		}
		user = min(user, len(r.raw))
		// A number before the colon is a uid, and what follows is a gid.
		if colon := r.find(user, ":"+blanks); r.is(colon, ":") && (colon == user || !isNumber(r.raw[user:colon])) && !r.is(colon+1, "/") {
			if r.is(user, quotes) {
				r.hide(colon+1, r.valueEnd(user))
			} else {
				r.hideValue(colon+1, r.is(start-1, "\x00"))
			}
		}
	}
}

// credentials hides the user and password of a URL, or the password in user:password@host.
func (r *redactor) credentials(colon int) {
	word := r.raw[colon:r.find(colon, blanks)]
	rest, isURL := strings.CutPrefix(word, "://")
	if !isURL {
		at := strings.LastIndexByte(word, '@')
		// An image's digest follows an @ too, and the port of a URL is no password.
		if at > 0 && !strings.HasPrefix(word[at:], "@sha256:") && !strings.Contains(r.raw[r.wordStart(colon):colon+at], "://") {
			r.hide(colon+1, colon+at)
		}
		return
	}
	start := colon + len("://")
	authority := r.raw[start:r.find(start, "/?#"+blanks)]
	firstHost, _, _ := strings.Cut(strings.TrimRight(authority, quotes+";)"), ",")
	_, port, _ := strings.Cut(firstHost, ":")
	// What is no port is a password, which may hold a slash.
	hasPassword := !isNumber(port) && !strings.HasPrefix(authority, "[") && !strings.Contains(authority, "@")
	isCut := colon+len(word) == len(r.raw)
	switch {
	case start+len(authority) == len(r.raw):
		// The @ that would show this to be credentials may have been cut off.
		r.hide(start, len(r.raw))
	case strings.Contains(authority, "@"):
		r.hide(start, start+strings.LastIndexByte(authority, '@'))
	case hasPassword && strings.Contains(rest, "@"):
		r.hide(start, start+strings.LastIndexByte(rest, '@'))
	case hasPassword && isCut:
		r.hide(start, len(r.raw))
	}
}

// hideValue hides a shell word, or the rest of the argument if the value is known to fill it.
func (r *redactor) hideValue(start int, fillsArgument bool) {
	if fillsArgument {
		r.hide(start, r.find(start, "\x00"))
	} else {
		r.hide(start, r.valueEnd(start))
	}
}

// hideHeader hides a header's value, which may be several words.
func (r *redactor) hideHeader(start int) {
	if r.is(start, quotes) {
		r.hideValue(start, false)
	} else {
		r.hide(start, r.find(start, "\n\x00"+quotes))
	}
}

func (r *redactor) hide(start, end int) {
	for i := start; i < end; i++ {
		r.hidden[i] = true
	}
}
