package cli

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

const prefixes = "kmgt"

var errForm = errors.New("write a number and a unit, such as 64M, 512MiB or 1.5G")

// ParseSize reads sizes such as 64M, 64MB, 64Mi, 64MiB, 1.5g and "64 mb". Every
// unit is a power of 1024, and a whole number with no unit is bytes. A
// fraction is rounded down to a byte. The result fits an int64.
func ParseSize(text string) (uint64, error) {
	n, err := parse(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a size: %w", text, err)
	}
	return n, nil
}

func parse(text string) (uint64, error) {
	text = strings.TrimSpace(text)
	unit := strings.TrimLeft(text, "0123456789.")
	number, ok := new(big.Rat).SetString(strings.TrimSuffix(text, unit))
	if !ok {
		return 0, errForm
	}
	scale, ok := scaleOf(strings.TrimSpace(unit))
	if !ok || scale == 1 && !number.IsInt() {
		return 0, errForm
	}
	number.Mul(number, big.NewRat(scale, 1))
	bytes := new(big.Int).Quo(number.Num(), number.Denom())
	if !bytes.IsInt64() {
		return 0, fmt.Errorf("it must be below %dT", math.MaxInt64>>40+1)
	}
	return bytes.Uint64(), nil
}

func scaleOf(unit string) (int64, bool) {
	unit = strings.TrimSuffix(strings.ToLower(unit), "b")
	if unit == "" {
		return 1, true
	}
	power := strings.IndexByte(prefixes, unit[0]) + 1
	return 1 << (10 * power), power > 0 && (unit[1:] == "" || unit[1:] == "i")
}

// Size is a size in bytes that serves as a pflag.Value.
type Size uint64

// Set reads text as Parse does.
func (f *Size) Set(text string) error {
	n, err := parse(text) // pflag's own message quotes the text.
	if err == nil {
		*f = Size(n)
	}
	return err
}

// String is exact, so that Set reads it back.
func (f *Size) String() string {
	n, unit := uint64(*f), ""
	for _, prefix := range strings.ToUpper(prefixes) {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, string(prefix)
	}
	return strconv.FormatUint(n, 10) + unit
}

// Type names the value in help text.
func (*Size) Type() string { return "size" }
