package workload

import (
	"errors"
	"fmt"
	"io"
	"syscall"
)

const (
	// maxFileBytes is above a spec with the largest environment a process can have by default.
	maxFileBytes = 4 << 20
	maxNames     = 1 << 14
)

// rootfs is the directory at which the host's root is mounted.
type rootfs string

func (r rootfs) readFile(path string) ([]byte, error) {
	file, size, err := r.open(path, syscall.S_IFREG)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, maxFileBytes)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(file, data)
	return data, err
}

func (r rootfs) readNames(path string) ([]string, error) {
	dir, _, err := r.open(path, syscall.S_IFDIR)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(maxNames)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return names, err
}
