package cmdline

import (
	"cmp"
	"slices"
	"strings"
)

const shellVariable = `\$(\{\w+\}|[\w@*?$!#])`

var (
	// shellToken is a separator of commands, a redirection or a word. It knows only the plain part of the
	// language, because a mistake about quotes or nesting would make a program of some argument.
	shellToken = startingWith(`(?s:[ \t]|\\\n)*(?:(&&|\|\||[;|\n]|&(?:\s|$))|(\d*(?:>>|>&|<&|&>|>\||>|<))|` +
		`((?s:[^\s'"\\;&|()<>$` + "`" + `]|\\.|'[^']*'|"(?:[^"\\$` + "`" + `]|\\.|` + shellVariable + `)*"|` + shellVariable + `)+))`)
	shellAssignment = startingWith(`[A-Za-z_]\w*=`)
	// A program follows each of these words.
	shellPrefixes = strings.Fields("exec env nohup sudo time if then elif else while until do ! {")
)

// maskShellText keeps the programs of a shell's -c text, and the separators between them.
// From the first thing that it does not understand, such as $( or a here-document, it masks all.
func maskShellText(text string) string {
	var shown []string
	hide := func() {
		if len(shown) == 0 || shown[len(shown)-1] != mask {
			shown = append(shown, mask)
		}
	}
	atProgram := true
	for text = strings.TrimSpace(text); text != ""; {
		token := shellToken.compiled().FindStringSubmatch(text)
		if token == nil || isBeyondPlainShell(token[3], text[len(token[0]):], token[2]) {
			hide()
			break
		}
		text = text[len(token[0]):]
		switch separator, word := token[1], token[3]; {
		case separator == "\n" && atProgram:
		case separator != "":
			shown, atProgram = append(shown, cmp.Or(strings.TrimSpace(separator), ";")), true
		case word == mask:
			shown = append(shown, mask)
		case atProgram && slices.Contains(shellPrefixes, word):
			shown = append(shown, word)
		case atProgram && shellAssignment.fits(word):
			hide()
		case atProgram && programPath.fits(word):
			shown, atProgram = append(shown, word), false
		default:
			hide()
			atProgram = false
		}
	}
	if len(shown) == 0 {
		return mask
	}
	return strings.Join(shown, " ")
}

// isBeyondPlainShell says whether a token begins something in which a separator need not be followed by a program.
func isBeyondPlainShell(word, rest, redirection string) bool {
	if word == "" {
		return redirection == "<" && strings.HasPrefix(rest, "<")
	}
	isUnfinished := rest != "" && !strings.ContainsAny(rest[:1], " \t\n;&|<>")
	return isUnfinished || word == "case" || word == "[[" || word[0] == '#'
}
