package explain

import "slices"

// rank says how long a row is kept when the report is too tall.
type rank int

const (
	spare rank = iota
	minor
	useful
	major
	essential
)

// row is lines that are kept or dropped together.
type row struct {
	rank  rank
	lines []string
}

func ranked(r rank, lines []string) []row {
	if len(lines) == 0 {
		return nil
	}
	return []row{{r, lines}}
}

// table makes a row of each line, with the first few at a higher rank. The first holds the label, and goes last.
func table(lines []string, first int, high, low rank) (rows []row) {
	for i, line := range lines {
		r := low
		if i < first {
			r = high
		}
		rows = append(rows, row{r, []string{line}})
	}
	return rows
}

// fit empties rows until the rest have at most that many lines: the lowest rank first, and in it the last row.
func fit(rows []row, height int) {
	excess := len(linesOf(rows)) - height
	for r := spare; r <= essential; r++ {
		for i := range slices.Backward(rows) {
			if rows[i].rank == r && excess > 0 {
				excess -= len(rows[i].lines)
				rows[i].lines = nil
			}
		}
	}
}

func essentialLines(rows []row) (n int) {
	for _, r := range rows {
		if r.rank == essential {
			n += len(r.lines)
		}
	}
	return n
}

func linesOf(rows []row) (lines []string) {
	for _, r := range rows {
		lines = append(lines, r.lines...)
	}
	return lines
}
