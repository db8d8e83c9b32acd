package program

import "github.com/oomwhy/oomwhy/collector/event"

type phpFPM struct{}

func (phpFPM) Runs(p event.ProcessUsage) bool { return named(p.Comm, "php-fpm") }

// Advise mentions the spare servers, since PHP-FPM does not start with more of them than children.
func (phpFPM) Advise(in Incident) Advice {
	return adviseOnPool(in, "pm.max_children", "pm.max_requests", " and pm.*_servers no higher")
}
