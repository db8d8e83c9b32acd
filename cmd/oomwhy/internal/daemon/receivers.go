package daemon

// Receivers says where events are sent over HTTP.
type Receivers struct {
	WebhookURL string
}
