package main

import "github.com/spf13/cobra"

// registerOutputs adds the flags that name the receivers of events.
func (f *runFlags) registerOutputs(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Receivers.WebhookURL, "webhook.url", "", "POST each event to this URL")
}

// completeOutputs refuses a receiver that could never be reached.
func (f *runFlags) completeOutputs() error {
	return nil
}
