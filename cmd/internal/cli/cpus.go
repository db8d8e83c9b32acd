package cli

import (
	"errors"
	"strconv"
	"strings"
)

// CPUs is an amount of CPU time, counted in CPUs.
type CPUs float64

// Set reads a number such as 1.5, or thousandths as Kubernetes writes them, such as 500m.
func (c *CPUs) Set(text string) error {
	number, thousandths := strings.CutSuffix(strings.TrimSpace(text), "m")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil {
		return errors.New("use a number of CPUs such as 2, 0.5 or 500m")
	}
	if thousandths {
		n /= 1000
	}
	*c = CPUs(n)
	return nil
}

// String is exact, so that Set reads it back.
func (c *CPUs) String() string { return strconv.FormatFloat(float64(*c), 'g', -1, 64) }

// Type names the value in help text.
func (*CPUs) Type() string { return "number" }
