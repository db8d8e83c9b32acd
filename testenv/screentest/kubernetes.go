package screentest

import (
	"time"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
)

func climb(fromMiB, stepMiB uint64) (history []event.Sample) {
	for i := range uint64(21) {
		history = append(history, event.Sample{Time: Time().Add(time.Duration(i)*time.Second - 20*time.Second), UsageBytes: *MiB(fromMiB + i*stepMiB)})
	}
	return history
}

// Eviction is of a pod that grew far past its request.
func Eviction() *event.Event {
	pod := event.Workload{Cgroup: "/kubepods/burstable/pod7", Namespace: "shop", Pod: "cart-1", PodUID: "7", QoS: event.QoSBurstable}
	e := &event.Event{
		Seq: 9, Time: Time(), Node: "n1", Kind: event.KindEviction, Source: event.SourceKubernetes, Workload: &pod, History: climb(20, 15),
		Memory: &event.Memory{UsageBytes: MiB(320), Request: event.Request{RequestBytes: MiB(64), RequestSource: event.RequestFromKubernetes}},
		Domain: &event.Domain{Cgroup: "/kubepods", Memory: &event.Memory{UsageBytes: MiB(350), LimitBytes: MiB(400)}},
		Consumers: []event.Consumer{
			{Workload: pod, UsageBytes: *MiB(320), RequestBytes: MiB(64)},
			{Workload: *Pod("api-0", "app"), UsageBytes: *MiB(30), RequestBytes: MiB(32)},
		},
		Eviction: &event.Eviction{
			Signal: event.EvictionSignalMemory, ThresholdBytes: MiB(100), AvailableBytes: MiB(50),
			Message: "The kubelet evicted shop/cart-1 because the node was low on memory for pods; it was using 320 MiB against a request of 64 MiB.",
		},
	}
	e.Diagnosis = diagnose.Diagnose(e)
	return e
}

// Detail is a growing workload with two processes, which take the given name.
func Detail(w event.Workload, name string) *event.WorkloadDetail {
	return &event.WorkloadDetail{
		Time: Time(), Workload: w, History: climb(10, 1), ProcessCount: 2,
		Memory: &event.Memory{UsageBytes: MiB(30), LimitBytes: MiB(56), Split: event.Split{AnonBytes: MiB(28), FileBytes: MiB(2)}},
		Processes: []event.ProcessUsage{
			{Process: event.Process{PID: 597, Comm: name}, Cmdline: name + " app.py --queue thumbs", RSSBytes: *MiB(26), Footprint: event.Footprint{SwapBytes: MiB(3)}},
			{Process: event.Process{PID: 590, Comm: name}, RSSBytes: *MiB(2)},
		},
	}
}

// Troubled is a Kubernetes node that swaps and stalls, with a crash loop, an eviction and idle units.
func Troubled() *event.Status {
	holding := func(w event.Workload, usage, swap uint64) event.WorkloadStatus {
		return event.WorkloadStatus{Workload: w, Memory: &event.Memory{UsageBytes: MiB(usage), WorkingSetBytes: MiB(usage), Split: event.Split{SwapBytes: MiB(swap)}}}
	}
	inPod := func(pod, name string) event.Workload {
		w := *Pod(pod, name)
		w.PodUID, w.Cgroup = pod, "/kubepods/"+pod+"/"+name
		return w
	}
	unit := func(name string) event.Workload { return event.Workload{Cgroup: "/system.slice/" + name, Unit: name} }
	killed := func(pod string, kills uint64, ago time.Duration) event.WorkloadStatus {
		return event.WorkloadStatus{Workload: inPod(pod, "app"), Gone: true, OOMEvents: kills, LastKillSeq: 1, LastKillTime: Time().Add(-ago)}
	}
	database := holding(inPod("db-0", "postgres"), 900, 300)
	database.Memory.LimitBytes = MiB(1024)
	return &event.Status{
		Node:   "n1",
		Memory: &event.NodeMemory{TotalBytes: *MiB(2048), AvailableBytes: MiB(90), SwapTotalBytes: MiB(1024), SwapUsedBytes: MiB(340), StallRatio: new(0.43)},
		Workloads: []event.WorkloadStatus{
			database, holding(inPod("api-0", "POD"), 1, 0), killed("api-0", 1, time.Minute), killed("once", 1, time.Minute),
			killed("looping", 7, 5*time.Minute), killed("mended", 7, time.Hour),
			{Workload: *Eviction().Workload, Gone: true, LastEvictionSeq: 9, LastEvictionTime: Time().Add(-2 * time.Minute)},
			holding(unit("boot.mount"), 0, 0), holding(unit("dbus.socket"), 0, 0), holding(unit("fuse.mount"), 2, 40), holding(unit("cron.service"), 1, 0),
		},
	}
}
