// Package optional works with figures that may be unknown, which are nil.
package optional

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
