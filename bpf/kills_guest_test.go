//go:build guest

package bpf

import (
	"encoding/hex"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// With -v this prints the record in hex, from which a layout's fixture is made.
func TestGuestARecordHasTheDomainsProcesses(t *testing.T) {
	scene.RequireGuest()
	loader, err := NewLoader()
	if err != nil {
		t.Fatal(err)
	}
	for _, how := range []Attach{Fentry, Kprobe} {
		t.Run(string(how), func(t *testing.T) {
			kills, err := loader.Kills(KillOptions{Attach: how, RingBytes: 1 << 16, Cmdlines: true, Killers: []string{"oomd"}})
			if err != nil {
				t.Fatal(err)
			}
			defer kills.Close()
			if kills.ScanErr != nil || kills.CmdlineErr != nil || kills.SignalErr != nil {
				t.Fatalf("scan: %v\ncommand lines: %v\nsignals: %v", kills.ScanErr, kills.CmdlineErr, kills.SignalErr)
			}
			c, _ := scene.NewContainer(t, scene.Limits{Limit: 8})
			c.Start("exec sleep 1000")
			c.Start("sleep 0.2; exec " + scene.Hog(16)).WaitKilled()
			scene.Eventually(t, "the record", func() bool { return kills.Ring.End() > 0 })
			raw, _, _ := kills.Ring.buffer.read(0)
			t.Log(hex.EncodeToString(raw))
			record, err := decode(raw)
			if err != nil {
				t.Fatal(err)
			}
			expectHogAndSleeper(t, record)
		})
	}
}
