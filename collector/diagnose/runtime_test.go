package diagnose

import (
	"path"
	"strings"
	"testing"

	"github.com/oomwhy/oomwhy/collector/cmdline"
	"github.com/oomwhy/oomwhy/collector/event"
)

func TestHeapSettingsUnder128MiB(t *testing.T) {
	for cause, cmdlines := range map[event.Cause][]string{
		event.CauseHeapSetting: {
			"/opt/jdk/bin/java -Xmx1G -jar a.jar", "java -Xmx128m Main", "java -XX:MaxHeapSize=536870912 Main", "java -Xmx64m -Xmx512m Main",
			"java -cp a.jar -Xmx512m Main", "java -jar -Xmx512m a.jar", "java -Xms2g Main",
			"java -XX:OnOutOfMemoryError=kill -Xmx512m Main", "node --max-old-space-size 512 a.js", "node --inspect-port 9229 --max-old-space-size=512 a.js",
			"node --max-old-space-size-percentage=95 --max-old-space-size=64 a.js",
			"java @options -Xmx512m Main",
			"java -Dtoken -showversion --add-opens a/b=c -Xshare:off -Xmx512m Main", "node --title a --max-heap-size=512 a.js",
			"node --max_old_space_size=512 a.js", "node -r dotenv --max-old-space-size=512 a.js", "node --max-old-space-size-percentage=95 a.js",
		},
		event.CauseHeap: {
			"java -Xmx96m Main", "java -Xmx512m -Xmx64m Main", "java Main -Xmx512m", "java -jar a.jar -Xmx512m", "java -Xms512 -Xmx512k Main",
			"java -Dchild=-Xmx512m Main", "java -XX:MaxRAMPercentage=75 Main", "java -Xmx64m -XX:MaxRAMPercentage=100 Main", "java -Xmx512mb Main",
			"java -XX:MaxRAMPercentage=100.0 Main", "node --max-old-space-size-percentage=50 --max-old-space-size=512 a.js",
			"node a.js --max-old-space-size=512", "node --max-old-space-size=64 a.js", "python3 run.py java -Xmx512m", "dotnet a.dll",
		},
		event.CauseUnknown: {"java -cp a.jar:b.j", "java -Xmx512m @options Main"},
	} {
		for _, line := range cmdlines {
			comm := path.Base(strings.Fields(line)[0])
			// Masking must leave all that the diagnosis reads.
			for _, mode := range []cmdline.Mode{cmdline.Full, cmdline.Redacted} {
				text := mode.Text(strings.ReplaceAll(line+" ", " ", "\x00"))
				if d := Diagnose(alone(running("", task{comm: comm, cmdline: text, anon: 128})).event()); d.Cause != cause {
					t.Errorf("%s: got %s, want %s", text, d.Cause, cause)
				}
			}
		}
	}
}

func TestASuggestedHeapFits(t *testing.T) {
	for _, limit := range []float64{64, 128, 1024, 30000} {
		for _, cmdline := range []string{"java -Xmx64g Main", "java -XX:MaxRAMPercentage=99 Main", "java -XX:MaxRAMFraction=1 Main"} {
			if limit < 250 && !strings.Contains(cmdline, "-Xmx") {
				continue // The JVM takes half of so small a limit.
			}
			fix := Diagnose(alone(running("", task{comm: "java", cmdline: cmdline, anon: limit})).event()).Fix
			option := strings.TrimSuffix(strings.Fields(fix)[1], ",")
			if !strings.HasPrefix(option, "-X") {
				t.Errorf("%q is no option", option)
			}
			if d := Diagnose(alone(running("", task{comm: "java", cmdline: "java " + option + " Main", anon: limit})).event()); d.Cause != event.CauseHeap {
				t.Errorf("under %v MiB, %q leads to %s", limit, fix, d.Cause)
			}
		}
	}
}

func TestASettingIsNotTheCauseOfWhatOthersHeld(t *testing.T) {
	jvm := task{comm: "java", cmdline: "java -Xmx512m Main", anon: 30}
	check(t, map[string]row{
		"another process": {incident: alone(running("", jvm, task{comm: "convert", anon: 98})), cause: "heap", culprit: "app"},
		"tmpfs":           {incident: alone(tenant{tasks: []task{jvm}, shmem: 98}), cause: "shared_memory", culprit: "app"},
	})
}
