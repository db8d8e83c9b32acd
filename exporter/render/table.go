package render

import "strings"

// Column describes one column of a Table.
type Column struct {
	Title string
	// Right aligns the column to the right.
	Right bool
	// Min is the least width, which keeps a live table from shifting.
	Min int
}

// Cell is text, which need not be safe, and its colour.
type Cell struct {
	Text  string
	Color Color
}

// Table aligns cells by display width. Its first column holds names, and gives
// way when the terminal is too narrow.
type Table struct {
	Columns []Column
	Rows    [][]Cell
	// Gap is the number of spaces between columns.
	Gap int
}

const (
	narrowestName = 12
	// widestName keeps one long path from pushing every row's figures away.
	widestName = 72
)

// Lines returns the titles and then one line for each row. With no
// style.Width, nothing is elided.
func (t *Table) Lines(style Style) []string {
	widths := t.widths(style.Width)
	titles := make([]Cell, len(t.Columns))
	for i, column := range t.Columns {
		titles[i] = Cell{column.Title, Bold}
	}
	lines := []string{t.line(titles, widths, style)}
	for _, row := range t.Rows {
		lines = append(lines, t.line(row, widths, style))
	}
	return lines
}

func (t *Table) widths(limit int) []int {
	widths := make([]int, len(t.Columns))
	others := 0
	for i, column := range t.Columns {
		widths[i] = max(column.Min, Width(column.Title))
		for _, row := range t.Rows {
			widths[i] = max(widths[i], Width(Text(row[i].Text)))
		}
		if i > 0 {
			others += t.Gap + widths[i]
		}
	}
	widths[0] = min(widths[0], widestName)
	if limit > 0 {
		widths[0] = min(widths[0], max(limit-others, narrowestName))
	}
	return widths
}

func (t *Table) line(cells []Cell, widths []int, style Style) string {
	var line strings.Builder
	used := 0
	for i, cell := range cells {
		text := Text(cell.Text)
		if style.Width > 0 {
			used += widths[i]
			if used > style.Width {
				break // Half a figure would mislead.
			}
			used += t.Gap
			text = Elide(text, widths[i])
		}
		padding := spaces(widths[i] - Width(text))
		text = style.Paint(cell.Color, text)
		if t.Columns[i].Right {
			line.WriteString(padding + text + spaces(t.Gap))
		} else {
			line.WriteString(text + padding + spaces(t.Gap))
		}
	}
	return strings.TrimRight(line.String(), " ")
}
