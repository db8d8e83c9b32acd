//go:build guest

package incidents

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

func forever(variables, command string) func(*trial) {
	return func(r *trial) { r.endure(r.start(variables, command)) }
}

func TestJava(t *testing.T) {
	d := setUp(t, "java -version")
	scene.Shell(t, "cp /payload/classes/* /data/app; cat /data/usr/lib/jvm/default-java/lib/server/libjvm.so >/dev/null")
	// A small container gets this collector, and the guest has too many cores for it to be the default.
	const java = "java -XX:+UseSerialGC -cp /app "
	tooLarge := settings{"limit": "160Mi", "-Xms": "512m", "-Xmx": "512m"}
	heap := want{"program.name": "java", "program.heap_max_bytes": scene.Between{490 * scene.MiB, 512 * scene.MiB}}
	d.try(t, incident{
		name: "java tool options", settings: tooLarge, load: forever("JAVA_TOOL_OPTIONS='-Xms{-Xms} -Xmx{-Xmx}'", java+"App churn"),
		cause: "heap_setting", changes: "-Xms -Xmx", fields: heap, never: "leak",
	}, incident{
		name: "java G1 command line", settings: tooLarge, load: forever("", "java -XX:+UseG1GC -Xms{-Xms} -Xmx{-Xmx} -cp /app App churn"),
		cause: "heap_setting", changes: "-Xms -Xmx", fields: heap, never: "leak",
	}, incident{
		name: "java direct buffers", settings: settings{"limit": "110Mi"}, load: forever("", java+"-Xmx104m App direct"),
		cause: "native_memory", says: "direct buffers", never: "-Xmx",
	}, incident{
		name: "java threads", settings: settings{"limit": "96Mi"}, load: forever("", java+"-Xmx32m App threads"),
		cause: "threads", fields: want{"victims.0.threads": scene.Between{100, 5000}}, says: `with \d{3,} threads`, never: "-Xmx",
	}, incident{
		name: "java heap leak", settings: settings{"limit": "110Mi"}, load: forever("", java+"-Xmx512m App heap"),
		cause: "heap_setting", says: "after collections, so it leaks or needs more", never: "Set -Xmx",
	})
}

// The report needs a day before it lowers a limit, so this shows only that the history has what it then goes by.
func TestAFixedHeapIsKeptForSizingBriefly(t *testing.T) {
	d := startForErrors(t)
	for name, option := range map[string]string{"fixed": "-Xmx200m", "follows": "-XX:MaxRAMPercentage=50"} {
		java := newTrial(t, name, settings{"limit": "400Mi"}).start("", "java -XX:+UseG1GC "+option+" -cp /app App rest")
		scene.Eventually(t, "the JVM's counters", func() bool {
			return strings.Contains(scene.Shell(t, "cat /data/tmp/hsperfdata_*/* || true"), option)
		})
		// A JVM that is starting is read each second. The next has the same pid in its namespace, and so needs the same file.
		time.Sleep(4 * time.Second)
		java.Stop(syscall.SIGTERM)
	}
	d.Stop(syscall.SIGTERM)
	stored := scene.Shell(t, "cat "+d.StateDir+"/history*/*.fine")
	if !regexp.MustCompile(`fixed\.service.*"fixed_heap_bytes":209715200`).MatchString(stored) ||
		!strings.Contains(stored, "follows.service") || regexp.MustCompile(`follows\.service.*fixed_heap_bytes`).MatchString(stored) {
		t.Errorf("want the heap of the first JVM alone in\n%s", stored)
	}
}

func TestNode(t *testing.T) {
	setUp(t, "node -e 0").try(t, incident{
		name: "node options", settings: settings{"limit": "96Mi"},
		load:  forever("API_TOKEN=hunter2 NODE_OPTIONS='--report-dir hunter2 --max-old-space-size=512'", "node /app/server.js 4"),
		cause: "heap_setting", fields: want{"program.heap_options.0": "--max-old-space-size=512"}, never: "hunter2",
	})
}
