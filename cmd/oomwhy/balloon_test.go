package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// heapHost gives a balloon a little of Go's heap.
type heapHost struct{}

func (heapHost) HasSwap() bool                { return false }
func (heapHost) Map(size int) ([]byte, error) { return make([]byte, size), nil }
func (heapHost) Lock([]byte) error            { return nil }
func (heapHost) Populate([]byte)              {}

func TestBalloon(t *testing.T) {
	inflate := func(args string) outcome {
		root := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
		root.AddCommand(newBalloonCommand(heapHost{}))
		return invoke(t.Context(), root, strings.Fields("balloon "+args)...)
	}
	want := outcome{stdout: "balloon: 128 KiB of 192 KiB\nballoon: 192 KiB of 192 KiB\nballoon: holding for 1ms\n"}
	if got := inflate("192kb --step 128Ki --interval 0 --hold 1ms"); got != want {
		t.Errorf("got %+v", got)
	}
	for args, want := range map[string]string{
		"": "such as 256M", "lots": "such as 64M", "0": "above zero", "1K --step 0": "above zero",
		"1K --step big": "such as 64M", "1K --interval -1s": "negative",
	} {
		inflate(args).refused(t, want)
	}
}
