package oomlog

import (
	"regexp"
	"strings"
	"sync"
)

// This file knows the sentences of a report by their own words, so that they can be found behind any prefix.

// Sentence is one kind of line that the OOM killer, or a killer outside the kernel, writes.
type Sentence struct {
	// Place orders the sentences as a report has them. It is 0 for one whose place varies.
	Place int
	// AfterName says that a process's name comes before the words by which the sentence is found.
	AfterName bool
	// Figures says that it is a list of figures, which may also be the wrapped rest of another sentence.
	Figures bool
	// OpenEnded says that it ends in a number or a name that is used, so that it looks whole with that cut.
	OpenEnded bool
	// Killer is the program that writes it, or "" for the kernel.
	Killer string

	starts []string
	// begins, if set, must hold of the text from the start on.
	begins func(string) bool
	whole  func() *regexp.Regexp
}

// Whole says whether a text is all of such a sentence, and not one that has been cut or wrapped.
func (s *Sentence) Whole(text string) bool { return s.whole().MatchString(text) }

// shaped compiles a pattern at its first use, since the daemon needs none of them.
func shaped(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^(?:` + pattern + `)$`) })
}

const (
	sizePairs  = `(?: +[A-Za-z_()]+: ?\d+[kK]B| +pages_scanned:\d+| +all_unreclaimable\? (?:yes|no))`
	reason     = `(?:Out of memory|Memory cgroup out of memory|No available memory)(?: \(\w+\))?: `
	zoneNames  = `(?:DMA|DMA32|Normal|HighMem|Movable|Device)`
	invokedKey = " invoked oom-killer"
)

var (
	invoked = &Sentence{Place: 1, AfterName: true, whole: shaped(`.* invoked oom-killer: gfp_mask=0x\w+(?:\([\w|]*\))?,(?: nodemask=\S+)? +order=-?\d+(?:, oom\w+=-?\d+)+`)}
	cpuset  = &Sentence{AfterName: true, whole: shaped(`.* cpuset=\S* mems_allowed=[\d,-]*\d`)}
	frame   = &Sentence{whole: shaped(`.*`)}
	slabRow = &Sentence{Place: 9, whole: shaped(`.*`)}
	reasons = []string{"Out of memory", "Memory cgroup out of memory", "No available memory (MPOL_BIND)"}
	digits  = strings.Split("0123456789", "")
)

var sentences = []*Sentence{
	{starts: []string{"sysrq: ", "SysRq : "}, begins: has("Manual OOM execution"), whole: shaped(`.*execution`)},
	{Place: 2, starts: []string{"CPU: ", "Pid: "}, begins: has("omm: "), whole: shaped(`.*omm: .* (?:Not tainted|Tainted:).*`)},
	{starts: []string{"Workqueue: events"}, whole: shaped(`.*`)},
	{Place: 3, OpenEnded: true, starts: []string{"Task in /"}, whole: shaped(`.* killed as a result of limit of /.*`)},
	{Place: 4, starts: []string{"memory: usage "}, whole: shaped(counterShape)},
	{Place: 5, starts: []string{"memory+swap: usage ", "swap: usage ", "kmem: usage "}, whole: shaped(counterShape)},
	{Place: 6, OpenEnded: true, starts: []string{statsStart}, whole: shaped(`Memory cgroup stats for /(?:[^\n]*:(?: [a-z_]+:\d+KB)* unevictable:\d+KB|(?:\S*|[^\n:]*):(?:\n *\w+ \d+)*\n?)`)},
	{Place: 7, OpenEnded: true, starts: statKeys(), begins: endsInOneNumber, whole: shaped(`\w+ \d+(?:\n *\w+ \d+)*\n?`)},
	{Place: 3, starts: []string{"Mem-Info:", "Mem-info:"}, whole: shaped(`\S+`)},
	{Figures: true, OpenEnded: true, starts: figureKeys(), begins: startsWithPair, whole: shaped(`[a-z_]+:\d+(?:[kK]B)?(?:` + sizePairs + `|[\n ]+[a-z_]+:\d+)*`)},
	{Place: 5, starts: []string{"Node ", "DMA ", "DMA32 ", "Normal ", "HighMem ", "Movable "}, begins: has(" free:", " active_anon:"),
		whole: shaped(`(?:Node \d+ ?)?` + zoneNames + `?` + sizePairs + `* (?:all_unreclaimable\? (?:yes|no)|free_cma:\d+kB)` + sizePairs + `*`)},
	{Place: 6, starts: []string{"Node ", "DMA: ", "DMA32: ", "Normal: ", "HighMem: ", "Movable: "}, begins: isFreeList,
		whole: shaped(`(?:Node \d+ )?` + zoneNames + `:(?: \d+\*\d+kB(?: \([A-Z]+\))?)+ = \d+kB`)},
	{Place: 7, starts: []string{"Node "}, begins: has(" hugepages_total="), whole: shaped(`Node \d+(?: hugepages_[a-z]+=\d+)+kB`)},
	{Place: 8, starts: []string{"Free swap ", "Total swap "}, whole: shaped(`\w+ swap += -?\d+kB`)},
	{Place: 8, starts: digits, begins: isTotal, whole: shaped(`\d+ (?:` + strings.Join(totalNames, "|") + `)`)},
	{Place: 9, starts: []string{"Unreclaimable slab info:"}, whole: shaped(`.*info:`)},
	{Place: 10, starts: []string{"["}, begins: isHeading, whole: shaped(`\[ *pid *\](?: +(?:uid|tgid|total_vm|rss|rss_anon|rss_file|rss_shmem|cpu|oom_adj|nr_p\w\ws|pgtables_bytes|swapents|oom_score_adj))+ +name`)},
	{Place: 11, OpenEnded: true, starts: []string{"["}, begins: isRow, whole: shaped(`\[ *\d+\](?: +-?\d+){6,12} +(?:-?\d*[^\d -]|-\D)(?:.{0,14}|.*\\x.*)`)},
	{Place: 12, starts: []string{summaryStart}, whole: shaped(`oom-kill:constraint=CONSTRAINT_[A-Z_]+,(?:nodemask=\S+,cpuset=.*,mems_allowed=[\d,-]+)?(?:,?(?:oom_memcg=.*|global_oom),task_memcg=.*)?,task=.*,pid=\d+,uid=\d+`)},
	{Place: 13, starts: reasons, begins: isChoice, whole: shaped(reason + `[Kk]ill process \d+ \(.*\) score \d+ or (?:sacrifice|a) child`)},
	{Place: 14, starts: append(reasons, "Killed process "), begins: isVerdict,
		whole: shaped(`(?:` + reason + `)?Killed process \d+(?:, UID \d+,)? \(.*\)(?:,? (?:UID \d+, )?(?:total-vm|vsz):\d+kB(?:,? [\w-]+:-?\d+(?:kB)?)*)?\.?|` +
			`.* no killable processes.*|.* is already exiting.*`)},
	{starts: []string{"Tasks in /"}, whole: shaped(`.* are going to be killed due to memory.oom.group set`)},
	{Place: 15, starts: []string{"Kernel panic - not syncing: "}, whole: shaped(`.*`)},
	{Killer: earlyoom, starts: []string{"sending SIGTERM to process ", "sending SIGKILL to process "}, whole: shaped(`.* to process \d+ (?:uid \d+ )?".*": .* VmRSS \d+ MiB.*`)},
	{Killer: earlyoom, starts: earlyoomFailures, whole: shaped(`.*`)},
	{Killer: oomd, starts: []string{"Killed /", "Marked /"}, whole: shaped(`\w+ /\S* (?:for killing )?due to (?:memory|swap) .*`)},
}

const counterShape = `\S+ usage \d+kB, limit \d+kB, failcnt \d+`

// statKeys are the lines of memory.stat that are used.
func statKeys() (keys []string) {
	for key := range strings.FieldsSeq("anon file kernel kernel_stack pagetables percpu sock shmem zswap file_dirty file_writeback unevictable hugetlb " +
		"slab slab_reclaimable slab_unreclaimable active_file inactive_file cache rss dirty writeback swap") {
		keys = append(keys, key+" ", "total_"+key+" ")
	}
	return keys
}

// figureKeys are those with which a line of the host's totals, or the rest of a wrapped one, can begin.
func figureKeys() []string {
	return strings.Fields("active_anon: inactive_anon: isolated_anon: active_file: inactive_file: isolated_file: unevictable: dirty: writeback: " +
		"slab_reclaimable: slab_unreclaimable: mapped: shmem: pagetables: sec_pagetables: kernel_misc_reclaimable: free: free_pcp: free_cma:")
}

type start struct {
	words    string
	sentence *Sentence
}

var byFirstByte = sync.OnceValue(func() *[256][]start {
	var index [256][]start
	for _, sentence := range sentences {
		for _, words := range sentence.starts {
			index[words[0]] = append(index[words[0]], start{words, sentence})
		}
	}
	return &index
})

// Find returns the first sentence in a line and where it starts, or nil. What follows that start belongs
// to the sentence, so a name in it that looks like another sentence is not taken for one.
func Find(line string) (sentence *Sentence, at int) {
	sentence, at = findByStart(line)
	// The name that comes first may itself look like the start of a sentence.
	if end := strings.Index(line, invokedKey); end >= 0 && (sentence == nil || at >= end-commLength) {
		return invoked, end
	}
	if end := strings.Index(line, " cpuset="); end >= 0 && (sentence == nil || at >= end-commLength) && strings.Contains(line[end:], " mems_allowed=") {
		return cpuset, end
	}
	switch {
	case sentence != nil:
		return sentence, at
	case driverOf(line) != "":
		return frame, startOfLast(line, 2)
	case isSlabRow(line):
		return slabRow, startOfLast(line, 3)
	}
	return nil, 0
}

func findByStart(line string) (*Sentence, int) {
	index := byFirstByte()
	for at := range len(line) {
		if at > 0 && line[at] != '[' && inWord(line[at-1]) {
			continue
		}
		for _, s := range index[line[at]] {
			if rest := line[at:]; strings.HasPrefix(rest, s.words) && (s.sentence.begins == nil || s.sentence.begins(rest[:min(len(rest), longestStart)])) {
				return s.sentence, at
			}
		}
	}
	return nil, 0
}

// longestStart is enough of a sentence to know it by. It keeps the search of a long line from taking quadratic time.
const longestStart = 80

func inWord(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' || b == '_' || b == '/' || b == '.' || b == '+' || b == '*'
}

// startOfLast returns where the last words of a line start.
func startOfLast(line string, words int) int {
	for range words {
		line = strings.TrimRight(line, " ")
		line = line[:strings.LastIndexByte(line, ' ')+1]
	}
	return len(line)
}

// has is true of a text whose first words have any of some parts.
func has(parts ...string) func(string) bool {
	return func(text string) bool {
		for _, part := range parts {
			if strings.Contains(text, part) {
				return true
			}
		}
		return false
	}
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

func endsInOneNumber(text string) bool {
	text, _, _ = strings.Cut(text, "\n")
	_, value := nextWord(text)
	return isNumber(value)
}

func startsWithPair(text string) bool {
	_, value, _ := strings.Cut(text, ":")
	return isNumber(value[:min(len(value), 1)])
}

func isFreeList(text string) bool {
	_, blocks, _ := strings.Cut(text, ": ")
	count, _, found := strings.Cut(blocks, "*")
	return found && isNumber(count)
}

func isTotal(text string) bool {
	count, rest := nextWord(text)
	for _, name := range totalNames {
		if strings.HasPrefix(rest, name) {
			return isNumber(count)
		}
	}
	return false
}

func isSlabRow(line string) bool {
	if !strings.HasSuffix(line, "KB") {
		return false
	}
	used, total := nextWord(line[startOfLast(line, 2):])
	_, usedOK := kilobytes(used)
	_, totalOK := kilobytes(strings.TrimLeft(total, " "))
	return usedOK && totalOK
}

func isHeading(text string) bool {
	first, _, closed := strings.Cut(text[1:], "]")
	return closed && strings.TrimSpace(first) == "pid"
}

// isRow asks for a pid, a uid and one more number.
func isRow(text string) bool {
	pid, rest, _ := strings.Cut(text[1:], "] ")
	uid, rest := nextWord(rest)
	tgid, _ := nextWord(rest)
	return isNumber(strings.TrimLeft(pid, " ")) && isNumber(uid) && isNumber(tgid)
}

func isChoice(text string) bool {
	_, rest := cutReason(text)
	return strings.HasPrefix(rest, "Kill process") || strings.HasPrefix(rest, "kill process")
}

// isVerdict tells the kernel's words from any program's "Out of memory", also where they are cut short.
func isVerdict(text string) bool {
	if rest, short := strings.CutPrefix(text, "Killed process "); short {
		return isNumber(rest[:min(len(rest), 1)])
	}
	_, rest, _ := strings.Cut(text, ": ")
	for _, words := range []string{"Killed process ", "Kill process ", "OOM victim "} {
		if strings.HasPrefix(rest, words) || strings.HasPrefix(words, strings.TrimSuffix(rest, ">")) && strings.Contains(text, ":") {
			return true
		}
	}
	return strings.HasPrefix(text, "Out of memory and no killable")
}
