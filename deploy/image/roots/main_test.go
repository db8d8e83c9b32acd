package main

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"runtime/debug"
	"sort"
	"testing"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func TestAnAuthorityStaysUntilItsLastTrustedCertificateExpires(t *testing.T) {
	const day = 24 * time.Hour
	start := time.Date(2015, 1, 1, 0, 0, 0, 0, time.UTC)
	written := func(date time.Time) []byte {
		var out bytes.Buffer
		if err := write(&out, date); err != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	muchLater := written(start.AddDate(100, 0, 0))
	for root := range bundle.Roots() {
		block := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})
		if root.Constraint == nil {
			if !bytes.Contains(muchLater, block) {
				t.Errorf("an authority with no date is left out:\n%s", block)
			}
			continue
		}
		// The bundle shows its date only by what it refuses.
		distrusted := start.AddDate(0, 0, sort.Search(36500, func(days int) bool {
			return root.Constraint([]*x509.Certificate{{NotBefore: start.AddDate(0, 0, days)}}) != nil
		}))
		for days, want := range map[time.Duration]bool{-1: true, 1: true, 397: true, 398: false} {
			if got := bytes.Contains(written(distrusted.Add(days*day)), block); got != want {
				t.Errorf("%d days after the distrust of %s, the authority is there: %t", days, distrusted.Format(time.DateOnly), got)
			}
		}
	}
}

func TestTheDateIsTheBundlesOwn(t *testing.T) {
	module := &debug.Module{Path: "golang.org/x/crypto/x509roots/fallback", Version: "v0.0.0-20261202032733-168022f7de66"}
	info := &debug.BuildInfo{Deps: []*debug.Module{{Path: "example.com/other", Version: "v0.0.0-20200101000000-abcdef123456"}, module}}
	if date, err := bundleDate(info); err != nil || date.Format(time.DateOnly) != "2026-12-02" {
		t.Errorf("got %s, %v", date, err)
	}
	module.Version = "v0.1.0"
	if date, err := bundleDate(info); err == nil {
		t.Errorf("a version with no date gives %s", date)
	}
}
