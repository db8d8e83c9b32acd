package kube

import (
	"math/big"
	"strconv"
	"strings"
)

// parseQuantity reads a Kubernetes quantity such as 64Mi, 1.5G, 129e6 or 400m
// as whole bytes, rounded up as the kubelet does.
func parseQuantity(text string) (uint64, bool) {
	suffix := strings.TrimLeft(text, "+0123456789.")
	if len(text) > 64 {
		return 0, false
	}
	value, isNumber := new(big.Rat).SetString(text[:len(text)-len(suffix)])
	base, exponent, isSuffix := scale(suffix)
	if !isNumber || !isSuffix {
		return 0, false
	}
	factor := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(base), big.NewInt(max(exponent, -exponent)), nil))
	if exponent < 0 {
		factor.Inv(factor)
	}
	value.Mul(value, factor)
	whole := new(big.Int).Quo(value.Num(), value.Denom())
	if !value.IsInt() {
		whole.Add(whole, big.NewInt(1))
	}
	return whole.Uint64(), whole.IsUint64()
}

// scale returns the power that a quantity's suffix stands for.
func scale(suffix string) (base, exponent int64, ok bool) {
	switch {
	case suffix == "":
		return 10, 0, true
	case len(suffix) == 1:
		i := strings.Index("num kMGTPE", suffix)
		return 1000, int64(i - 3), i >= 0 && suffix != " "
	case suffix[1:] == "i":
		i := strings.Index("KMGTPE", suffix[:1])
		return 1024, int64(i + 1), i >= 0
	}
	exponent, err := strconv.ParseInt(suffix[1:], 10, 8)
	return 10, exponent, err == nil && (suffix[0] == 'e' || suffix[0] == 'E')
}
