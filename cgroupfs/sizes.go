package cgroupfs

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
)

// Usage reads the memory charged to the cgroup and its descendants, page cache
// included. The root of cgroup v2 has none.
func (c Cgroup) Usage() (uint64, error) {
	return parseFile(c, c.file("memory.usage_in_bytes", "memory.current"), parseNumber)
}

// Peak reads the highest usage ever. cgroup v2 has it from Linux 5.19.
func (c Cgroup) Peak() (uint64, error) {
	return parseFile(c, c.file("memory.max_usage_in_bytes", "memory.peak"), parseNumber)
}

// Limit reads the hard limit, nil if there is none.
func (c Cgroup) Limit() (*uint64, error) {
	return parseFile(c, c.file("memory.limit_in_bytes", "memory.max"), parseLimit)
}

// High reads the throttling limit, nil if there is none, as always on v1.
func (c Cgroup) High() (*uint64, error) {
	if !c.hierarchy.Unified() {
		return nil, nil
	}
	return parseFile(c, "memory.high", parseLimit)
}

// Request reads the memory promised to the cgroup: memory.low, else memory.min,
// or v1's soft limit. It is nil if none is set.
func (c Cgroup) Request() (*uint64, error) {
	if !c.hierarchy.Unified() {
		return parseFile(c, "memory.soft_limit_in_bytes", parseProtection)
	}
	low, lowErr := parseFile(c, "memory.low", parseProtection)
	floor, minErr := parseFile(c, "memory.min", parseProtection)
	return cmp.Or(low, floor), errors.Join(lowErr, minErr)
}

func parseNumber(text string) (uint64, error) {
	return strconv.ParseUint(strings.TrimSpace(text), 10, 64)
}

func parseLimit(text string) (*uint64, error) {
	if strings.TrimSpace(text) == "max" {
		return nil, nil
	}
	n, err := parseNumber(text)
	// v1 prints "unlimited" as 2^63 less a page, whatever the page size is.
	if err != nil || n >= 1<<62 {
		return nil, err
	}
	return &n, nil
}

func parseProtection(text string) (*uint64, error) {
	n, err := parseLimit(text)
	if n == nil || *n == 0 {
		return nil, err
	}
	return n, nil
}
