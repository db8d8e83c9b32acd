package render

import (
	"fmt"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

// When is an event's time in a layout. For a kill from a log that does not fix the
// time, it is the date as the log wrote it, or else the uptime, or else "".
func When(e *event.Event, layout string) string {
	const longestDate = 40
	switch stamp := e.LogStamp; {
	case !e.Time.IsZero():
		return e.Time.Local().Format(layout)
	case stamp != nil && stamp.Text != "":
		return Elide(Text(strings.Join(strings.Fields(stamp.Text), " ")), longestDate)
	case stamp != nil && stamp.UptimeSeconds != nil:
		return fmt.Sprintf("uptime %.0f s", *stamp.UptimeSeconds)
	}
	return ""
}
