package exporter

import (
	"fmt"
	"html"
	"net/http"
)

// landingPage is not exporter-toolkit's: that one runs text/template, which
// makes the linker keep every exported method in the binary.
const landingPage = `<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>oomwhy</title>
<h1>oomwhy</h1>
<p>Says who was OOM-killed on this node, and why. Version %s.</p>
<ul>
<li><a href="metrics">Metrics</a>
<li><a href="-/healthy">Health</a>
<li><a href="-/ready">Readiness</a>
</ul>
<p>For status and events, run <code>oomwhy status</code> or <code>oomwhy tail</code> on the node.</p>
</html>
`

func routes(options Options, daemon Daemon) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", newScrapeHandler(options, daemon))
	mux.Handle("GET /-/healthy", probe("healthy", daemon.Healthy))
	mux.Handle("GET /-/ready", probe("ready", daemon.Ready))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprintf(w, landingPage, html.EscapeString(options.Version))
	})
	return mux
}

func probe(state string, check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, fmt.Sprintf("oomwhy is not %s: %v", state, err), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, "oomwhy is %s.\n", state)
	}
}
