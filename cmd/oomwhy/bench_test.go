package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/history"
	"github.com/oomwhy/oomwhy/testenv/screentest"
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func mebibytesIn(b *testing.B, dir string) (size float64) {
	must(b, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += float64(info.Size()) / (1 << 20)
		}
		return err
	}))
	return size
}

// container has names as long as a real kubelet's.
func container(n int) event.Workload {
	id, uid, owner := fmt.Sprintf("%064x", n), fmt.Sprintf("%08x-1111-2222-3333-444444444444", n), fmt.Sprint("checkout-service-", n)
	return event.Workload{
		Cgroup:  "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + uid + ".slice/cri-containerd-" + id + ".scope",
		Runtime: "containerd", ContainerID: id, Name: "server", Image: "registry.example/shop/" + owner + ":v1.23.4", Namespace: "production",
		Pod: owner + "-5d9c7b8f6-x2k4q", PodUID: uid, QoS: event.QoSBurstable, Owner: owner, OwnerKind: "Deployment",
	}
}

// upAndDown runs a command against the daemon, and then against its state directory.
func upAndDown(b *testing.B, d *screentest.Daemon, size float64, commands map[string]string) {
	for _, state := range []string{"up", "down"} {
		for args, want := range commands {
			b.Run(state+"/"+args, func(b *testing.B) {
				for b.Loop() {
					if got := ask(b.Context(), d, args); !strings.Contains(got.stdout+got.stderr, want) {
						b.Fatalf("got %+v", got)
					}
				}
				b.ReportMetric(size, "MiB-on-disk")
			})
		}
		d.Stop()
	}
}

// BenchmarkReport has 1,000 busy containers and 14 days, at the end of a day, when the history is largest.
func BenchmarkReport(b *testing.B) {
	d, random := screentest.NewDaemon(b), rand.New(rand.NewPCG(1, 2))
	dir, end := history.In(d.StateDir), time.Now().UTC().Truncate(24*time.Hour).Add(-history.Step)
	var all []*history.Description
	var ids []history.ID
	for n := range 1000 {
		all = append(all, &history.Description{Workload: container(n), LimitBytes: screentest.MiB(2048), RequestBytes: screentest.MiB(1024), CeilingBytes: 2 << 30})
		ids = append(ids, history.IDOf(&all[n].Workload))
	}
	for at := end.Add(history.Step - history.Kept - 24*time.Hour); !at.After(end); {
		// The days that become hourly anyway are written an hour at a time, which leaves the same files.
		length := history.Step
		if end.Sub(at) > 48*time.Hour {
			length = time.Hour
		}
		batch := history.NewBatch(at)
		for n, id := range ids {
			if at.Unix()%(6*3600) == 0 {
				batch.Describe(id, all[n])
			}
			low, seconds := history.Pages(100_000+random.IntN(2000)), uint16(length.Seconds())
			batch.Add(id, history.Point{
				Start: at.Add(-length).Unix(), Seconds: seconds, Watched: seconds, Low: low, Mean: low + 2000, Peak: low + 9000, Cache: 20_000,
			})
		}
		_, err := dir.Append(batch)
		must(b, err)
		at = at.Add(length)
	}
	upAndDown(b, d.Start(), mebibytesIn(b, dir.Path), map[string]string{"report --since 1w": "and 982 more"})
}

// BenchmarkLargeJournal has 640 MiB of kills, of which the last ten are from the past hour.
func BenchmarkLargeJournal(b *testing.B) {
	old := time.Now().Add(-24 * time.Hour)
	d := screentest.NewDaemon(b)
	d.MaxBytes = 1 << 30
	d.Start()
	kill := func(n int, at time.Time) *event.Event {
		e := screentest.Leak()
		e.Workload, e.Time = new(container(n)), at
		return e
	}
	for n := 0; mebibytesIn(b, d.StateDir) < 640; {
		for range 32 {
			var events []*event.Event
			for ; len(events) < 400; n++ {
				events = append(events, kill(n, old))
			}
			d.AppendTogether(events...)
		}
	}
	size := mebibytesIn(b, d.StateDir)
	segments, err := filepath.Glob(filepath.Join(d.StateDir, "events-*"))
	must(b, err)
	for _, path := range segments {
		must(b, os.Chtimes(path, old, old))
	}
	for n := range 10 {
		d.Append(kill(n, time.Now()))
	}
	bootLog = os.DevNull
	// For 23 hours no segment is old enough to be passed over, so each line is looked at.
	upAndDown(b, d, size, map[string]string{"tail --since 1h": "checkout-service-9-", "tail --since 23h": "checkout-service-9-", "explain nobody": `named "nobody"`})
}
