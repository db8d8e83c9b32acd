package render

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Color is the parameter of an SGR escape sequence. The zero Color is plain.
type Color string

// The colours in use.
const (
	Bold    Color = "1"
	Dim     Color = "2"
	Inverse Color = "7"
	Red     Color = "31"
	Green   Color = "32"
	Yellow  Color = "33"
)

// Style is what an output can show. The zero Style suits a pipe.
type Style struct {
	Colors bool
	// Width is the terminal's, or 0 when lines may be of any length.
	Width int
}

// Terminal returns stream's file if that is a terminal, else nil.
func Terminal(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// StyleOf gives colours to a terminal only, unless NO_COLOR or TERM=dumb says no.
func StyleOf(w io.Writer) Style {
	file := Terminal(w)
	if file == nil {
		return Style{}
	}
	width, _ := TerminalSize(file)
	return Style{Colors: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Width: width}
}

// TerminalSize assumes 80 by 24 where, as on a serial console, none is set.
func TerminalSize(terminal *os.File) (width, height int) {
	width, height, err := term.GetSize(int(terminal.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

// Paint colours text, which must already be safe.
func (s Style) Paint(color Color, text string) string {
	if !s.Colors || color == "" || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}
