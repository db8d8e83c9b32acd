package explain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/oomwhy/oomwhy/exporter/render"
)

// longestCommand is in lines. It also keeps out a name that the daemon cut, which has 512 bytes.
const longestCommand = 5

var plainWord = regexp.MustCompile(`^[\w./-][\w./:@=-]*$`)

// operand keeps a name that starts with a dash from being read as an option.
func operand(name string) []string {
	if strings.HasPrefix(name, "-") {
		return []string{"--", name}
	}
	return []string{name}
}

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// command lays out words so that they can be pasted into a shell, below intro if there is one.
// It gives nothing if they cannot be shown exactly.
func (p page) command(label, intro string, words []string) []string {
	if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return word == "" || render.Text(word) != word }) {
		return nil
	}
	indent := strings.Repeat(" ", labelWidth)
	var lines []string
	line := indent + words[0]
	fits := func(text string) bool { return render.Width(line+text+` \`) <= p.width }
	for _, word := range words[1:] {
		if fits(" " + quote(word)) {
			line += " " + quote(word)
			continue
		}
		lines, line = append(lines, line+` \`), indent
		// A word that is longer than a line goes on in the first column, since an indent would split it in two.
		var part string
		for _, r := range word {
			if !fits(quote(part + string(r))) {
				lines, line, part = append(lines, line+quote(part)+`\`), "", ""
			}
			part += string(r)
		}
		line += quote(part)
	}
	if lines = append(lines, line); len(lines) > longestCommand {
		return nil
	}
	if intro != "" {
		return append(p.list(label, intro), lines...)
	}
	lines[0] = p.style.Paint(render.Bold, label) + lines[0][len(label):]
	return lines
}
