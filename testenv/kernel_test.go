package testenv

import (
	"slices"
	"strings"
	"testing"
)

func TestLatestKernel(t *testing.T) {
	names := []string{
		"linux-image-5.10.0-9-cloud-amd64", "linux-image-5.10.0-32-cloud-amd64", "linux-image-5.10.0-33-amd64",
		"linux-image-6.1.0-50-cloud-amd64", "linux-image-6.1.0-51-cloud-amd64-dbg", "linux-image-6.1.0-52-cloud-amd64-unsigned",
		"linux-image-6.12.9+deb13-cloud-amd64", "linux-image-6.12.100+deb13-cloud-amd64", "linux-headers-6.12.101+deb13-cloud-amd64",
		"linux-image-6.19.14+deb13-cloud-amd64", "linux-image-7.3.1+deb13-cloud-amd64", "linux-binary-7.3.1+deb13-cloud-amd64",
		"linux-image-cloud-amd64", "linux-image-7.4.0+deb13-cloud-arm64", "linux-image-6.12.9+deb13-arm64-16k", "linux-image-6.12.10+deb13-arm64",
	}
	for range 2 {
		for series, want := range map[string]string{
			"5.10": "linux-image-5.10.0-32-cloud-amd64", "6.1": "linux-image-6.1.0-50-cloud-amd64",
			"6.12": "linux-image-6.12.100+deb13-cloud-amd64", "newest": "linux-binary-7.3.1+deb13-cloud-amd64",
			"6.12-arm64-16k": "linux-image-6.12.9+deb13-arm64-16k",
		} {
			if got, err := allSeries[series].latest(names); got != want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", series, got, err, want)
			}
		}
		slices.Reverse(names)
	}
	if _, err := allSeries["6.18"].latest(names); err == nil || !strings.Contains(err.Error(), "trixie-backports has no 6.18 cloud-amd64 kernel") {
		t.Errorf("a series that has left the archive gives %v", err)
	}
}
