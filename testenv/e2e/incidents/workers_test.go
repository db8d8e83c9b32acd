//go:build guest

package incidents

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func TestGunicorn(t *testing.T) {
	const gunicorn = "gunicorn --chdir /app -t 300 shop:app "
	d := setUp(t, gunicorn+"--check-config")
	d.try(t, incident{
		name: "gunicorn", settings: settings{"limit": "150Mi", "--workers": "12"},
		load: func(r *trial) {
			workers, _ := strconv.Atoi(r.settings["--workers"])
			// Workers are added one by one, as under real load, since emulation would start them all in step.
			master := r.start("", gunicorn+"--workers 1")
			for n := 1; r.until("a worker", func() bool { return strings.Count(master.Stdout(), "loaded") >= n }) && n < workers; n++ {
				time.Sleep(time.Second)
				scene.Shell(r.T, fmt.Sprint("kill -TTIN ", master.PID))
			}
		},
		cause: "many_processes", changes: "--workers", never: "leak",
	})
	counts := map[string]bool{}
	t.Run("one cause from kill to kill", func(t *testing.T) {
		r := newTrial(t, "gunicorn loop", settings{"limit": "150Mi"})
		r.start("", gunicorn+"--workers 12")
		kills := want{"kind": "oom_kill", "workload.cgroup": r.Path}
		time.Sleep(10 * time.Second)
		scene.Eventually(t, "12 kills", func() bool { return len(d.ebpf.Events(kills)) >= 12 })
		for _, e := range d.ebpf.Events(kills) {
			if *screens {
				t.Log(e.Text("diagnosis.message"), e.Text("diagnosis.fix"))
			}
			if e.Text("diagnosis.cause") != "many_processes" || !strings.Contains(e.Text("diagnosis.fix"), "--workers") {
				t.Errorf("the diagnosis is %v", e.Get("diagnosis"))
			}
			for _, change := range e.List("diagnosis.changes") {
				counts[change.Text("value")] = true
			}
		}
	})
	for count := range counts {
		t.Run("with "+count+" workers", func(t *testing.T) {
			r := newTrial(t, "gunicorn "+count, settings{"limit": "150Mi"})
			master := r.start("", gunicorn+"--workers "+count)
			if !r.until("every worker", func() bool { return fmt.Sprint(strings.Count(master.Stdout(), "loaded")) == count }) {
				t.Error("it was killed again")
			}
		})
	}
}

func TestPHP(t *testing.T) {
	setUp(t, "php-fpm8.4 -v").try(t, incident{
		name: "php-fpm", settings: settings{"limit": "100Mi", "pm.max_children": "10"},
		load: func(r *trial) {
			scene.Write(r.T, "/data/run/fpm.conf", "[global]\nerror_log=/run/fpm.log\n[www]\nuser=app\nlisten=127.0.0.1:9000\npm=ondemand\npm.max_children="+r.settings["pm.max_children"]+"\n")
			r.start("", "php-fpm8.4 -n -F -y /run/fpm.conf")
			const requests = 10
			var served atomic.Int32
			for range requests {
				if c := r.connect("127.0.0.1:9000"); c.replies != nil {
					_, _ = io.WriteString(c.conn, fastCGI("/app/page.php"))
					go func() {
						// A worker takes its next request only once the last client has hung up.
						defer c.conn.Close()
						if page, _ := io.ReadAll(c.replies); strings.Contains(string(page), "served") {
							served.Add(1)
						}
					}()
					time.Sleep(time.Second)
				}
			}
			r.until("every page", func() bool { return served.Load() == requests })
		},
		cause: "many_processes", changes: "pm.max_children", never: "leak",
	})
}

// fastCGI is a request for a script: the records that begin it, give its parameters, and end those and its input.
func fastCGI(script string) string {
	record := func(kind byte, body string) string {
		return string([]byte{1, kind, 0, 1, 0, byte(len(body)), 0, 0}) + body
	}
	pair := func(name, value string) string {
		return string([]byte{byte(len(name)), byte(len(value))}) + name + value
	}
	return record(1, "\x00\x01\x00\x00\x00\x00\x00\x00") + record(4, pair("SCRIPT_FILENAME", script)+pair("REQUEST_METHOD", "GET")) + record(4, "") + record(5, "")
}

func TestMake(t *testing.T) {
	d := setUp(t, "make --version", "gcc -O2 -S -x c /dev/null -o /dev/null")
	scene.Write(t, "/data/app/table.c", "int table[] = {"+strings.Repeat("1,", 500_000)+"};\n")
	scene.Write(t, "/data/app/Makefile", "all: $(addprefix part,1 2 3 4 5 6 7 8 9 10 11 12 13 14)\npart%:\n\tgcc -O2 -S table.c -o /dev/null\n")
	d.try(t, incident{
		name: "make", settings: settings{"limit": "80Mi"}, load: func(r *trial) { r.finish(r.start("", "make -C /app -j")) },
		cause: "many_processes", says: "Lower -j", never: `leak|at most \d`,
	})
}

func TestPostgreSQL(t *testing.T) {
	const bin, asApp = "/usr/lib/postgresql/17/bin/", "python3 /app/as_app.py "
	d := setUp(t, asApp+bin+"initdb --no-sync --locale C -A trust -D /run/database", bin+"psql --version")
	d.try(t, incident{
		name: "postgres", settings: settings{"limit": "128Mi", "work_mem": "1GB"},
		load: func(r *trial) {
			server := r.start("", asApp+bin+"postgres -D /run/database -k '' -h 127.0.0.1 -c shared_buffers=16MB -c jit=off -c fsync=off -c restart_after_crash=off -c work_mem={work_mem}")
			r.until("the server", func() bool { return strings.Contains(server.Stderr(), "ready to accept") })
			// The clients are in another service.
			clients := newTrial(r.T, "clients", nil)
			var sorts []*scene.Process
			for range 3 {
				sorts = append(sorts, clients.start("", bin+`psql -h 127.0.0.1 -U app postgres -c "select count(*) from (select repeat('x', 900) || generate_series(1, 60000) order by 1 offset 0) sorted"`))
			}
			if r.until("the sorts", func() bool { return !slices.ContainsFunc(sorts, (*scene.Process).Running) }) {
				for _, sort := range sorts {
					r.finish(sort)
				}
			}
		},
		cause: "heap", changes: "work_mem", never: "leak", shows: `postgres: app postgres .*SELECT`,
	})
}
