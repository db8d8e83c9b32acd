package evidence

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
)

// This file makes the events of main processes that died of a SIGKILL which no memory killer sent.

const (
	// The kubelet says why it stopped a pod only once that has stopped, so a pod's event waits this long.
	kubeletWait = 10 * time.Second
	maxWaiting  = 256
	// Within cleanUp of an OOM kill a SIGKILL is a part of it, as when a job's other processes are ended. Within aftermath, memory may be the reason.
	cleanUp, aftermath = 5 * time.Second, 3 * time.Minute
	// The kubelet evicts pods when less than about this share of the node is available.
	shortShare = 0.1
)

// Sigkills is used by the collector's loop only.
type Sigkills struct {
	*Gatherer
	// Pods is nil without access to Kubernetes.
	Pods *kube.Pods
	// RanOut returns the last event in which a workload lacked memory, or the zero value.
	RanOut  func(*event.Workload) ledger.Shortage
	waiting []*event.Event
}

// Take returns the event of a SIGKILL, or nil if that is routine or must wait for the kubelet.
func (s *Sigkills) Take(killed *source.Sigkilled) *event.Event {
	s.completeVictims(killed.Victims)
	victim := killed.Victims[0]
	e := s.ofProcess(event.KindSigkill, &killed.Kill, victim)
	if isRoutine(killed, e.Workload) {
		return nil
	}
	before := s.RanOut(e.Workload)
	if before.Time.Before(victim.StartTime) {
		// That was an earlier run's.
		before = ledger.Shortage{}
	}
	if before.Kind != event.KindOOMError && e.Time.Sub(before.Time).Abs() < cleanUp {
		return nil
	}
	victim.Main = new(true)
	e.Victims, e.Sender, e.Signal = []event.Victim{victim}, &killed.Sender.Process, "SIGKILL"
	// The journal is kept for kills, so this event stays small.
	e.History, e.Earlier, e.Domain = nil, nil, nil
	e.Sigkill = &event.Sigkill{SenderParent: killed.Sender.ParentComm, SenderUID: killed.Sender.UID}
	if t := killed.Sigterm; t != nil {
		e.Sigkill.AfterSigtermSeconds, e.Sigkill.SigtermIgnored = new(math.Round(t.Before.Seconds()*10)/10), t.Ignored
	}
	e.Sigkill.Message = s.lead(e, before) + whatHappened(killed) + "."
	if s.Pods.Find(e.Workload.PodUID) == nil || len(s.waiting) == maxWaiting {
		return e
	}
	s.waiting = append(s.waiting, e)
	return nil
}

// isRoutine knows the processes that are always ended in this way: a pod's pause container, a container
// that was never started, and the shell with which `oomwhy exec` holds a job's scope open.
func isRoutine(killed *source.Sigkilled, w *event.Workload) bool {
	victim, sender := killed.Victims[0], killed.Sender
	return workload.IsSandbox(w) || victim.Comm == "pause" && w.PodUID != "" || strings.HasPrefix(victim.Comm, "runc:[") ||
		w.Runtime == "oomwhy" && sender.PID == victim.PPID && known(sender.RSSBytes) > 0
}

// lead says that it was not memory, unless memory may have been the sender's reason.
func (s *Sigkills) lead(e *event.Event, before ledger.Shortage) string {
	if since := e.Time.Sub(before.Time); since.Abs() < aftermath {
		var which string
		if before.Seq != 0 {
			which = fmt.Sprintf(" (event %d)", before.Seq)
		}
		return fmt.Sprintf("This was no OOM kill, though it had run out of memory %s before%s: ", event.FormatSpan(since), which)
	}
	if e.Workload.PodUID != "" && s.Pods.Find(e.Workload.PodUID) == nil && Recent(e.Time) {
		node, read := s.cgroups.HostMemoryBefore(e.Time)
		if read && node.Available != nil && float64(*node.Available) < float64(node.Total)*shortShare {
			return "This was no OOM kill, though the node was short of memory and the kubelet may have evicted it: "
		}
	}
	return "This was not memory: "
}

// whatHappened gives the facts, and no reason of the sender's.
func whatHappened(killed *source.Sigkilled) string {
	victim, sender, t := killed.Victims[0], killed.Sender, killed.Sigterm
	who := sender.Comm
	if sender.PID != 0 {
		who += fmt.Sprintf(" (pid %d)", sender.PID)
	}
	switch {
	case sender.PID == victim.PID:
		return who + " sent itself SIGKILL"
	case sender.PID == victim.PPID && sender.RSSBytes != nil && *sender.RSSBytes == 0:
		return fmt.Sprintf("its parent, %s, ended, and it had asked for SIGKILL when that happens", who)
	case sender.ParentComm != "" && sender.PID != 1 && sender.PPID != 1:
		who += ", run by " + sender.ParentComm + ","
	}
	switch {
	case t != nil && t.SenderComm == sender.Comm:
		return fmt.Sprintf("a stop ran past its timeout, and %s sent SIGKILL %s after its SIGTERM", who, tenths(t.Before))
	case t != nil:
		return fmt.Sprintf("%s sent SIGKILL, %s after a SIGTERM from %s", who, tenths(t.Before), t.SenderComm)
	case isContainerRuntime(sender.Comm):
		return who + " sent SIGKILL with no SIGTERM before it, as docker kill and a forced removal do"
	}
	return who + " sent SIGKILL with no SIGTERM before it, as kill -9 does"
}

func isContainerRuntime(comm string) bool {
	return slices.Contains([]string{"runc", "crun", "containerd-shim", "dockerd", "podman", "conmon", "crio"}, comm)
}

func tenths(d time.Duration) string {
	if d < 2*time.Minute {
		return d.Round(100 * time.Millisecond).String()
	}
	return event.FormatSpan(d)
}

// Due returns the events that have waited long enough, or all of them. Those of pods that were evicted for memory are dropped: the eviction is their event.
func (s *Sigkills) Due(all bool) (events []*event.Event) {
	s.waiting = slices.DeleteFunc(s.waiting, func(e *event.Event) bool {
		pod := s.Pods.Find(e.Workload.PodUID)
		switch {
		case pod != nil && pod.StoppedForMemory():
			return true
		case pod != nil && pod.StopReason != "":
			e.Sigkill.KubeletReason = pod.StopReason
		case !all && time.Since(e.Time).Abs() < kubeletWait:
			return false
		}
		events = append(events, e)
		return true
	})
	return events
}

// Idle says that no event is waiting.
func (s *Sigkills) Idle() bool { return len(s.waiting) == 0 }
