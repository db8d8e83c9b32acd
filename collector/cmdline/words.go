package cmdline

import "strings"

// is says whether there is a byte at i, and it is one of set.
func (r *redactor) is(i int, set string) bool {
	return 0 <= i && i < len(r.raw) && strings.IndexByte(set, r.raw[i]) >= 0
}

// find returns the first index from i on that holds one of set, or the end of the line.
func (r *redactor) find(i int, set string) int {
	for i < len(r.raw) && !r.is(i, set) {
		i++
	}
	return i
}

func (r *redactor) skip(i int, set string) int {
	for r.is(i, set) {
		i++
	}
	return i
}

func (r *redactor) startsWord(i int) bool { return i == 0 || r.is(i-1, blanks+quotes+"=,") }

func (r *redactor) wordStart(i int) int { return strings.LastIndexAny(r.raw[:i], blanks) + 1 }

// nextWord steps over the blank at i. An empty argument is a word.
func (r *redactor) nextWord(i int) int {
	if r.is(i, "\x00") {
		return i + 1
	}
	return r.skip(i, " \t\r\n\\")
}

// isArgument says whether an argument starts at i that is not a shell's script.
func (r *redactor) isArgument(i int) bool {
	if !r.is(i-1, "\x00") {
		return false
	}
	previous := r.raw[r.wordStart(i-1) : i-1]
	isScript := strings.HasPrefix(previous, "-") && strings.HasSuffix(previous, "c") && len(previous) <= len("-euxc")
	return !isScript
}

// valueEnd returns the end of the shell word at i, which never runs past its argument.
func (r *redactor) valueEnd(i int) int {
	var quote byte
	for ; i < len(r.raw) && r.raw[i] != 0; i++ {
		switch {
		case r.raw[i] == '\\' && r.is(i+1, " "+quotes):
			i++
		case r.raw[i] == quote:
			quote = 0
		case quote != 0:
		case r.is(i, quotes):
			quote = r.raw[i]
		case r.is(i, blanks):
			return i
		}
	}
	return i
}
