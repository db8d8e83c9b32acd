package job

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// maxAttribute is the kernel's limit on the size of an extended attribute.
const maxAttribute = 64 << 10

// setAttribute keeps a fact about a job on its directory, for resize to read.
func (d dir) setAttribute(name string, value []byte) error {
	if err := unix.Setxattr(d.String(), name, value, 0); err != nil {
		return fmt.Errorf("set %s on %s, which needs Linux 5.7: %w", name, d, err)
	}
	return nil
}

func (d dir) attribute(name string) (value []byte, found bool, err error) {
	value = make([]byte, maxAttribute)
	n, err := unix.Getxattr(d.String(), name, value)
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("read %s of %s: %w", name, d, err)
	}
	return value[:n], true, nil
}
