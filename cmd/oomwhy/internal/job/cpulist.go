package job

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// cpuList is a set of CPUs or NUMA nodes, a bit for each.
type cpuList struct{ bits *big.Int }

// parseCPUList reads the kernel's form, such as "0-3,8", with or without spaces.
func parseCPUList(text string) (cpuList, error) {
	list := cpuList{new(big.Int)}
	if text == "" {
		return list, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
		if firstErr != nil || lastErr != nil || first > last || last >= maxCPUs {
			return cpuList{}, fmt.Errorf("%q is not a list of CPUs; write one such as 0-3,8, or auto", text)
		}
		for n := first; n <= last; n++ {
			list.bits.SetBit(list.bits, int(n), 1)
		}
	}
	return list, nil
}

func (l cpuList) String() string {
	var parts []string
	for n := 0; n < l.bits.BitLen(); n++ {
		if l.bits.Bit(n) == 0 {
			continue
		}
		part := strconv.Itoa(n)
		if l.bits.Bit(n+1) == 1 {
			for l.bits.Bit(n+1) == 1 {
				n++
			}
			part += "-" + strconv.Itoa(n)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}

// intersect gives what two lists share, and nothing if either is malformed.
func intersect(a, b string) string {
	listA, errA := parseCPUList(a)
	listB, errB := parseCPUList(b)
	if errA != nil || errB != nil {
		return ""
	}
	return cpuList{listA.bits.And(listA.bits, listB.bits)}.String()
}

// covers says whether all has every member of some.
func covers(all, some string) bool { return intersect(all, some) == intersect(some, some) }

// members spells out a list, and gives nothing if it is malformed.
func members(text string) (numbers []int) {
	list, err := parseCPUList(text)
	if err != nil {
		return nil
	}
	for n := range list.bits.BitLen() {
		if list.bits.Bit(n) == 1 {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// listOf undoes members.
func listOf(cpus []int) string {
	list := cpuList{new(big.Int)}
	for _, n := range cpus {
		list.bits.SetBit(list.bits, n, 1)
	}
	return list.String()
}
