package cgroupfs

// SwapLimit reads how much swap the cgroup's own settings let it use once it is at
// its memory limit, nil if they set no bound. The node may allow less, and on v2 its ancestors may.
func (c Cgroup) SwapLimit() (*uint64, error) {
	if c.hierarchy.Unified() {
		return parseFile(c, "memory.swap.max", parseLimit)
	}
	if swappiness, err := parseFile(c, "memory.swappiness", parseNumber); err == nil && swappiness == 0 {
		return new(uint64), nil
	}
	withSwap, err := parseFile(c, "memory.memsw.limit_in_bytes", parseLimit)
	if withSwap == nil {
		return nil, err
	}
	limit, err := c.Limit()
	if limit == nil {
		return nil, err
	}
	return new(*withSwap - min(*withSwap, *limit)), nil
}
