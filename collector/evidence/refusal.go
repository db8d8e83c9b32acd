package evidence

import (
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/mem"
)

// This file says which limit a refusal was for. The kernel only answers ENOMEM, so its own tests are made again, in its order. It is pure.

// No process has a gap this large in its address space.
const impossibleSize = 1 << 46

// limitBehind returns nil for a refusal that no limit explains, such as a change to pages that are not mapped.
func limitBehind(r *mem.Refusal, node mem.Promises) *event.OOMError {
	e := &event.OOMError{RequestedBytes: new(r.Bytes), Reserving: r.Call == mem.CallMap && !r.Writable}
	over := func(used uint64, limit *uint64) bool { return limit != nil && r.Bytes > mem.Less(*limit, used) }
	switch {
	case r.Call == mem.CallFault && r.HugePageBytes == 0:
		e.Limit, e.LimitBytes, e.Mount = event.LimitTmpfs, new(r.StoreBytes), r.Mount
	// A change in the middle of a mapping makes three of it.
	case r.Call != mem.CallFault && node.MaxMappings > 0 && r.Mappings+2 > node.MaxMappings:
		e.Limit, e.LimitCount = event.LimitMapCount, node.MaxMappings
	case r.Call == mem.CallMap && over(r.MappedBytes, r.AddressLimit):
		e.Limit, e.Setting, e.LimitBytes, e.UsedBytes = event.LimitAddressSpace, event.SettingAddressSpace, r.AddressLimit, new(r.MappedBytes)
	case r.Writable && !r.Shared && over(r.DataBytes, r.DataLimit):
		e.Limit, e.Setting, e.LimitBytes, e.UsedBytes = event.LimitAddressSpace, event.SettingData, r.DataLimit, new(r.DataBytes)
	case r.HugePageBytes > 0:
		e.Limit, e.HugePageBytes, e.Reserving = event.LimitHugePages, r.HugePageBytes, false
		if r.StoreFreeBytes == 0 || r.Call == mem.CallMap && r.StoreFreeBytes < r.Bytes {
			e.LimitBytes, e.UsedBytes = new(r.StoreBytes), new(mem.Less(r.StoreBytes, r.StoreFreeBytes))
		}
	case r.Writable && node.Overcommit == mem.OvercommitStrict:
		// What the process itself was promised has been given back since.
		e.Limit, e.Setting, e.LimitBytes, e.UsedBytes = event.LimitOvercommit, event.SettingStrictOvercommit, new(node.CommitLimitBytes), new(node.CommittedBytes+r.DataBytes)
	case r.Writable && node.Overcommit == mem.OvercommitGuess && node.RAMBytes > 0 && r.Bytes > node.RAMBytes+node.SwapBytes:
		e.Limit, e.LimitBytes = event.LimitOvercommit, new(node.RAMBytes+node.SwapBytes)
	case r.Call == mem.CallMap && r.Bytes >= impossibleSize:
		e.Limit = event.LimitAddressSpace
	default:
		return nil
	}
	return e
}
