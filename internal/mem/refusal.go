package mem

// Call is how a process asked for the memory that it was refused.
type Call uint32

// The calls. A fault is the first touch of a page of a mapped file, and its refusal is a SIGBUS.
const (
	CallMap Call = iota + 1
	CallProtect
	CallFault
)

// Refusal is a request for memory that the kernel refused, with what the process held and was allowed at that moment.
type Refusal struct {
	Call Call
	// Bytes is what was asked for or, at a fault, the size of the mapping.
	Bytes uint64
	// Writable and Shared describe the mapping.
	Writable, Shared bool
	// MappedBytes is what RLIMIT_AS bounds, and DataBytes what RLIMIT_DATA does. A limit that is not set is nil.
	MappedBytes, DataBytes  uint64
	AddressLimit, DataLimit *uint64
	Mappings                uint64
	// StoreBytes is the size of the tmpfs or of the pool of huge pages behind the file, and Mount the last part of the path of a tmpfs.
	StoreBytes uint64
	Mount      string
	// HugePageBytes is 0 unless the store is a pool. StoreFreeBytes is what that has neither given out nor promised.
	HugePageBytes, StoreFreeBytes uint64
}

// The values of vm.overcommit_memory under which the kernel refuses anything.
const (
	OvercommitGuess  = 0
	OvercommitStrict = 2
)

// Promises is how much the node's kernel will promise, and has.
type Promises struct {
	Overcommit, MaxMappings          uint64
	RAMBytes, SwapBytes              uint64
	CommitLimitBytes, CommittedBytes uint64
}
