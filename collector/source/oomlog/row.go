package oomlog

import (
	"strconv"
	"strings"
)

// layouts has the columns between the pid and the name, by their number, for a table whose
// heading is missing. Of those with seven, the one of 2.6.36 to 3.5 is not told from the others.
var layouts = map[int][]string{
	7:  {"uid", "tgid", "total_vm", "rss", "", "", "oom_score_adj"},
	8:  {"uid", "tgid", "total_vm", "rss", "nr_ptes", "nr_pmds", "swapents", "oom_score_adj"},
	10: {"uid", "tgid", "total_vm", "rss", "rss_anon", "rss_file", "rss_shmem", "pgtables_bytes", "swapents", "oom_score_adj"},
}

// row is one process. Its sizes are in pages, except tableBytes.
type row struct {
	tid, pid, adjustment            int
	uid                             uint32
	comm                            string
	virtual, rss, anon, shmem, swap uint64
	tablePages, tableBytes          uint64
}

func (r row) size(pageSize uint64) uint64 { return (r.rss+r.swap+r.tablePages)*pageSize + r.tableBytes }

func guessColumns(text string) []string {
	var values []int64
	for word := range strings.FieldsSeq(text) {
		n, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			break
		}
		values = append(values, n)
	}
	// No count of pages or of CPUs is as large and as round as bytes of page tables are.
	if len(values) == 7 && values[4] > 0 && values[4]%commonPageSize == 0 {
		return []string{"uid", "tgid", "total_vm", "rss", "pgtables_bytes", "swapents", "oom_score_adj"}
	}
	return layouts[len(values)]
}

func (t *taskTable) parseRow(text string) (row, bool) {
	r, name, ok := t.parseSizes(text)
	r.comm = shortName(name)
	// A row that was wrapped within a number has a column too many, which is no name.
	first, rest := nextWord(name)
	return r, ok && (rest == "" || !isNumber(strings.TrimPrefix(first, "-")))
}

func (t *taskTable) parseSizes(text string) (r row, rest string, ok bool) {
	for _, column := range t.columns {
		var word string
		word, text = nextWord(text)
		signed, err := strconv.ParseInt(word, 10, 45)
		if err != nil {
			return r, "", false
		}
		switch n := uint64(max(signed, 0)); column {
		case "uid":
			r.uid = uint32(signed)
		case "tgid":
			r.pid = int(signed)
		case "total_vm":
			r.virtual = n
		case "rss":
			r.rss = n
		case "rss_anon":
			r.anon = n
		case "rss_shmem":
			r.shmem = n
		case "swapents":
			r.swap = n
		case "nr_ptes", "nr_pmds", "nr_puds":
			r.tablePages += n
		case "pgtables_bytes":
			r.tableBytes = n
		case "oom_score_adj":
			r.adjustment = int(signed)
		}
	}
	return r, text, r.pid > 0
}
