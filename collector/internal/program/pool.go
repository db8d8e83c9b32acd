package program

import "github.com/oomwhy/oomwhy/collector/event"

// RunsInPools says whether many processes of a name are normally the workers of one server or the
// jobs of one build. Those of any other name may as well be as many separate services.
func RunsInPools(comm string) bool {
	switch Of(event.ProcessUsage{Process: event.Process{Comm: comm}}).(type) {
	case build, postgres, gunicorn, phpFPM:
		return true
	}
	return named(comm, "httpd", "apache", "php-cgi", "lsphp", "uwsgi", "celery", "oracle")
}
