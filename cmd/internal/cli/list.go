package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// List is the type of every flag that takes names with commas between them. The
// flag's first use replaces the default, and later ones add to it.
type List struct {
	names *[]string
	given bool
}

// NewList sets *names to its default, and returns the flag's value for it.
func NewList(names *[]string, byDefault ...string) *List {
	*names = byDefault
	return &List{names: names}
}

// Set drops empty names, and the spaces around each.
func (l *List) Set(text string) error {
	reader := csv.NewReader(strings.NewReader(strings.ReplaceAll(strings.TrimSpace(text), "\n", ",")))
	reader.TrimLeadingSpace = true
	fields, err := reader.Read()
	if err != nil && !errors.Is(err, io.EOF) {
		return errors.New("put commas between the names, and double quotes only around a whole name")
	}
	var names []string
	for _, field := range fields {
		name := strings.TrimSpace(field)
		// A forgotten comma would otherwise make one name that matches nothing.
		if strings.ContainsFunc(name, unicode.IsSpace) && !strings.Contains(text, `"`+field+`"`) {
			return fmt.Errorf("put commas between the names, or double quotes around %q if it is one name", name)
		}
		if name != "" {
			names = append(names, name)
		}
	}
	if l.given {
		names = append(*l.names, names...)
	}
	*l.names, l.given = names, true
	return nil
}

// String is empty for an empty list, so that help shows no default.
func (l *List) String() string {
	if len(*l.names) == 0 {
		return ""
	}
	return "[" + strings.Join(*l.names, ",") + "]"
}

// Type is pflag's name for a list, by which completion knows that the flag can be repeated.
func (*List) Type() string { return "stringSlice" }
