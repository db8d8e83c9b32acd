package diagnose

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

// realIncidents are the events that testenv/e2e/incidents made, each with the diagnosis that was then applied.
func realIncidents(t *testing.T) map[string]*event.Event {
	files, _ := filepath.Glob("testdata/incidents/*.json")
	events := map[string]*event.Event{}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		events[name] = new(event.Event)
		if err := json.Unmarshal(text, events[name]); err != nil {
			t.Fatal(file, err)
		}
	}
	if len(events) == 0 {
		t.Fatal("there are no fixtures")
	}
	return events
}

func decision(d *event.Diagnosis) string {
	var culprit string
	if d.Culprit != nil {
		culprit = d.Culprit.Cgroup
	}
	return fmt.Sprint(d.Cause, " ", d.Changes, " ", culprit)
}

func TestRealIncidentsKeepTheAdviceThatWorked(t *testing.T) {
	for name, e := range realIncidents(t) {
		if d := Diagnose(e); decision(d) != decision(e.Diagnosis) || d.Fix == "" {
			t.Errorf("%s: got %s (%s), want %s", name, decision(d), d.Fix, decision(e.Diagnosis))
		}
	}
}

func with(e *event.Event, edits ...func(*event.Event)) *event.Event {
	for _, edit := range edits {
		edit(e)
	}
	return e
}

func serving(tasks ...task) *event.Event { return alone(running("", tasks...)).event() }

func resting(e *event.Event) {
	for i := range e.Processes {
		e.Processes[i].Resting = true
	}
}

func mounted(e *event.Event) {
	e.Tmpfs = &event.Tmpfs{Mount: "/tmp", Bytes: *mib(60), Largest: "/tmp/uploads"}
}

func untitled(from int) func(*event.Event) {
	return func(e *event.Event) {
		for i := range e.Processes[from:] {
			e.Processes[from+i].Cmdline = "postgres -D ***"
		}
	}
}

func foreseen(e *event.Event) { e.Kind, e.Victims = event.KindWarning, nil }

func limitOf(n float64) func(*event.Event) {
	return func(e *event.Event) { e.Domain.Memory.LimitBytes, e.Domain.Account.SizeBytes = mib(n), *mib(n) }
}

func jvm(largest, kept, outside float64, options ...string) func(*event.Event) {
	return func(e *event.Event) {
		e.Program = &event.Program{Name: "java", PID: 100, HeapOptions: options, HeapMaxBytes: mib(largest), HeapKeptBytes: mib(kept), OutsideHeapBytes: mib(outside)}
	}
}

func threads(all, fresh int, gained float64) func(*event.Event) {
	return func(e *event.Event) {
		e.Processes[0].Threads, e.Processes[0].NewThreads, e.Processes[0].NewThreadBytes = all, fresh, *mib(gained)
	}
}

// spaced takes MiB, a step apart, and the last is at a time before the kill.
func spaced(before, step time.Duration, sizes ...float64) (samples []event.Sample) {
	for i, size := range sizes {
		samples = append(samples, event.Sample{Time: killTime.Add(-before - step*time.Duration(len(sizes)-1-i)), UsageBytes: *mib(size)})
	}
	return samples
}

func past(earlier, minute []event.Sample) func(*event.Event) {
	return func(e *event.Event) { e.Earlier, e.History = earlier, minute }
}

