package mem

// OrZero is for sums and comparisons in which an unknown figure counts for nothing. What is reported must keep the nil.
func OrZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// Sum adds the sizes that are known. It is nil if none is.
func Sum(sizes ...*uint64) (total *uint64) {
	for _, size := range sizes {
		if size != nil {
			total = new(OrZero(total) + *size)
		}
	}
	return total
}

// Less is a difference that stops at zero.
func Less(a, b uint64) uint64 { return a - min(a, b) }
