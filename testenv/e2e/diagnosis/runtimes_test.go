//go:build guest

package diagnosis

import (
	"encoding/binary"
	"os"
	"testing"

	"github.com/oomwhy/oomwhy/testenv/scene"
)

// inRuntimes starts a command on the disk that `guest -runtimes` attaches.
const inRuntimes = "PATH=/usr/bin exec /bin/chroot /data "

const pythonWorker = `import signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready", flush=True)
signal.sigwait([signal.SIGUSR1])
kept = []
while True:
    kept.append(b"x" * (1 << 20))
    time.sleep(0.15)
`

const nodeLeak = `const kept = [];
setInterval(() => kept.push(new Array(65536).fill(0.5)), 20);
`

// javaLeak is a class file, because a compiler takes minutes under emulation. Its source would be:
//
//	public class Leak {
//		public static void main(String[] args) throws Exception {
//			for (Object[] kept = args; ; Thread.sleep(20)) {
//				Object[] next = new Object[65536];
//				next[0] = kept;
//				kept = next;
//			}
//		}
//	}
func javaLeak() []byte {
	// Version 49 needs no stack maps. The constants are numbered from 1 to 14.
	class := []byte{0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 49, 0, 15}
	for _, text := range []string{"Leak", "java/lang/Object", "java/lang/Thread", "main", "([Ljava/lang/String;)V", "Code", "sleep", "(J)V"} {
		class = append(binary.BigEndian.AppendUint16(append(class, 1), uint16(len(text))), text...)
	}
	return append(class,
		7, 0, 1, 7, 0, 2, 7, 0, 3, // 9 to 11: the three classes
		12, 0, 7, 0, 8, 10, 0, 11, 0, 12, // 12 and 13: Thread.sleep
		3, 0, 1, 0, 0, // 14: 65536
		0, 0x21, 0, 9, 0, 10, 0, 0, 0, 0, // public Leak extends Object, with no interface or field
		0, 1, 0, 9, 0, 4, 0, 5, // one method, public static main
		0, 1, 0, 6, 0, 0, 0, 31, 0, 4, 0, 1, 0, 0, 0, 19, // its code: a stack of 4, 1 local, 19 bytes
		0x12, 14, 0xbd, 0, 10, // ldc, anewarray
		0x59, 0x03, 0x2a, 0x53, 0x4b, // dup, iconst_0, aload_0, aastore, astore_0
		0x10, 20, 0x85, 0xb8, 0, 13, // bipush, i2l, invokestatic
		0xa7, 0xff, 0xf0, // goto the start
		0, 0, 0, 0, 0, 0, // no handlers and no more attributes
	)
}

func TestRuntimes(t *testing.T) {
	if _, err := os.Stat("/data/usr/bin/node"); err != nil {
		t.Fatalf("%v; this test needs `guest -runtimes`, as in `make test SUITES=runtimes`", err)
	}
	scene.Shell(t, "for dir in proc sys dev; do mount --rbind /$dir /data/$dir; done")
	scene.Write(t, "/data/app.py", pythonWorker)
	scene.Write(t, "/data/app.js", nodeLeak)
	scene.Write(t, "/data/Leak.class", string(javaLeak()))
	// A first run charges a runtime's files to the root cgroup. A container would
	// read them again and again near its limit, which takes minutes under emulation.
	warm := func(t *testing.T, command string) { scene.Shell(t, inRuntimes+command) }
	const unread = "nothing makes the runtime wait until its command line has been read"
	startDaemons(t).run(t, []row{
		{name: "python3", arrange: func(t *testing.T) outcome {
			warm(t, "python3 -c 'import signal'")
			return fourWorkers(t, func(queue string, _ bool) string { return inRuntimes + "python3 app.py --queue " + queue })
		}},
		{name: "java", fallbackMayNotKnow: unread, arrange: func(t *testing.T) outcome {
			warm(t, "java -version")
			c, _ := scene.NewContainer(t, limits{Limit: 128})
			c.Start(inRuntimes + "java -Xmx512m Leak").WaitKilled()
			return heapTooLarge(t, c, "java", javaHeapOption, 128)
		}},
		{name: "node", fallbackMayNotKnow: unread, arrange: func(t *testing.T) outcome {
			warm(t, "node -e 0")
			c, _ := scene.NewContainer(t, limits{Limit: 96})
			c.Start(inRuntimes + "node --max-old-space-size=512 app.js").WaitKilled()
			return heapTooLarge(t, c, "node", `--max-old-space-size=(\d+)`, 96)
		}},
	})
}