func TestEachRuleAndItsNearMiss(t *testing.T) {
	java := func(line string, size float64) *event.Event {
		return serving(task{comm: "java", cmdline: line, anon: size})
	}
	redis := func(line string, size float64) task { return task{comm: "redis-server", cmdline: line, anon: size} }
	backends := func(title string, count int, size float64) *event.Event {
		return serving(task{comm: "postgres", cmdline: "postgres: app shop [local] " + title, count: count, anon: size})
	}
	api := func() *event.Event { return serving(task{comm: "api", anon: 100}) }
	climb, stall := spaced(0, 10*time.Second, 40, 50, 60, 70, 80, 90, 100), spaced(0, time.Minute, 100, 100)
	twice := spaced(0, 5*time.Second, 1, 25, 50, 75, 100, 20, 40, 60, 80, 100)
	beside := func(cache, job []event.Sample, request float64) *event.Event {
		return onNode(tenant{name: "cache", tasks: []task{redis("redis-server", 600)}, history: cache},
			tenant{name: "job", tasks: []task{{comm: "python3", anon: 300}}, history: job, request: request}).event()
	}
	steady, ramp := spaced(0, time.Minute, 600, 600), spaced(0, 5*time.Second, 1, 60, 120, 180, 240, 300)
	for name, c := range map[string]struct {
		e *event.Event
		// want is a pattern for the cause, the changes, the message and the fix.
		want string
	}{
		"options from anywhere":        {with(java("java App", 160), jvm(512, 22, 30, "-Xms512m", "-Xmx512m")), `^heap_setting \[{-Xms 96m} {-Xmx 96m}\]`},
		"an initial heap that fits":    {with(java("java -Xms32m -Xmx512m App", 160), jvm(512, 22, 30)), `^heap_setting \[{-Xmx 96m}\]`},
		"an initial heap alone":        {java("java -Xms2g App", 160), `^heap_setting \[{-Xms 96m} {-Xmx 96m}\]`},
		"an option with spaces":        {java("java -XX:OnOutOfMemoryError=kill -9 %p -Xmx1g App", 160), `^heap_setting \[{-Xmx 96m}\]`},
		"a percentage":                 {java("java -XX:MaxRAMFraction=1 App", 1024), `^heap_setting \[{-XX:MaxRAMPercentage 75}\]`},
		"a heap full of live data":     {with(java("java -Xmx512m App", 160), jvm(512, 110, 30)), `^heap_setting \[\] .*leaks or needs more`},
		"direct buffers":               {with(java("java -Xmx104m App", 110), jvm(104, 1, 90)), `^native_memory \[\] .*direct buffers`},
		"the same without counters":    {java("java -Xmx104m App", 110), `^heap_setting \[\]`},
		"a small JVM's own overhead":   {with(java("java -Xmx104m App", 110), jvm(104, 10, 45)), `^heap_setting \[{-Xmx 48m}\]`},
		"another process's counters":   {with(java("java App", 110), jvm(104, 1, 90), func(e *event.Event) { e.Program.PID++ }), `^heap \[\]`},
		"a heap that will level off":   {with(java("java -Xmx96m App", 130), limitOf(160), foreseen, jvm(96, 10, 40)), `^heap \[\] .*should level off`},
		"threads":                      {with(api(), threads(500, 400, 60)), `^threads \[\] .*500 threads`},
		"many threads, none new":       {with(api(), threads(500, 0, 0)), `^heap `},
		"new threads that took little": {with(api(), threads(500, 400, 10)), `^heap `},
		"more than their stacks":       {with(api(), threads(70, 60, 95)), `^heap `},
		"NODE_OPTIONS": {with(serving(task{comm: "node", cmdline: "node a.js", anon: 96}), func(e *event.Event) {
			e.Program = &event.Program{Name: "node", PID: 100, HeapOptions: []string{"--max-old-space-size=512"}}
		}), `^heap_setting \[{--max-old-space-size 48}\]`},

		"no maxmemory":             {serving(redis("redis-server --port 1", 80)), `^cache_setting \[{maxmemory 32mb}\]`},
		"a maxmemory too large":    {serving(redis("redis-server --maxmemory 75mb", 80)), `^cache_setting \[{maxmemory 32mb}\]`},
		"a maxmemory that fits":    {serving(redis("redis-server --maxmemory 20mb", 80)), `^heap \[\] .*buffers of clients`},
		"only its title":           {serving(redis("redis-server *:6379", 80)), `^unknown \[\] .*Set maxmemory`},
		"a save":                   {serving(redis("redis-server", 41), redis("redis-rdb-bgsave *:6379", 39)), `^copy_on_write \[{limit 104Mi}\]`},
		"two servers":              {serving(redis("redis-server *:1", 41), redis("redis-server *:2", 39)), `^unknown \[\]`},
		"memcached":                {serving(task{comm: "memcached", cmdline: "memcached -m128", anon: 80}), `^cache_setting \[{-m 61}\]`},
		"its default":              {serving(task{comm: "memcached", anon: 48}), `^cache_setting \[{-m 35}\]`},
		"memcached that fits":      {with(serving(task{comm: "memcached", anon: 66}), limitOf(80), foreseen), `^heap \[\] .*should level off`},
		"killed though it fits":    {serving(task{comm: "memcached", cmdline: "memcached -m 16", anon: 80}), `^heap \[\] .*connections`},
		"sorts":                    {backends("SELECT", 3, 40), `^heap \[{work_mem 10MB}\]`},
		"one title among them":     {with(backends("SELECT", 3, 40), untitled(1)), `^heap \[{work_mem 10MB}\]`},
		"no title":                 {with(backends("SELECT", 3, 40), untitled(0)), `^heap \[\] .*Look at work_mem`},
		"a work_mem that is small": {with(backends("SELECT", 3, 40), func(e *event.Event) { e.Processes[0].StartedAs = "postgres -c work_mem=4MB" }), `^heap \[\] .*work_mem is small`},
		"an index build":           {backends("CREATE INDEX", 1, 120), `^heap \[\] .*maintenance_work_mem`},
		"idle sessions":            {backends("idle", 3, 40), `^heap \[\] .*idle sessions`},
		"many small backends":      {backends("SELECT", 60, 3), `^many_processes \[\] .*max_connections`},
		"MySQL":                    {serving(task{comm: "mysqld", anon: 200}), `^heap \[\] .*Check that innodb`},
		"resting workers":          {with(serving(task{comm: "gunicorn", count: 8, anon: 20}), resting), `^many_processes \[{--workers 6}\]`},
		"few large workers":        {with(serving(task{comm: "php-fpm8.4", count: 4, anon: 40}), resting), `^many_processes \[{pm.max_children 2}\]`},
		"workers that still grow":  {serving(task{comm: "gunicorn", count: 8, anon: 20}), `^many_processes \[\] .*Lower --workers`},
		"one worker that leaks":    {with(serving(task{comm: "gunicorn", anon: 100}, task{comm: "gunicorn", count: 3, anon: 15}), resting), `^heap \[\] .*far larger than most`},
		"a few swollen workers":    {serving(task{comm: "php-fpm", anon: 120}, task{comm: "php-fpm", anon: 70}, task{comm: "php-fpm", anon: 50}, task{comm: "php-fpm", count: 18, anon: 3}), `^heap \[\] .*pm.max_requests`},
		"unknown workers":          {with(serving(task{comm: "worker", count: 8, anon: 20}), resting), `^many_processes \[{concurrency 7}\]`},
		"jobs of make":             {with(serving(task{comm: "python3", count: 8, anon: 20}, task{comm: "make", anon: 1}), resting), `^many_processes \[\] .*Lower -j`},

		"files in a tmpfs":       {with(alone(tenant{tasks: []task{{comm: "api", anon: 5}}, shmem: 60}).event(), mounted), `^shared_memory .*tmpfs at /tmp .*in /tmp/uploads`},
		"a segment of that size": {with(serving(task{comm: "api", anon: 5, shmem: 60}), mounted), `^shared_memory \[\] Shared memory`},

		"a climb and a stall":       {with(api(), past(spaced(2*time.Minute, 20*time.Second, 20, 40, 60, 80, 100), stall)), `^heap \[\] .*stalling for 120 s.*leaks`},
		"a warm-up long ago":        {with(api(), past(spaced(time.Hour, 20*time.Second, 20, 40, 60, 80, 100), stall)), `^heap \[{limit 128Mi}\]`},
		"growth from a level":       {with(api(), past(spaced(2*time.Minute, time.Hour, 40, 40), climb)), `had kept to 40 MiB for 61m`},
		"growth since a restart":    {with(api(), past(nil, twice), func(e *event.Event) { e.Victims[0].StartTime = killTime.Add(-21 * time.Second) }), `may only need more`},
		"the same from one process": {with(api(), past(nil, twice)), `Make api use less`},
		"growth from its start":     {with(api(), past(nil, climb)), `^heap \[\] .*may only need more`},
		"the job that grew":         {beside(steady, ramp, 0), `^heap \[\] python3 .*limit job/`},
		"within its request":        {beside(steady, ramp, 400), `^cache_setting .* redis-server`},
		"both steady":               {beside(steady, spaced(0, time.Minute, 300, 300), 0), `^cache_setting .* redis-server`},
		"the larger one grew too":   {beside(spaced(0, 5*time.Second, 100, 200, 300, 400, 500, 600), ramp, 0), `^cache_setting .* redis-server`},
	} {
		d := Diagnose(c.e)
		if got := fmt.Sprint(d.Cause, " ", d.Changes, " ", d.Message, " ", d.Fix); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s: got %s\nwant %s", name, got, c.want)
		}
	}
}
