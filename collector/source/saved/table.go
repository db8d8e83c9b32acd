package saved

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
)

// headerLines is how far into a source the header of a CSV file is looked for. A title may come before it.
const headerLines = 5

// longestRow bounds what a quotation mark that is never closed can swallow.
const longestRow = 256 << 10

// table reads an export in CSV, which it knows by a header that names a column of messages.
type table struct {
	tried   int
	comma   rune
	columns []string
	// row has the lines of a row so far, while a quotation mark is open.
	row []byte
}

// takes reads a line if it is the header or part of a row.
func (t *table) takes(line []byte, r *reader) bool {
	if t.columns == nil {
		if t.tried == headerLines {
			return false
		}
		t.tried++
		return t.readHeader(clean(string(line)))
	}
	t.row = append(t.row, line...)
	if bytes.Count(t.row, []byte(`"`))%2 == 1 && len(t.row) < longestRow {
		t.row = append(t.row, '\n')
		return true
	}
	row := t.row
	t.row = t.row[:0]
	if !r.wants(row) || r.readJSON(string(row), 0) {
		return true
	}
	values := split(string(row), t.comma)
	if len(values) != len(t.columns) {
		// It is no row, or its message has commas that nobody quoted.
		for line := range strings.SplitSeq(string(row), "\n") {
			r.addLine(clean(line))
		}
		return true
	}
	var entry record
	for i, value := range values {
		entry.set(t.columns[i], value)
	}
	r.addWanted(entry)
	return true
}

func (t *table) readHeader(line string) bool {
	for _, comma := range ",;\t" {
		var entry record
		names := split(line, comma)
		isMessage := func(name string) bool { return entry.field(name) == &entry.message }
		if len(names) > 1 && slices.ContainsFunc(names, isMessage) && !strings.ContainsAny(line, "{:") {
			t.comma, t.columns = comma, names
			return true
		}
	}
	return false
}

// split returns nil for a row that is not valid.
func split(row string, comma rune) []string {
	reader := csv.NewReader(strings.NewReader(row))
	reader.Comma = comma
	values, err := reader.Read()
	if err != nil {
		return nil
	}
	return values
}
