package event

// LogStamp is how a kernel log dated an event. It is all that is known of the time
// where the log gives no year or no time zone, and the event then has no Time.
type LogStamp struct {
	// Text is the date and time as the log wrote them.
	Text string `json:"text,omitempty"`
	// UptimeSeconds is the time since the boot.
	UptimeSeconds *float64 `json:"uptime_seconds,omitempty"`
}
