package runtimes

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

// published lays counters out as HotSpot does. Numbers are in MiB, but for counts of collections.
func published(values map[string]any) []byte {
	le := binary.LittleEndian
	data := le.AppendUint32(le.AppendUint32(append([]byte(countersMagic+"\x01\x02\x00\x01"), make([]byte, 16)...), prologueSize), uint32(len(values)))
	for name, value := range values {
		kind, body := byte('B'), []byte(fmt.Sprint(value)+"\x00")
		if n, ok := value.(int); ok && strings.HasSuffix(name, "invocations") {
			kind, body = 'J', le.AppendUint64(nil, uint64(n))
		} else if ok {
			kind, body = 'J', le.AppendUint64(nil, uint64(n)*mebibyte)
		}
		start := uint32(headSize + len(name) + 1)
		data = append(le.AppendUint32(le.AppendUint32(le.AppendUint32(data, start+uint32(len(body))), headSize), 0), kind, 0, 0, 0)
		data = slices.Concat(le.AppendUint32(data, start), []byte(name+"\x00"), body)
	}
	return data
}

func heapOf(policy string, minor, full, eden int) []byte {
	const young, old = "sun.gc.generation.0.", "sun.gc.generation.1."
	return published(map[string]any{
		"sun.gc.policy.name": policy, "java.rt.vmArgs": "-Dtoken=hunter2 -XX:OnError=kill -9 %p -Xms64m -Xmx1g",
		"sun.gc.collector.0.invocations": minor, "sun.gc.collector.1.invocations": full,
		young + "maxCapacity": 100, young + "capacity": 20, young + "space.0.used": eden, young + "space.1.used": 1,
		old + "maxCapacity": 200, old + "capacity": 40, old + "space.0.used": 4,
	})
}

func TestWhatCountersProve(t *testing.T) {
	for name, c := range map[string]struct {
		data             []byte
		largest, outside uint64
	}{
		"before a collection":         {heapOf("Copy:MSC", 0, 0, 5), 300, 90},
		"eden is not sampled":         {heapOf("Copy:MSC", 0, 0, 0), 300, 40},
		"all of eden has been used":   {heapOf("Copy:MSC", 3, 0, 5), 300, 76},
		"the old one has been fuller": {heapOf("ParScav:MSC", 3, 1, 5), 300, 40},
		"regions":                     {heapOf("GarbageFirst", 3, 0, 5), 200, 40},
	} {
		p := parseCounters(c.data).heap(100 * mebibyte)
		if *p.HeapMaxBytes>>20 != c.largest || *p.OutsideHeapBytes>>20 != c.outside || fmt.Sprint(p.HeapOptions) != "[-Xms64m -Xmx1024m]" {
			t.Errorf("%s: largest %d, outside %d, options %q", name, *p.HeapMaxBytes>>20, *p.OutsideHeapBytes>>20, p.HeapOptions)
		}
	}
}

func FuzzCounters(f *testing.F) {
	f.Add(heapOf("Copy:MSC", 1, 0, 5))
	f.Fuzz(func(t *testing.T, data []byte) {
		p := parseCounters(data).heap(mebibyte)
		if p != nil && (*p.OutsideHeapBytes > mebibyte || *p.HeapMaxBytes > 2*largestCounter || len(p.HeapOptions) > 3) {
			t.Errorf("got %+v", p)
		}
	})
}

func fakeProcess(t *testing.T, files map[string]string) (procfs string) {
	procfs = t.TempDir()
	for name, text := range files {
		name = filepath.Join(procfs, "7", name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return procfs
}

func TestCountersAreReadOnlyFromAFileInTheProcesssRoot(t *testing.T) {
	const counters = "root/tmp/hsperfdata_app/1"
	procfs := fakeProcess(t, map[string]string{
		"maps":   "0-1 r--p 0 0:1 2 /lib/libc.so\n1-2 rw-s 0 0:1 3 /jail/tmp/hsperfdata_app/1\n",
		counters: string(heapOf("Copy:MSC", 0, 0, 5)), "outside": string(heapOf("Copy:MSC", 0, 0, 5)),
	})
	r := Reader{Procfs: procfs, PID: 7, Comm: "java"}
	if p := r.Read(0); p == nil || p.PID != 7 || p.HeapOptions != nil {
		t.Fatalf("without options, got %+v", p)
	}
	file := filepath.Join(procfs, "7", counters)
	for name, replace := range map[string]func() error{
		"a link out": func() error { return os.Symlink("../../../outside", file) },
		"a pipe":     func() error { return unix.Mkfifo(file, 0o644) },
	} {
		if err := os.Remove(file); err != nil || replace() != nil {
			t.Fatal(name, err)
		}
		if p := r.Read(0); p != nil {
			t.Errorf("%s gave %+v", name, p)
		}
	}
}

func TestOnlyAHeapOptionIsKeptOfAnEnvironment(t *testing.T) {
	for environ, want := range map[string]string{
		"A=hunter2\x00NODE_OPTIONS=--title hunter2 --max_old_space_size=512\x00":               "--max-old-space-size=512",
		"NODE_OPTIONS=--max-old-space-size-percentage 80 \"--max-old-space-size=64\"\x00":      "--max-old-space-size-percentage=80",
		"MY_NODE_OPTIONS=--max-old-space-size=512\x00NODE_OPTIONS=--max-heap-size=hunter2\x00": "",
	} {
		for _, options := range []bool{true, false} {
			r, got := Reader{Procfs: fakeProcess(t, map[string]string{"environ": environ}), PID: 7, Comm: "node", Options: options}, ""
			if p := r.Read(0); p != nil {
				got = strings.Join(p.HeapOptions, " ")
			}
			if options && got != want || !options && got != "" {
				t.Errorf("%q gave %q, with options %t", environ, got, options)
			}
		}
	}
}

func TestWhatAHeapKeepsIsKnownOnlyJustAfterAFullCollection(t *testing.T) {
	var k keeper
	for i, step := range []struct {
		minor, full int
		known       bool
	}{{5, 1, false}, {9, 1, false}, {9, 2, true}, {12, 2, true}} {
		if kept := k.follow(parseCounters(heapOf("Copy:MSC", step.minor, step.full, 5))); (kept != nil) != step.known || kept != nil && *kept != 5*mebibyte {
			t.Errorf("at reading %d it kept %v", i, kept)
		}
	}
}
