package saved

import (
	"encoding/json"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// pieces joins JSON that is spread over lines: by a container runtime, which cuts its
// log's lines at 16 KiB, or by a tool such as jq, which indents it.
type pieces struct {
	// cut is the start of a line that a runtime has cut.
	cut []byte
	// indented is an object so far, and depth counts its open braces.
	indented []byte
	depth    int
	// dropped counts the events that never came to their end.
	dropped int
	// overlong counts the objects that were too large to join.
	overlong int
}

func (p *pieces) open() bool { return len(p.cut) > 0 || p.depth > 0 }

// join returns the text to read in place of a line. whole is false if the line was kept for later.
func (p *pieces) join(line string) (text string, whole bool) {
	piece, last, isPiece := p.runtimePiece(line)
	if !isPiece {
		return p.joinIndented(line)
	}
	if len(p.cut)+len(piece) > event.LongestLine {
		p.drop(&p.cut)
	}
	p.cut = append(p.cut, piece...)
	if !last {
		return "", false
	}
	text, p.cut = string(p.cut), p.cut[:0]
	return text, true
}

// runtimePiece reads a line of stdout in CRI's format, "TIME stdout P|F TEXT", or in Docker's, if it is part of a longer one.
func (p *pieces) runtimePiece(line string) (piece string, last, ok bool) {
	if isISO(line) {
		_, rest, _ := strings.Cut(line, " ")
		piece, ok = strings.CutPrefix(rest, "stdout P ")
		if ok {
			return piece, false, true
		}
		piece, ok = strings.CutPrefix(rest, "stdout F ")
		return piece, true, ok && len(p.cut) > 0
	}
	var record struct{ Log, Stream string }
	if !strings.HasPrefix(line, `{"log":"`) || len(p.cut) == 0 && strings.Contains(line, `\n","stream":`) ||
		json.Unmarshal([]byte(line), &record) != nil || record.Stream != "stdout" {
		return "", false, false
	}
	return record.Log, strings.HasSuffix(record.Log, "\n"), true
}

func (p *pieces) joinIndented(line string) (text string, whole bool) {
	trimmed := strings.TrimSpace(line)
	if p.depth == 0 && strings.TrimLeft(trimmed, "[ ") != "{" {
		return line, true
	}
	if overlong := len(p.indented)+len(trimmed) > event.LongestLine; overlong || p.depth > 0 && !continuesJSON(trimmed) {
		if overlong {
			p.overlong++
		}
		p.depth = 0
		p.drop(&p.indented)
		return line, true
	}
	p.indented = append(p.indented, trimmed...)
	// An indenting tool ends a line with each opening brace, and starts one with each closing brace.
	if strings.HasPrefix(trimmed, "}") {
		p.depth--
	}
	if strings.HasSuffix(trimmed, "{") {
		p.depth++
	}
	if p.depth > 0 {
		return "", false
	}
	text, p.indented = string(p.indented), p.indented[:0]
	return text, true
}

func continuesJSON(text string) bool {
	text = strings.TrimSuffix(text, ",")
	switch text {
	case "{", "[", "{}", "[]", "true", "false", "null":
		return true
	}
	return strings.Trim(text, "-+.eE0123456789") == "" || strings.ContainsAny(text[:1], `"}]`) || strings.HasPrefix(text, `["`)
}

func (p *pieces) drop(held *[]byte) {
	if strings.HasPrefix(string(*held), `{"`+eventMark+`"`) {
		p.dropped++
	}
	*held = (*held)[:0]
}

// end returns how many events were left unfinished, and how many objects were too large.
func (p *pieces) end() (dropped, overlong int) {
	p.drop(&p.cut)
	p.drop(&p.indented)
	dropped, overlong = p.dropped, p.overlong
	*p = pieces{}
	return dropped, overlong
}
