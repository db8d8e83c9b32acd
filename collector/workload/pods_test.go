package workload

import (
	"testing"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
)

func TestAPodIsNamedAfterItsContainersWithoutTheAPI(t *testing.T) {
	directory := NewDirectory(Config{Rootfs: writeTree(t, map[string]string{tasks + "/k8s.io/" + idA + "/config.json": containerdSpec})})
	defer directory.Close()
	pod, container := Identify(podDir), Identify(podDir+"/"+idA)
	directory.Track(pod)
	directory.Track(container)
	directory.Await(container, time.Minute)
	directory.Forget(container)
	for _, got := range []Details{directory.Describe(pod), directory.Await(pod, 0)} {
		if got.DisplayName() != "shop/api-0" || got.Image != "" {
			t.Errorf("got %+v", got.Workload)
		}
	}
	directory.Forget(pod)
	if len(directory.podEntries) != 0 {
		t.Errorf("%v is still kept", directory.podEntries)
	}
}

func TestOnlyTheKubeletsRootIsThePodsRoot(t *testing.T) {
	for cgroup, want := range map[string]bool{
		"/kubepods": true, "/kubepods.slice": true, "/kubelet.slice/kubelet-kubepods.slice": true,
		"/kubepods/burstable": false, "/kubepods.slice/kubepods-besteffort.slice": false, podDir: false, "/kubepods/pod" + podUID: false,
		"/": false, "": false, "/system.slice": false, "/docker/" + idA + "/kubepods": false,
	} {
		if IsPodsRoot(cgroup) != want {
			t.Errorf("%q: want %t", cgroup, want)
		}
	}
}

func TestAContainerThatSharesItsPodsRequestGetsNoEstimate(t *testing.T) {
	details := Details{Workload: Identify(podDir + "/" + idA).Workload, podLevelRequest: new(uint64(4 << 30))}
	if got := Request(details, Evidence{OOMScoreAdj: new(750), NodeBytes: 8 << 30}); got.RequestSource != "" {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyAPodHasAPauseContainer(t *testing.T) {
	for w, want := range map[event.Workload]bool{
		{Name: "POD", PodUID: "1"}: true, {Name: "POD", Pod: "api-0"}: true,
		{Name: "POD"}: false, {Name: "pod", Pod: "api-0", PodUID: "1"}: false,
	} {
		if got := IsSandbox(&w); got != want {
			t.Errorf("%+v: got %t", w, got)
		}
	}
}
