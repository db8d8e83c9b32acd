package testenv

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// suites says where each series is published. "newest" is whatever came last.
var suites = map[string]string{
	"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie", "6.18": "trixie-backports", "newest": "trixie-backports",
}

// From 6.19 the image is in linux-binary-…, and linux-image-… only depends on it.
var kernelPackage = regexp.MustCompile(`^linux-(image|binary)-(\d+)\.(\d+)\.(\d+)(?:-(\d+)|\+deb\d+)-cloud-amd64$`)

// Kernel is an unpacked Debian kernel package.
type Kernel struct {
	// Dir holds the package's files, with any modules.
	Dir   string
	Image string
}

// FetchKernel returns the cloud kernel of a series, fetching its latest the
// first time: exact versions leave the archive.
func FetchKernel(series string) (Kernel, error) {
	suite, ok := suites[series]
	if !ok {
		return Kernel{}, fmt.Errorf("no kernel series %q; use one of %v", series, slices.Sorted(maps.Keys(suites)))
	}
	dir, err := unpackOnce("kernel-"+series, suite, func() (string, error) {
		names, err := debian("names", suite, "linux-")
		if err != nil {
			return "", err
		}
		return latestKernel(names, series)
	})
	if err != nil {
		return Kernel{}, err
	}
	for _, pattern := range []string{"boot/vmlinuz-*", "usr/lib/modules/*/vmlinuz*"} {
		if images, _ := filepath.Glob(filepath.Join(dir, pattern)); len(images) > 0 {
			return Kernel{dir, images[0]}, nil
		}
	}
	return Kernel{}, fmt.Errorf("no kernel image in %s; remove it to fetch again", dir)
}

// FetchBusybox returns the path of a static busybox.
func FetchBusybox() (string, error) {
	dir, err := unpackOnce("busybox", "trixie", func() (string, error) { return "busybox-static", nil })
	return filepath.Join(dir, "usr/bin/busybox"), err
}

func unpackOnce(name, suite string, choose func() (string, error)) (string, error) {
	packages, err := CacheDir("packages")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(packages, name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	chosen, err := choose()
	if err != nil {
		return "", err
	}
	fmt.Fprintf(os.Stderr, "fetching Debian's %s into %s\n", chosen, dir)
	_, err = debian("unpack", suite, dir, chosen)
	return dir, err
}

func latestKernel(names []string, series string) (string, error) {
	var best string
	var bestRank []int
	for _, name := range names {
		match := kernelPackage.FindStringSubmatch(name)
		if match == nil || (series != "newest" && match[2]+"."+match[3] != series) {
			continue
		}
		var rank []int
		for _, part := range match[2:] {
			n, _ := strconv.Atoi(part)
			rank = append(rank, n)
		}
		if rank = append(rank, strings.Count(name, "binary")); slices.Compare(rank, bestRank) > 0 {
			best, bestRank = name, rank
		}
	}
	if best == "" {
		return "", fmt.Errorf("%s has no %s cloud kernel any more; name another suite in testenv/kernel.go", suites[series], series)
	}
	return best, nil
}
